"""The command as a real process: its imports, its terminal and its signals."""

import contextlib
import json
import os
import pty
import signal
import subprocess
import sys

import psutil
import pytest

from benchtui.results import store

BENCHTUI = [sys.executable, "-m", "benchtui"]
SECOND_HANGS = """
import ctypes

def build(batch_size):
    return ctypes.PyDLL(None).usleep, 1000 if batch_size == 1 else 10**9
"""


@pytest.mark.parametrize("arguments", [["--help"], ["run", "quickstart", "--dry-run"], ["models"]])
def test_a_quick_command_imports_nothing_heavy(arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *BENCHTUI[1:], *arguments],
        capture_output=True,
        text=True,
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "click" in imported
    assert not imported & {"torch", "tensorflow", "transformers", "textual", "numpy", "scipy"}


@pytest.mark.parametrize(
    ("number", "code", "state"),
    [(signal.SIGINT, 130, "interrupted"), (signal.SIGKILL, -9, "running")],
)
def test_a_signal_keeps_finished_cases_and_leaves_no_process(
    write_builder, tmp_path, number, code, state
):
    flags = ["--model", write_builder(SECOND_HANGS), "--batch-size=1,2", "--device=cpu", "--events"]
    flags += ["--set=measure.processes=1", "--set=measure.iterations=2", "-o", tmp_path / "s.json"]
    with subprocess.Popen([*BENCHTUI, "run", *flags], stdout=subprocess.PIPE) as parent:
        for event in map(json.loads, parent.stdout):
            if (event.get("case_id"), event.get("phase")) == ("2", "first_step"):
                break
        family = psutil.Process(parent.pid).children(recursive=True)
        parent.send_signal(number)
        parent.communicate()
    _, alive = psutil.wait_procs(family, timeout=5)
    assert len(family) == 2
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
    session = store.load(tmp_path / "s.json")
    assert (parent.returncode, session.state, session.cases[0].status) == (code, state, "ok")


def test_a_terminal_gets_live_bars_and_no_colour_is_honoured(write_builder, tmp_path):
    ours, theirs = pty.openpty()
    flags = ["--model", write_builder(SECOND_HANGS), "--device=cpu", "--set=measure.iterations=300"]
    environment = {**os.environ, "TERM": "xterm-256color", "NO_COLOR": "1", "COLUMNS": "100"}
    streams = {"stdout": theirs, "stderr": theirs}
    with subprocess.Popen([*BENCHTUI, "run", *flags], cwd=tmp_path, env=environment, **streams):
        os.close(theirs)
        screen = b""
        with contextlib.suppress(OSError):
            while data := os.read(ours, 4096):
                screen += data
    os.close(ours)
    text = screen.decode()
    assert all(part in text for part in ("━", "process 3/3", " left", "memory ", "1 ok"))
    assert "\x1b[32m" not in text and "38;5" not in text
