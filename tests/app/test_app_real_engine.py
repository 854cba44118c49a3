import contextlib
import fcntl
import os
import pty
import select
import signal
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

import psutil
import pytest
from app_doubles import SMALL, enter, see

from benchtui.results import store
from benchtui.view.text import seconds
from benchtui_tui.app import Workbench

PATIENCE_S = 180
LEAVE_ALTERNATE_SCREEN, SHOW_CURSOR = b"\x1b[?1049l", b"\x1b[?25h"
BUILDER = """
import torch

def build(batch_size):
    return torch.nn.Linear(64, 64), torch.randn(batch_size, 64)
"""
ENDLESS_PRESET = """
[matrix]
model = "nets.py:build"
device = "cpu"
threads = 1
[measure]
iterations = 1_000_000_000
"""


def saved_session():
    (path,) = Path("benchtui-sessions").iterdir()
    return store.load(path)


async def test_a_typed_builder_is_measured_and_saved(make_preset):
    Path("nets.py").write_text(BUILDER)
    async with Workbench(make_preset(model="bert-tiny")).run_test(size=SMALL) as pilot:
        await see(pilot, "■ bert-tiny")
        await pilot.press("space", "slash")
        await enter(pilot, "nets.py:build")
        await pilot.press("r")
        text = await see(pilot, "Saved to", patience_s=PATIENCE_S)
    session = saved_session()
    (case,) = session.cases
    assert (session.state, case.status, case.parameters) == ("complete", "ok", 64 * 64 + 64)
    assert seconds(case.latency.median_s) in text


class Terminal:
    def __init__(self, *arguments):
        self.output = b""
        self.near, self.far = pty.openpty()
        fcntl.ioctl(self.far, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        self.modes_before = termios.tcgetattr(self.far)
        self.app = subprocess.Popen(
            [sys.executable, "-m", "benchtui", *arguments],
            stdin=self.far,
            stdout=self.far,
            stderr=self.far,
            env={**os.environ, "TERM": "xterm-256color", "NO_COLOR": "1"},
            start_new_session=True,
        )

    def read_until(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            assert time.monotonic() < deadline, self.output[-3000:]
            if select.select([self.near], [], [], 0.1)[0]:
                self.output += os.read(self.near, 65536)

    def start_run(self, until_shown):
        self.read_until(lambda: b"benchtui run" in self.output)
        os.write(self.near, b"r")
        self.read_until(lambda: until_shown in self.output)
        return psutil.Process(self.app.pid).children(recursive=True)


@pytest.fixture
def terminal():
    Path("nets.py").write_text(BUILDER)
    Path("endless.toml").write_text(ENDLESS_PRESET)
    opened = Terminal("--preset", "endless.toml")
    yield opened
    opened.app.kill()
    opened.app.wait()
    for end in (opened.near, opened.far):
        with contextlib.suppress(OSError):
            os.close(end)


def assert_stopped_cleanly(children):
    assert children
    assert psutil.wait_procs(children, timeout=30)[1] == []
    session = saved_session()
    assert (session.state, session.cases[0].status) == ("interrupted", "cancelled")


def test_sigterm_saves_the_session_and_restores_the_terminal(terminal):
    children = terminal.start_run(until_shown=b"Step time, ")
    assert termios.tcgetattr(terminal.far) != terminal.modes_before
    terminal.output = b""
    terminal.app.send_signal(signal.SIGTERM)
    terminal.read_until(lambda: b"benchtui-sessions" in terminal.output)

    assert terminal.app.wait(PATIENCE_S) == 130
    assert LEAVE_ALTERNATE_SCREEN in terminal.output and SHOW_CURSOR in terminal.output
    assert termios.tcgetattr(terminal.far) == terminal.modes_before
    assert_stopped_cleanly(children)


def test_a_dropped_link_saves_the_session_and_leaves_nothing_running(terminal):
    children = terminal.start_run(until_shown=b"importing")
    os.close(terminal.near)
    terminal.near = -1
    terminal.app.send_signal(signal.SIGHUP)

    terminal.app.wait(PATIENCE_S)
    assert_stopped_cleanly(children)
