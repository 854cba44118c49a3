"""Data-parallel cases, on real ranks of both frameworks."""

import os
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest
import rank_models
from rank_models import START, listeners, notes

from benchtui.measuring.control import Control
from benchtui.measuring.events import CaseFinished, PhaseChanged, Samples
from benchtui.measuring.runner import resume_session
from benchtui.results.session import store

MODEL = f"{rank_models.__file__}:build"
TENSORFLOW = pytest.param("tensorflow", marks=pytest.mark.tensorflow)
SLOW_TENSORFLOW = pytest.param("tensorflow", marks=[pytest.mark.tensorflow, pytest.mark.slow])
both = pytest.mark.parametrize("framework", ["torch", TENSORFLOW])


@pytest.fixture
def two_ranks(tmp_path):
    def keys(options=None, **axes):
        options = {"folder": str(tmp_path)} | (options or {})
        return {"model": MODEL, "workers": 2, "mode": "train", "options": options} | axes

    return keys


def survivors(folder):
    def is_running(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    pids = [pid for rank in notes(folder, "pid") for pid in rank]
    assert pids
    deadline = time.monotonic() + 10
    while (left := list(filter(is_running, pids))) and time.monotonic() < deadline:
        time.sleep(0.02)
    return left


def assert_averaged(folder, ranks):
    """Rank r's own gradient would move the weight by 1 + r, and their sum by far more."""
    seen = notes(folder, "weight")
    assert len(seen) == ranks
    for weights in seen:
        steps = weights[weights.index(START) :]
        distinct = list(dict.fromkeys(steps))[:4]
        assert distinct == pytest.approx([START - (1 + ranks) / 2 * step for step in range(4)])


@pytest.mark.parametrize("framework", ["torch", SLOW_TENSORFLOW])
def test_gradients_are_averaged_over_ranks_that_start_alike(
    measure, two_ranks, tmp_path, framework
):
    case = measure(**two_ranks(framework=framework, optimizer="sgd", batch_size=4))
    assert case.status == "ok", case.log
    assert_averaged(tmp_path, 2)
    first, second = notes(tmp_path, "random")
    assert first != second

    assert case.throughput.samples_per_s == pytest.approx(8 / case.latency.mean_s)
    parallel = case.parallel
    assert parallel.backend == {"torch": "gloo", "tensorflow": "grpc"}[framework]
    assert parallel.exchange_s > 0
    assert parallel.exchange_bytes == 4
    assert [rank.rank for rank in parallel.ranks] == [0, 1]
    assert case.memory.host_peak_bytes == max(rank.host_peak_bytes for rank in parallel.ranks)
    assert survivors(tmp_path) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("framework", "execution"),
    [("torch", "export"), ("torch", "compile"), ("torch", "eager"), ("tensorflow", "eager")],
)
def test_other_executions_average_over_three_ranks(
    measure, two_ranks, tmp_path, framework, execution
):
    keys = two_ranks(framework=framework, execution=execution, optimizer="sgd", workers=3)
    case = measure(**keys)
    assert case.status == "ok", case.log
    assert_averaged(tmp_path, 3)


@pytest.mark.slow
@both
def test_sparse_gradients_are_averaged(measure, two_ranks, tmp_path, framework):
    case = measure(**two_ranks({"sparse": True}, framework=framework, optimizer="sgd"))
    assert case.status == "ok", case.log
    assert_averaged(tmp_path, 2)
    assert case.parallel.exchange_s > 0


@pytest.mark.slow
@both
def test_ranks_may_stay_frozen_for_longer_than_a_heartbeat(run, two_ranks, framework):
    def dawdle(event):
        if isinstance(event, PhaseChanged) and (event.case_id, event.phase) == ("2", "warmup"):
            time.sleep(45)

    keys = two_ranks(framework=framework, batch_size=[1, 2])
    session = run(**keys, on_event=dawdle, compare={"axis": "batch_size", "max_time": 0.1})
    assert [case.status for case in session.cases] == ["ok", "ok"]
    assert session.comparisons[0].note is None


@pytest.mark.tensorflow
def test_a_ranks_own_work_is_that_of_all_a_steps_batches(measure, two_ranks):
    keys = two_ranks({"nap_s": 0.05}, framework="tensorflow", optimizer="sgd", accumulation=3)
    case = measure(**keys)
    assert case.status == "ok", case.log
    assert case.parallel.ranks[1].compute_s >= 3 * 0.05
    assert case.parallel.exchange_bytes == 3 * 4


