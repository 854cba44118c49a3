"""A case's way through fresh processes, and what its result holds."""

import statistics
import sysconfig
import venv

import psutil
import pytest

from benchtui.measuring import events
from benchtui.results.session import store

LINEAR = """
import os, torch

def build(batch_size, width=8):
    print("pid", os.getpid())
    return torch.nn.Linear(width, width), torch.randn(batch_size, width)
"""


def test_ten_timed_steps_are_ten_samples_in_each_fresh_process(run, write_builder):
    seen = []
    keys = {"iterations": 10, "processes": 3, "warmup": 2, "batch_size": 4}
    (case,) = run(model=write_builder(LINEAR), on_event=seen.append, **keys).cases
    latency = case.latency
    assert [len(process) for process in latency.samples_s] == [10, 10, 10]
    assert [len(process) for process in latency.warmup_samples_s] == [2, 2, 2]
    assert len({event.text for event in seen if isinstance(event, events.Log)}) == 3
    assert latency.median_s == statistics.median(s for each in latency.samples_s for s in each)
    assert latency.ci_low_s <= latency.median_s <= latency.ci_high_s
    assert case.throughput.samples_per_s == 4 / latency.mean_s
    assert (latency.stop_reason, case.setup.warmup_steps, case.parameters) == ("iterations", 2, 72)


def test_the_event_stream_rebuilds_the_session(run, write_builder):
    seen = []
    session = run(model=write_builder(LINEAR), batch_size=[1, 2], on_event=seen.append)
    first, *rest = (events.decode(events.encode(event)) for event in seen)
    for event in rest:
        events.apply(first.session, event)
    assert store.to_table(first.session) == store.to_table(session)

    own = [event for event in rest if getattr(event, "case_id", None) == "2"]
    phases = [event.phase for event in own if isinstance(event, events.PhaseChanged)]
    assert [p for p in dict.fromkeys(phases) if p != "import"] == [
        "build",
        "first_step",
        "warmup",
        "timing",
    ]
    timed = [
        s for e in own if isinstance(e, events.Samples) and e.phase == "timing" for s in e.samples_s
    ]
    assert [timed] == session.cases[1].latency.samples_s
    shares = [event.run_share for event in rest if isinstance(event, events.Progress)]
    assert shares == sorted(shares)
    assert shares[-1] == 1
    assert all(e.host.process_bytes > 0 for e in own if isinstance(e, events.Telemetry))


def test_each_case_is_on_the_disk_as_it_ends(run, write_builder, tmp_path):
    path, saved = tmp_path / "s.toml", []

    def on_event(event):
        if isinstance(event, events.CaseFinished):
            saved.append([case.status for case in store.load(path).cases])

    run(model=write_builder(LINEAR), batch_size=[1, 2], output=path, on_event=on_event)
    assert saved == [["ok", "pending"], ["ok", "ok"]]


def test_automatic_mode_batches_steps_too_short_for_the_clock(measure, write_builder):
    model = write_builder("def build(): return int, ()")
    case = measure(model=model, iterations="auto", warmup="auto", max_time=0.2)
    assert case.latency.steps_per_sample > 1
    assert case.setup.warmup_steps > 0
    assert case.throughput is None


def test_a_result_larger_than_a_pipes_buffer_arrives_whole(measure, write_builder):
    case = measure(model=write_builder("def build(): return int, ()"), iterations=30_000)
    assert len(case.latency.samples_s[0]) == 30_000


def test_memory_that_lives_only_in_a_step_is_in_the_peak(run, write_builder):
    source = """
        import torch
        def build(in_step=0, in_build=0):
            torch.ones(in_build, dtype=torch.uint8)
            return (lambda: torch.ones(in_step, dtype=torch.uint8)[:1].clone()), ()
    """
    options = [{"in_step": 2**28}, {"in_build": 2**28}]
    step, build = (c.memory for c in run(model=write_builder(source), options=options).cases)
    assert step.host_delta_bytes > 2**28 > build.host_delta_bytes
    assert build.host_build_peak_bytes > build.host_peak_bytes


def test_auto_and_the_device_it_became_are_one_case(run, write_builder):
    devices = [
        case.config["device"]
        for case in run(model=write_builder(LINEAR), device=["auto", "cpu"]).cases
    ]
    assert len(devices) == len(set(devices))
    assert "auto" not in devices


def test_a_run_leaks_no_descriptor(run, write_builder):
    model = write_builder(LINEAR)
    run(model=model)
    before = psutil.Process().num_fds()
    run(model=model, batch_size=[1, 2, 3])
    assert psutil.Process().num_fds() <= before


@pytest.fixture
def bare_python(tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    return tmp_path / "env"


def test_another_interpreter_needs_the_framework_but_not_benchtui(
    measure, write_builder, bare_python
):
    # A path in a .pth file gives torch, but not what the .pth files there would add.
    (site,) = bare_python.glob("lib/*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    check = (
        "import importlib.util, sys; print(sys.prefix, importlib.util.find_spec('benchtui_tui'))\n"
    )
    case = measure(model=write_builder(check + LINEAR), python="env")
    assert case.status == "ok", case.reason
    assert f"{bare_python} None" in case.log
    assert case.versions["torch"]


@pytest.mark.parametrize("framework", ["torch", "tensorflow"])
def test_an_interpreter_without_the_framework_says_how_to_install_it(
    measure, bare_python, framework
):
    case = measure(model="bert-tiny", framework=framework, python="env/bin/python")
    assert case.status == "unsupported"
    assert "pip install" in case.hint


def test_a_program_that_is_not_python_is_a_status(measure):
    assert measure(model="bert-tiny", python="false").status == "crashed"
