"""Whatever one model does, its case gets the right status and the sweep goes on."""

import psutil
import pytest
from doubles.processes import survivors

from benchtui.measuring import events
from benchtui.measuring.control import Control
from benchtui.results.session import store
from benchtui.system import limits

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


@pytest.mark.parametrize(
    "start",
    [
        "print(subprocess.Popen(['sleep', '99']).pid)",
        "print(subprocess.Popen(['sleep', '99'], start_new_session=True).pid)",
        "subprocess.run('sleep 99 & echo $!', shell=True, start_new_session=True)",
    ],
    ids=["child", "own session", "daemon"],
)
def test_a_models_children_end_with_it(sweep, start):
    pids = [*map(int, sweep(start).cases[0].log.split())]
    assert len(pids) == 5  # the first step, three timed ones, and the check
    assert [pid for pid in pids if psutil.pid_exists(pid)] == []


def test_a_daemon_lives_as_long_as_its_worker_and_counts_as_its_child(run, write_builder):
    source = """
        import os, subprocess
        def build(side):
            pid = int(subprocess.getoutput("setsid sleep 99 >/dev/null 2>&1 & echo $!"))
            parent = open(f"/proc/{pid}/stat").read().split()[3]
            assert int(parent) == os.getpid()
            return os.kill, (pid, 0)
    """
    compare = {"axis": "options", "max_time": 0.01}
    session = run(model=write_builder(source), options=[{"side": 1}, {"side": 2}], compare=compare)
    assert [case.status for case in session.cases] == ["ok", "ok"]


@pytest.mark.parametrize(
    ("child", "status"), [("kept = b'x' * 2**27", "out_of_memory"), ("pass", "ok")]
)
def test_the_limit_counts_children_and_their_shared_pages_once(
    measure, write_builder, child, status
):
    resident = measure(model=write_builder("def build(): return int, ()")).memory.host_peak_bytes
    source = f"""
        import os, time
        def build():
            shared = b"x" * 2**27
            for _ in range(4):
                if os.fork() == 0:
                    {child}
                    time.sleep(99)
            time.sleep({60 if status != "ok" else 0})
            return len, (shared,)
    """
    case = measure(model=write_builder(source), memory_limit=resident + 2**28)
    assert case.status == status
    assert status == "ok" or "and its children" in case.reason


@pytest.mark.parametrize(
    ("membership", "counter"),
    [("0::/job", "job/memory.events"), ("4:memory:/job", "memory/job/memory.oom_control")],
    ids=["v2", "v1"],
)
def test_the_kernels_oom_kill_is_out_of_memory(sweep, tmp_path, monkeypatch, membership, counter):
    monkeypatch.setattr(limits, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(limits, "MEMBERSHIP", tmp_path / "cgroup")
    (tmp_path / "cgroup").write_text(membership)
    (tmp_path / counter).parent.mkdir(parents=True)
    (tmp_path / counter).write_text("oom_kill 6\n")
    count = f"os.write(os.open({str(tmp_path / counter)!r}, os.O_WRONLY), b'oom_kill 7')"
    bad, good = sweep(f"{count}; os.kill(os.getpid(), signal.SIGKILL)").cases
    assert (bad.status, good.status) == ("out_of_memory", "ok")
    assert "kernel" in bad.reason


def test_the_oom_killer_is_pointed_at_the_worker(sweep):
    assert sweep("print(open('/proc/self/oom_score_adj').read())").cases[0].log.startswith("1000")


def test_a_fork_that_returns_from_the_step_does_not_answer_for_it(sweep):
    case = sweep("kept or kept.append(os.fork()); kept[0] or print('fork')").cases[0]
    assert (case.status, len(case.latency.samples_s[0])) == ("ok", 3)
    assert case.log.count("fork") <= 1


@pytest.mark.parametrize(
    "nonsense",
    [
        "sys.modules['benchtui.worker.process.orders'].encode = lambda _: b'{\\n'",
        "sys.modules['benchtui.worker.drivers.timing'].perf_counter = lambda: float('nan')",
    ],
    ids=["report", "clock"],
)
def test_a_worker_that_reports_nonsense_costs_only_its_case(sweep, nonsense):
    bad, good = sweep(nonsense).cases
    assert (bad.status, good.status) == ("failed", "ok")
    assert "Traceback" in bad.log


def test_a_listeners_error_ends_the_run_and_is_not_laid_on_a_case(sweep, tmp_path):
    def on_event(event):
        if isinstance(event, events.Samples):
            raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        sweep("pass", on_event=on_event, output=tmp_path / "s.json")
    saved = store.load(tmp_path / "s.json")
    assert ([case.status for case in saved.cases], saved.state) == (["pending"] * 2, "interrupted")


def test_a_backward_pass_that_is_not_implemented_is_unsupported(measure, write_builder):
    source = """
        import torch
        class Forward(torch.autograd.Function):
            forward = staticmethod(lambda context, x: x + 1)
        def build():
            layer = torch.nn.Linear(2, 2)
            layer.register_forward_hook(lambda *given: Forward.apply(given[-1]))
            return layer, torch.ones(2)
    """
    case = measure(model=write_builder(source), mode="train")
    assert (case.status, case.latency) == ("unsupported", None)
    assert "implement either the backward" in case.reason


def test_a_loss_that_becomes_non_finite_is_a_warning(measure, write_builder):
    source = """
        import torch
        scales = [float("inf")] * 99 + [1.0]
        def build():
            return torch.nn.Linear(2, 2), torch.ones(2), lambda out: out.sum() * scales.pop()
    """
    case = measure(model=write_builder(source), mode="train")
    assert (case.status, case.warnings[0].code) == ("ok", "non_finite")
    assert case.warnings[0].message.startswith("The loss holds NaN")


@pytest.mark.parametrize(
    ("value", "precision"), [("nan", "fp32"), ("nan", "bf16"), ("inf", "fp16"), ("-inf", "fp32")]
)
def test_one_bad_value_in_an_output_is_a_warning(measure, write_builder, value, precision):
    source = f"""
        import torch
        def build():
            values = torch.ones(100_003)
            values[70_001] = float("{value}")
            return torch.nn.LeakyReLU(), values
    """
    case = measure(model=write_builder(source), precision=precision)
    assert "non_finite" in {warning.code for warning in case.warnings}


def test_checking_a_large_output_does_not_run_out_of_memory(measure, write_builder):
    source = """
        import torch
        def build():
            return lambda x: (x + 1).expand(2**15, 2**14), torch.ones(2**14)
    """
    assert measure(model=write_builder(source), memory_limit="2GiB").status == "ok"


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


def test_a_dead_template_is_replaced_and_leaves_no_child(run, write_builder):
    source = """
        import os, signal, subprocess, time
        def build(faulty):
            if not faulty:
                return int, ()
            print(subprocess.Popen(["sleep", "99"], start_new_session=True).pid)
            return (lambda: (os.kill(os.getppid(), signal.SIGKILL), time.sleep(99))), ()
    """
    bad, good = run(
        model=write_builder(source), options=[{"faulty": True}, {"faulty": False}]
    ).cases
    assert (bad.status, good.status) == ("crashed", "ok")
    assert survivors([int(bad.log)]) == []