def test_gradients_that_differ_after_a_step_are_refused(measure, write_builder):
    model = write_builder("""
        import os, torch
        from torch.nn.parallel import DistributedDataParallel

        def build():
            DistributedDataParallel.forward = lambda self, *given: self.module(*given)
            return torch.nn.Linear(4, 4), torch.randn(2, 4)
    """)
    case = measure(model=model, mode="train", workers=2)
    assert case.status == "failed"
    assert "not averaged" in case.reason


@pytest.mark.parametrize("mode", ["inference", "train"])
@pytest.mark.parametrize("framework", ["torch", SLOW_TENSORFLOW])
def test_a_step_takes_as_long_as_the_slowest_rank(measure, two_ranks, framework, mode):
    case = measure(**two_ranks({"nap_s": 0.2}, framework=framework, mode=mode))
    assert case.latency.min_s >= 0.2
    quick, slow = case.parallel.ranks
    # In training the quick rank waits for the slow one, so only its own work shows which it is.
    own_s = [rank.compute_s if mode == "train" else rank.median_s for rank in (quick, slow)]
    assert own_s[0] < 0.2 <= own_s[1]
    assert case.parallel.skew_s == pytest.approx(own_s[1] - own_s[0], abs=0.05)
    assert (case.parallel.exchange_s is None) == (mode == "inference")


def fault(framework, *values, slow=False):
    marks = [pytest.mark.tensorflow] * (framework == "tensorflow") + [pytest.mark.slow] * slow
    return pytest.param(framework, *values, marks=marks)


@pytest.mark.parametrize(
    ("framework", "how", "at", "status", "reason"),
    [
        fault("torch", "raise", 4, "failed", "Rank 1: ValueError: only here"),
        fault("torch", "raise", 0, "failed", "Rank 1: ValueError: only here", slow=True),
        fault("torch", "kill", 4, "crashed", "Rank 1 was killed by SIGKILL."),
        fault("torch", "exit", 4, "crashed", "Rank 1 exited with code 0"),
        fault("torch", "hang", 4, "timeout", "Rank 1 was stuck at rank_models.py:", slow=True),
        fault("torch", "sys.exit", 4, "failed", "Rank 1: SystemExit: 3", slow=True),
        fault("torch", "hang", 0, "timeout", "Rank 1 was stuck at rank_models.py:", slow=True),
        fault("torch", "hang holding the GIL", 4, "timeout", "Rank 1 stopped answer", slow=True),
        fault("tensorflow", "kill", 4, "crashed", "Rank 1 was killed by SIGKILL.", slow=True),
        fault("tensorflow", "raise", 4, "failed", "Rank 1: ", slow=True),
        fault("tensorflow", "raise", 0, "failed", "Rank 1: ValueError: only here", slow=True),
        fault("tensorflow", "hang", 4, "timeout", "Rank 1 was stuck", slow=True),
        fault("tensorflow", "hang", 0, "timeout", "Rank 1 was stuck at rank_models.py:", slow=True),
    ],
)
def test_one_bad_rank_ends_the_case_with_its_own_reason(
    measure, two_ranks, tmp_path, framework, how, at, status, reason
):
    keys = two_ranks({"fault": how, "at": at}, framework=framework)
    case = measure(**keys, timeout=8 if how.startswith("hang") else 600)
    assert case.status == status, case.log
    assert reason in case.reason
    assert survivors(tmp_path) == []


def test_what_every_rank_says_is_said_once(measure):
    case = measure(model="bert-tiny", workers=2, sequence_length=4096)
    assert case.status != "ok"
    assert "Rank" not in case.reason


