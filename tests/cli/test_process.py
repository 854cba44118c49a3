"""The command as a real process: its imports, its terminal and its signals."""

import contextlib
import json
import os
import pty
import signal
import subprocess
import sys
import time

import psutil
import pytest
from doubles.processes import survivors

from benchtui.results.session import store

BENCHTUI = [sys.executable, "-m", "benchtui"]
SECOND_HANGS = """
import ctypes, subprocess

def build(batch_size):
    subprocess.Popen(["sleep", "99"], start_new_session=True)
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
        assert store.is_in_use(tmp_path / "s.json")
        parent.send_signal(number)
        parent.communicate()
    assert len(family) == 3
    assert survivors(process.pid for process in family) == []
    session = store.load(tmp_path / "s.json")
    assert (parent.returncode, session.state, session.cases[0].status) == (code, state, "ok")
    assert not store.is_in_use(tmp_path / "s.json")
    assert (tmp_path / "s.json.journal").exists() == (state == "running")


@pytest.mark.parametrize(
    ("flags", "closed", "code"),
    [([], "stdout", 1), ([], "stderr", 1), (["--events"], "stdout", 130)],
)
def test_a_closed_pipe_costs_neither_the_session_nor_the_exit_code(tmp_path, flags, closed, code):
    reader, writer = os.pipe()
    os.close(reader)
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, closed: writer}
    # Known to be unsupported, so that no framework is imported.
    flags = [*flags, "--model=bert-base", "--mode=generate", "-o", tmp_path / "s.json"]
    done = subprocess.run([*BENCHTUI, "run", *flags], text=True, **streams)
    os.close(writer)
    assert done.returncode == code
    assert store.load(tmp_path / "s.json").cases[0].status == "unsupported"
    assert "1 unsupported" in done.stdout if closed == "stderr" else "Error" not in done.stderr


def test_a_signal_in_the_middle_of_an_event_does_not_tear_it(tmp_path):
    flags = ["--model=bert-base", "--mode=generate", "--events", "-o", tmp_path / "s.json"]
    flags.append(f"--set=description={'more than a pipe holds ' * 5000}")
    command = [sys.executable, "-u", *BENCHTUI[1:], "run", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0) as parent:
        printed = parent.stdout.read(1)
        parent.send_signal(signal.SIGINT)
        time.sleep(0.3)  # with room in the pipe, the write would go on
        printed += parent.stdout.read()
    types = [json.loads(line)["type"] for line in printed.splitlines()]
    assert (types[0], types[-1], parent.returncode) == ("run_started", "run_finished", 130)


def test_a_run_needs_no_streams_at_all(tmp_path):
    flags = ["--model=bert-base", "--mode=generate", "--events", "-o", tmp_path / "s.json"]
    subprocess.run(["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *BENCHTUI, "run", *flags])
    assert store.load(tmp_path / "s.json").state == "complete"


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
    assert all(part in text for part in ("━", "process 3", " left", "memory ", "1 ok"))
    assert "\x1b[32m" not in text and "38;5" not in text
