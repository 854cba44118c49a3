"""Times a step operation by operation."""

from __future__ import annotations

from collections.abc import Callable
from time import perf_counter
from typing import Any, NamedTuple

from benchtui.worker.profiling.operations import Op, OpKind, Phase
from benchtui.worker.profiling.recording import Recording

PYTHON = "Python between operations"


class Lap(NamedTuple):
    name: str
    lead_s: float  # the Python that led up to the operation
    own_s: float


class Stopwatch:
    """On the host's clock. What lies between `stop` and `resume` is the profiler's own time."""

    def __init__(self, wait: Callable[[], None] | None = None) -> None:
        self._wait = wait
        self._readings: list[tuple[str, Any, Any, Any]] = []
        self._resumed = self._started = 0.0

    @property
    def method(self) -> str:
        """Words to follow "eager"."""
        return "" if self._wait is None else ", waiting for the device after each operation"

    def resume(self) -> None:
        self._resumed = self._started = perf_counter()

    def start(self) -> None:
        """For a framework that tells when an operation begins."""
        self._started = perf_counter()

    def stop(self, name: str) -> None:
        if self._wait is not None:
            self._wait()
        self._readings.append((name, self._resumed, self._started, perf_counter()))

    def pass_edge(self) -> None:
        now = perf_counter()
        self._readings.append((PYTHON, self._resumed, now, now))

    def laps(self) -> list[Lap]:
        return [
            Lap(name, started - resumed, stopped - started)
            for name, resumed, started, stopped in self._readings
        ]


class Watch:
    """A framework reports a step to it. With no recording it only times, far more lightly."""

    def __init__(self, stopwatch: Stopwatch, recording: Recording | None) -> None:
        self.stopwatch = stopwatch
        self.recording = recording

    def enter(self, layer: Any) -> None:
        if recording := self._pass_edge():
            recording.tree.enter(layer)
        self.stopwatch.resume()

    def leave(self) -> None:
        if recording := self._pass_edge():
            recording.tree.leave()
        self.stopwatch.resume()

    def begin(self, phase: Phase) -> None:
        if phase != "forward" and (recording := self._pass_edge()):
            recording.phase = phase
        self.stopwatch.resume()

    def _pass_edge(self) -> Recording | None:
        self.stopwatch.pass_edge()
        if self.recording is not None:
            self.recording.add(Op(PYTHON, OpKind.PYTHON))
        return self.recording