@pytest.mark.slow
@both
def test_no_rank_outlives_a_killed_engine(tmp_path, framework):
    (tmp_path / "preset.toml").write_text(f"""
        [matrix]
        model = "{MODEL}"
        framework = "{framework}"
        mode = "train"
        workers = 2
        options = {{ folder = "{tmp_path}", fault = "hang holding the GIL", at = 0 }}
    """)
    command = [sys.executable, "-m", "benchtui", "run", "preset.toml"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as engine:
        while len(notes(tmp_path, "node")) < 2:
            assert engine.poll() is None
            time.sleep(0.1)
        family = psutil.Process(engine.pid).children(recursive=True)
        os.kill(engine.pid, signal.SIGKILL)
    assert survivors(tmp_path) == []
    _, alive = psutil.wait_procs(family, timeout=10)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []


@pytest.mark.skipif(not shutil.which("ss"), reason="ss, of iproute2, is not installed")
@pytest.mark.parametrize("framework", ["torch", SLOW_TENSORFLOW])
def test_local_ranks_listen_on_loopback_only(measure, two_ranks, framework):
    addresses = set()

    def look(event):
        if isinstance(event, Samples):
            addresses.update(listeners([p.pid for p in psutil.Process().children(recursive=True)]))

    assert measure(**two_ranks(framework=framework), on_event=look).status == "ok"
    assert len(addresses) >= 2
    assert [a for a in addresses if not a.startswith(("127.0.0.1:", "*%lo:", "0.0.0.0%lo:"))] == []


def test_the_memory_limit_counts_all_ranks(measure, two_ranks):
    keys = two_ranks({"hold_mib": 200}, mode="inference")
    free = measure(**keys)
    assert free.memory.timeline[-1].host_bytes == pytest.approx(
        free.parallel.ranks[0].host_peak_bytes, rel=0.1
    )
    each = max(rank.host_peak_bytes for rank in free.parallel.ranks)
    case = measure(**keys, memory_limit=f"{each // 2**20 + 50}MiB")
    assert case.status == "out_of_memory"


@pytest.mark.parametrize("framework", ["torch", SLOW_TENSORFLOW])
def test_a_comparison_of_workers_is_by_the_sample(run, two_ranks, tmp_path, framework):
    states = set()

    def look(event):
        pids = notes(tmp_path, "pid")
        if isinstance(event, Samples) and (event.case_id, event.phase) == ("1", "timing"):
            states.add(psutil.Process(pids[1][-1]).status())

    keys = two_ranks({"nap_s": 0.1}, framework=framework, mode="inference", workers=[1, 2])
    session = run(**keys, on_event=look, compare={"axis": "workers", "max_time": 0.1})
    (comparison,) = session.comparisons
    one, two = (case.latency.mean_s for case in session.cases)
    assert comparison.ratio == pytest.approx(two / one / 2, rel=0.25)
    assert "for each sample" in comparison.note
    assert psutil.STATUS_STOPPED in states


def test_scaling_is_found_when_the_twin_comes_last_and_after_a_resume(
    run, two_ranks, machine, tmp_path
):
    control, path = Control(), tmp_path / "s.json"

    def stop(event):
        if isinstance(event, CaseFinished):
            control.stop()

    keys = two_ranks(mode="inference", workers=[2, 1])
    assert run(stop, path, control, **keys).cases[0].parallel.scaling_efficiency is None
    told = []
    resume_session(path, told.append, machine=machine)
    two, one = store.load(path).cases
    assert two.parallel.scaling_baseline == one.id
    expected = one.latency.mean_s / two.latency.mean_s
    assert two.parallel.scaling_efficiency == pytest.approx(expected)
    assert CaseFinished(two) in told


def test_the_profile_is_of_one_rank(run):
    keys = {"model": "bert-tiny", "sequence_length": 8, "mode": "train", "iterations": 1}
    one, two = run(**keys, workers=[1, 2], profile={"flops": True}).cases
    assert two.flops == one.flops is not None
    assert two.roofline.flops_per_s == pytest.approx(two.flops.total / two.latency.median_s)
    assert two.throughput.tokens_per_s == pytest.approx(2 * 8 / two.latency.mean_s)
    assert two.parallel.exchange_bytes == two.memory.gradients_bytes


@pytest.mark.slow
@both
def test_every_mode_and_precision_runs_or_says_why_not(run, framework):
    session = run(
        model="gpt2-tiny",
        framework=framework,
        workers=2,
        sequence_length=8,
        new_tokens=2,
        optimizer="adamw",
        mode=["inference", "train", "generate", "load"],
        precision=["fp16", "bf16", "amp-fp16", "amp-bf16"],
        iterations=1,
    )
    for case in session.cases:
        kind = (framework, case.config["mode"], case.config["precision"])
        is_refused = kind[1] == "load" or kind == ("tensorflow", "train", "bf16")
        assert case.status == ("unsupported" if is_refused else "ok"), (kind, case.reason)


@pytest.mark.slow
def test_the_largest_batch_is_one_that_fits_on_all_ranks_at_once(run, write_builder):
    model = write_builder("""
        import torch

        def build(batch_size, weights):
            return torch.sum, torch.ones(batch_size, 2**23)
    """)
    keys = {"model": model, "weights": "pretrained", "workers": [1, 2]}
    (lean, _) = run(**keys).cases
    limit = f"{lean.memory.host_peak_bytes // 2**20 + 500}MiB"
    one, two = run(**keys, memory_limit=limit, profile={"max_batch": True}).cases
    assert two.max_batch.confirmed == pytest.approx(one.max_batch.confirmed / 2, abs=2)
