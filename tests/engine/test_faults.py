"""Whatever one model does, its case gets the right status and the sweep goes on."""

import psutil
import pytest

from benchtui.results import store
from benchtui.run import events
from benchtui.run.control import Control

FAULTY = """
import ctypes, os, signal, subprocess, sys, time, torch

kept = []

def fail(error):
    raise error

def build(faulty):
    def step(x):
        if faulty:
            {fault}
        return x + 1
    return step, torch.ones(1)
"""


@pytest.fixture
def sweep(run, write_builder):
    """A faulty case, then a healthy one."""

    def sweep(fault, **keys):
        model = write_builder(FAULTY.format(fault=fault))
        return run(model=model, options=[{"faulty": True}, {"faulty": False}], **keys)

    return sweep


@pytest.mark.parametrize(
    ("fault", "status", "said"),
    [
        ("fail(RuntimeError('shapes differ'))", "failed", "RuntimeError: shapes differ"),
        ("fail(NotImplementedError('no backward'))", "unsupported", "no backward"),
        ("sys.exit(0)", "failed", "SystemExit"),
        ("input()", "failed", "EOFError"),
        ("os._exit(0)", "crashed", "code 0"),
        ("ctypes.string_at(0)", "crashed", "SIGSEGV"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "crashed", "SIGKILL"),
        ("os.fork() and os._exit(3); time.sleep(99)", "crashed", "code 3"),
        ("torch.empty(2**50)", "out_of_memory", "allocate"),
        ("bytearray(2**50)", "out_of_memory", "refused"),
        ("fail(ValueError('x' * 10**6 + '\\udc80'))", "failed", "xxx"),
    ],
)
def test_a_fault_gets_its_status_and_the_next_case_runs(sweep, fault, status, said):
    bad, good = sweep(fault).cases
    assert (bad.status, good.status) == (status, "ok")
    assert said in bad.reason
    assert bad.hint
    assert bad.latency is None
    assert bad.config["device"] == "cpu"


def test_an_ordinary_error_keeps_its_traceback(sweep):
    assert "in step\n    fail(RuntimeError" in sweep("fail(RuntimeError())").cases[0].log


def test_a_hang_in_native_code_times_out(run, write_builder):
    model = write_builder(FAULTY.format(fault="ctypes.PyDLL(None).sleep(99)"))
    (case,) = run(model=model, options={"faulty": True}, timeout=2).cases
    assert case.status == "timeout"


@pytest.mark.parametrize("fault", ["kept.append(torch.ones(2**27))", "torch.ones(2**29)"])
def test_memory_past_the_limit_is_out_of_memory(sweep, fault):
    bad, good = sweep(fault, memory_limit="2GiB", iterations=8).cases
    assert (bad.status, good.status) == ("out_of_memory", "ok")


def test_a_flood_of_binary_output_is_cut_to_its_end(sweep):
    case = sweep("os.write(1, bytes(range(256)) * 20000 + b'the end')").cases[0]
    assert case.status == "ok"
    assert case.log.endswith("the end")
    assert len(case.log) <= 8192


def test_a_models_children_end_with_it(sweep):
    log = sweep("print(subprocess.Popen(['sleep', '99']).pid)").cases[0].log
    children = [psutil.Process(pid) for pid in map(int, log.split()) if psutil.pid_exists(pid)]
    _, alive = psutil.wait_procs(children, timeout=5)
    assert len(log.split()) == 4
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []


def test_a_token_never_reaches_the_session(sweep):
    token = "hf_" + "a1" * 17
    case = sweep(f"fail(OSError('denied for {token} at https://me:pw@example.org'))").cases[0]
    assert "denied for" in case.reason
    assert token not in store.to_json(case)
    assert "me:pw" not in store.to_json(case)


@pytest.mark.parametrize(
    ("action", "statuses", "state"),
    [("skip", ["cancelled", "ok"], "complete"), ("stop", ["cancelled", "pending"], "interrupted")],
)
def test_a_hung_case_can_be_skipped_or_stopped(sweep, tmp_path, action, statuses, state):
    control = Control()

    def on_event(event):
        if isinstance(event, events.Telemetry) and event.case_id == "1":
            getattr(control, action)()

    sweep("time.sleep(99)", on_event=on_event, control=control, output=tmp_path / "s.json")
    saved = store.load(tmp_path / "s.json")
    assert ([case.status for case in saved.cases], saved.state) == (statuses, state)


def test_a_session_that_cannot_be_saved_stops_the_run(sweep, tmp_path):
    seen = []
    session = sweep("pass", on_event=seen.append, output=tmp_path / "gone" / "s.json")
    assert session.state == "interrupted"
    assert "Cannot save" in seen[-1].error


def test_a_dead_template_is_replaced(sweep):
    bad, good = sweep("os.kill(os.getppid(), signal.SIGKILL); time.sleep(99)").cases
    assert (bad.status, good.status) == ("crashed", "ok")
