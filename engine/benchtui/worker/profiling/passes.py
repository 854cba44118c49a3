"""The steps that each kind of profile runs."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from statistics import median_low
from time import perf_counter
from typing import Any, TypeVar

from benchtui.spec.axes import Config
from benchtui.spec.profile import Counts, LayerTimes, Line
from benchtui.spec.refusal import Unsupported
from benchtui.spec.warnings import Warn
from benchtui.worker.job import Job
from benchtui.worker.profiling.breakdown import TimedStep, break_down
from benchtui.worker.profiling.counts import count
from benchtui.worker.profiling.groups import assign_groups
from benchtui.worker.profiling.lines import LineTracer
from benchtui.worker.profiling.recording import Recording
from benchtui.worker.profiling.stopwatch import Stopwatch, Watch
from benchtui.worker.profiling.tree import LayerTree
from benchtui.worker.workload import Workload

_STEPS = 7  # at most, and no more once they have taken this long:
_BUDGET_S = 2.0
_TRACED_STEPS = 3
_FAR_SLOWER = 2.0

T = TypeVar("T")


class StepProfiler(ABC):
    """A `Profiler`, given a framework's way to watch an eager step."""

    def __init__(self, job: Job, workload: Workload) -> None:
        self.job = job
        self._workload = workload

    @abstractmethod
    def tree(self) -> LayerTree: ...

    @abstractmethod
    def stopwatch(self) -> Stopwatch:
        """One that gives this device's time."""

    @abstractmethod
    def watching(self, watch: Watch) -> AbstractContextManager[Callable[[], None]]:
        """Gives a function that runs one eager step, and reports it to the watch."""

    @abstractmethod
    def trace_events(self, run_steps: Callable[[Callable[[str], Any]], None]) -> list[Any]:
        """`run_steps` takes a maker of named spans, which are context managers."""

    def count(self) -> Counts:
        return self.count_in(self._recording)

    def layers(self) -> LayerTimes:
        recording = self._recording
        steps = list(_a_few(lambda: self._run(self.stopwatch(), None)))
        if alike := [step for step in steps if step.follows(recording)]:
            step = sorted(alike, key=lambda step: step.step_s)[(len(alike) - 1) // 2]
        else:
            # Its operations change from step to step, so one step must be recorded and timed.
            recording = Recording(self.tree())
            step = self._run(self.stopwatch(), recording)
        self._check_overhead(step.step_s)
        return break_down(step, recording, self.count_in(recording).layers)

    def lines(self) -> list[Line]:
        tracer = LineTracer()
        recording = Recording(self.tree(), tracer.place)
        with tracer.counting_calls():
            self._run(Stopwatch(), recording)
        if lines := tracer.top_lines(recording):
            return lines
        raise Unsupported(
            "No line of the model's own code allocates a tensor. It may be only library layers.",
            "profile.layers gives the memory of each layer.",
        )

    def trace(self, path: str) -> None:
        def run_steps(span: Callable[[str], Any]) -> None:
            def step() -> None:
                with span("step"):
                    self._plain_step_s()

            list(_a_few(step, _TRACED_STEPS))

        # Only the events: the rest of a framework's own file describes the machine.
        trace = {"displayTimeUnit": "ms", "traceEvents": self.trace_events(run_steps)}
        with Path(path).open("w", encoding="utf-8") as file:
            json.dump(trace, file, separators=(",", ":"))

    def record(self) -> Recording:
        recording = Recording(self.tree())
        self._run(Stopwatch(), recording)
        return recording

    def count_in(self, recording: Recording) -> Counts:
        config = self.job.config
        return count(recording, config.get(Config.optimizer), config.get(Config.new_tokens) or 0)

    @cached_property
    def _recording(self) -> Recording:
        return self.record()

    def _run(self, stopwatch: Stopwatch, recording: Recording | None) -> TimedStep:
        with self.watching(Watch(stopwatch, recording)) as step:
            step_s = self._time_s(step)
        if recording is not None:
            recording.lifetimes.close()
            assign_groups(recording.ops)
        return TimedStep(step_s, stopwatch.laps(), f"eager{stopwatch.method}")

    def _plain_step_s(self) -> float:
        return self._time_s(self._workload.step)

    def _time_s(self, step: Callable[[], object]) -> float:
        self._workload.reset()
        self._workload.device.synchronize()
        start = perf_counter()
        step()
        self._workload.device.synchronize()
        return perf_counter() - start

    def _check_overhead(self, profiled_s: float) -> None:
        slowdown = profiled_s / median_low(_a_few(self._plain_step_s, 3))
        if slowdown > _FAR_SLOWER:
            self.job.warn(
                Warn.PROFILE_OVERHEAD, slowdown=slowdown, execution=self.job.config.execution
            )


def _a_few(step: Callable[[], T], most: int = _STEPS) -> Iterator[T]:
    deadline = perf_counter() + _BUDGET_S
    for _ in range(most):
        yield step()
        if perf_counter() > deadline:
            return
