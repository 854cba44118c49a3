"""The parent's side of the template processes, one for each interpreter and framework."""

import contextlib
import json
import os
import select
import signal
import socket
import subprocess
from collections.abc import Callable, Sequence
from typing import Any

from benchtui.measuring.control import CaseEnded
from benchtui.measuring.processes.output_tail import OutputTail
from benchtui.spec.models import Source
from benchtui.system.interpreters import worker_command, worker_environment

TICK_S = 0.1


class Template:
    def __init__(self, python: str, framework: str) -> None:
        self._python = python
        self._framework = framework
        self._socket, theirs = socket.socketpair()
        self._output = OutputTail()
        self._buffer = b""
        self._answers: list[dict[str, Any]] = []
        self._unanswered = 0
        self._exit_codes: dict[int, int] = {}
        self._preloaded: set[tuple[str, str]] = set()
        self._learned_modules: list[str] = []
        self.is_alive = True
        try:
            self._process = subprocess.Popen(
                worker_command(python, "template", theirs.fileno()),
                stdin=subprocess.DEVNULL,
                stdout=self._output.child_fd,
                stderr=self._output.child_fd,
                pass_fds=[theirs.fileno()],
                env=worker_environment(),
                # Ctrl+C is for the parent, which saves the session and then ends its workers.
                start_new_session=True,
            )
        except OSError as error:
            self._socket.close()
            self._output.close()
            reason = f"{python} cannot be started: {error.strerror}."
            raise CaseEnded("failed", reason, "Check the case's `python`.") from None
        finally:
            theirs.close()
            os.close(self._output.child_fd)

    def needs_preload(self, source: Source, mode: str) -> bool:
        return bool(self._learned_modules) or (json.dumps(source), mode) not in self._preloaded

    def preload(self, source: Source, mode: str, on_tick: Callable[[], None]) -> None:
        modules, self._learned_modules = self._learned_modules, []
        what = {"framework": self._framework, "source": source, "mode": mode, "modules": modules}
        self._ask({"preload": what}, (), on_tick)
        self._preloaded.add((json.dumps(source), mode))

    def learn(self, modules: list[str]) -> None:
        """A worker had to import these, so the next one should find them ready."""
        self._learned_modules += modules

    def fork(self, descriptors: Sequence[int], on_tick: Callable[[], None]) -> int:
        return int(self._ask({"fork": True}, descriptors, on_tick)["pid"])

    def take_exit_code(self, pid: int, wait_s: float = 0.0) -> int | None:
        """Negative for a signal, as in subprocess. None while the worker runs."""
        self._receive(0)
        if pid not in self._exit_codes and wait_s:
            for _ in range(round(wait_s / TICK_S)):
                self._receive(TICK_S)
                if pid in self._exit_codes or not self.is_alive:
                    break
        return self._exit_codes.pop(pid, None)

    def close(self) -> None:
        self._socket.close()
        with contextlib.suppress(OSError):
            if self._process.poll() is None:
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._output.close()

    def _ask(
        self, request: dict[str, Any], descriptors: Sequence[int], on_tick: Callable[[], None]
    ) -> dict[str, Any]:
        # A skipped case may have left an import running.
        self._await_answers(on_tick)
        line = json.dumps(request).encode() + b"\n"
        try:
            sent = socket.send_fds(self._socket, [line], descriptors)
            self._socket.sendall(line[sent:])
        except OSError:
            self.is_alive = False
        self._unanswered += 1
        self._await_answers(on_tick)
        return self._answers.pop()

    def _await_answers(self, on_tick: Callable[[], None]) -> None:
        while self._unanswered:
            self._receive(TICK_S)
            self._output.drain()
            if not self.is_alive:
                raise self._death()
            if self._unanswered:
                on_tick()

    def _receive(self, wait_s: float) -> None:
        if not self.is_alive or not select.select([self._socket], [], [], wait_s)[0]:
            return
        try:
            data = self._socket.recv(65536)
        except OSError:
            data = b""
        self.is_alive = bool(data)
        *lines, self._buffer = (self._buffer + data).split(b"\n")
        for message in map(json.loads, lines):
            if "exited" in message:
                self._exit_codes[message["exited"]] = message["code"]
            else:
                self._answers = [message]
                self._unanswered -= 1

    def _death(self) -> CaseEnded:
        self._output.drain()
        last_words = " ".join(self._output.text().strip().splitlines()[-1:])
        return CaseEnded(
            "crashed",
            f"{self._python} ended while importing {self._framework}. {last_words}".strip(),
            f"Check that it is Python 3.10 or later, and can import {self._framework}.",
        )


class Templates:
    """Starts each template when it is first needed, and again if it has died."""

    def __init__(self) -> None:
        self._running: dict[tuple[str, str], Template] = {}

    def get(self, python: str, framework: str) -> Template:
        key = (python, framework)
        if key in self._running:
            self._running[key].take_exit_code(0)  # notices a death
            if not self._running[key].is_alive:
                self._running.pop(key).close()
        if key not in self._running:
            self._running[key] = Template(python, framework)
        return self._running[key]

    def close(self) -> None:
        while self._running:
            self._running.popitem()[1].close()
