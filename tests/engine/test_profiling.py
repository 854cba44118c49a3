"""The engine's side of profiling: a pass that is apart from the timing, and cannot harm it."""

import json

import pytest

from benchtui.machine import peak_cache
from benchtui.measuring import events
from benchtui.measuring.control import Control

FLOPS = {"flops": True}
LINEAR = """
    import torch

    def build(batch_size):
        return torch.nn.Linear(64, 32), torch.randn(batch_size, 64)
"""


def misbehaving(action):
    """Its sixth call is the profile's, after the first step, three timed ones and the check."""
    return f"""
        import os, time, torch

        class Net(torch.nn.Linear):
            calls = 0

            def forward(self, x):
                self.calls += 1
                if self.calls == 6:
                    {action}
                return super().forward(x)

        def build():
            return Net(8, 8), torch.randn(2, 8)
    """


def failures(case):
    return [warning.message for warning in case.warnings if warning.code == "profile_failed"]


@pytest.mark.parametrize(
    ("action", "said"),
    [
        ("raise RuntimeError('no counting')", "no counting"),
        ("os.abort()", "SIGABRT"),
        ("time.sleep(60)", "No progress"),
    ],
)
def test_a_failed_profile_leaves_the_timing_and_the_other_parts(
    measure, write_builder, action, said
):
    model = write_builder(misbehaving(action))
    case = measure(model=model, profile={"flops": True, "lines": True}, timeout=2)
    assert case.status == "ok"
    assert [len(samples) for samples in case.latency.samples_s] == [3]
    assert case.flops is None
    (message,) = failures(case)
    assert said in message
    assert "profile.flops" in message
    assert case.lines


def test_stopping_during_the_profile_keeps_the_number(run, write_builder):
    control = Control()

    def stop(event):
        if isinstance(event, events.PhaseChanged) and event.phase == "profile":
            control.stop()

    profile = {"flops": True, "layers": True, "max_batch": True}
    (case,) = run(stop, control=control, model=write_builder(LINEAR), profile=profile).cases
    assert case.status == "ok"
    assert len(failures(case)) == 1


def test_both_sides_of_a_comparison_are_counted(run, write_builder):
    session = run(
        model=write_builder(LINEAR),
        batch_size=[1, 4],
        compare={"axis": "batch_size", "max_time": 0.1},
        profile=FLOPS,
    )
    assert [case.flops.total for case in session.cases] == [4096, 16384]


@pytest.mark.parametrize(
    "matrix",
    [
        {"model": "gpt2-tiny"},
        pytest.param(
            {"model": "gpt2-tiny", "framework": "tensorflow"},
            marks=[pytest.mark.tensorflow, pytest.mark.slow],
        ),
    ],
)
def test_decoding_is_set_against_both_measured_peaks(measure, matrix):
    case = measure(**matrix, mode="generate", new_tokens=3, sequence_length=8, profile=FLOPS)
    limits = case.roofline
    assert limits.flops_per_s == pytest.approx(case.flops.total / case.latency.median_s)
    assert limits.compute_share == pytest.approx(limits.flops_per_s / limits.peak_flops_per_s)
    assert limits.bandwidth_share == pytest.approx(limits.bytes_per_s / limits.peak_bytes_per_s)
    assert limits.bytes_per_s * case.generation.per_token_s >= case.memory.weights_bytes / 2


@pytest.mark.parametrize(("cached", "is_used"), [(1e15, True), (1.0, False)])
def test_a_cached_peak_is_used_unless_the_case_beats_it(
    measure, write_builder, monkeypatch, cached, is_used
):
    monkeypatch.setattr(peak_cache.CachedPeak, "read", lambda _: cached)
    limits = measure(model=write_builder(LINEAR), profile=FLOPS).roofline
    assert (limits.peak_flops_per_s == cached) == is_used
    assert limits.compute_share < 1


def test_an_embedding_table_is_not_taken_for_memory_traffic(measure, write_builder, monkeypatch):
    monkeypatch.setattr(peak_cache.CachedPeak, "read", lambda _: 1e11)
    model = write_builder("""
        import torch

        def build():
            net = torch.nn.Sequential(torch.nn.Embedding(200_000, 64), torch.nn.Linear(64, 2))
            return (lambda ids: net(ids)), torch.arange(4)
    """)
    case = measure(model=model, profile=FLOPS)
    assert case.parameters == 200_000 * 64 + 130
    assert case.roofline.bound == "overhead"


def test_a_peak_is_cached_for_its_own_conditions(tmp_path, monkeypatch):
    monkeypatch.setattr(peak_cache, "folder", lambda: tmp_path)
    peak_cache.CachedPeak("cpu", "fp32", 2).write(1.5e11)
    assert peak_cache.CachedPeak("cpu", "fp32", 2).read() == 1.5e11
    assert peak_cache.CachedPeak("cpu", "fp32", 1).read() is None
    next(tmp_path.iterdir()).write_text("nan")
    assert peak_cache.CachedPeak("cpu", "fp32", 2).read() is None


def test_a_trace_goes_beside_the_session_or_says_why_not(run, write_builder, tmp_path):
    keys = {"model": write_builder(LINEAR), "profile": {"trace": True}}
    (case,) = run(output=tmp_path / "out.json", **keys).cases
    assert json.loads((tmp_path / case.trace).read_text())["traceEvents"]
    (unsaved,) = run(**keys).cases
    assert unsaved.trace is None
    assert "beside the session" in failures(unsaved)[0]


def test_the_largest_batch_is_found_once_for_a_sweep_of_batches(run, measure, write_builder):
    model = write_builder("""
        import torch

        def build(batch_size):
            return (lambda: torch.ones(batch_size, 10 * 2**20).sum()), ()
    """)
    limit = measure(model=model).memory.host_peak_bytes + 5 * 40 * 2**20 + 20 * 2**20
    seen = []
    session = run(
        seen.append, model=model, batch_size=[1, 2], memory_limit=limit, profile={"max_batch": True}
    )
    first, second = (case.max_batch for case in session.cases)
    assert (first.predicted, first.confirmed, first.is_largest) == (6, 6, True)
    assert [(p.batch_size, p.fits) for p in first.probes[-2:]] == [(6, True), (7, False)]
    assert first == second
    phases = [event for event in seen if isinstance(event, events.PhaseChanged)]
    assert {event.case_id for event in phases if event.phase == "max_batch"} == {"1"}
    assert [case.config["batch_size"] for case in session.cases] == [1, 2]


def test_an_error_at_a_large_batch_is_not_taken_for_the_limit(measure, write_builder):
    model = write_builder("""
        import torch

        def build(batch_size):
            assert batch_size < 4, "index overflow"
            return torch.nn.Linear(8, 8), torch.randn(batch_size, 8)
    """)
    case = measure(model=model, profile={"max_batch": True})
    assert (case.max_batch.confirmed, case.max_batch.is_largest) == (2, False)
    assert "At batch 4: AssertionError: index overflow" in failures(case)[0]
