"""Times a GPU's operations by their kernels, so that no time of the host's is among them."""

from __future__ import annotations

import contextlib
import functools
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch

from benchtui.spec.refusal import Unsupported
from benchtui.worker.profiling.kernel_trace import Event, time_before_each_mark
from benchtui.worker.profiling.stopwatch import PYTHON, Lap, Stopwatch
from benchtui.worker.runtimes.torch import torch_internals

TRACEABLE = ("cuda", "xpu")

_MARK = "benchtui mark"


@contextlib.contextmanager
def tracing(device_kind: str, *, record_shapes: bool = False) -> Iterator[list[Event]]:
    """The list is filled at the end."""
    activity, events = torch.profiler.ProfilerActivity, list[Event]()
    activities = [activity.CPU]
    if device_kind in TRACEABLE:
        activities.append(getattr(activity, device_kind.upper()))
    with torch.profiler.profile(activities=activities, record_shapes=record_shapes) as profile:
        yield events
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")
        profile.export_chrome_trace(str(path))
        events += json.loads(path.read_text(errors="replace"))["traceEvents"]


@functools.cache
def start_profiler(device_kind: str) -> None:
    """Its first start takes seconds, in which a card's clocks fall."""
    with tracing(device_kind):
        pass


class KernelStopwatch(Stopwatch):
    """Leaves marks in torch's profile. A kernel belongs to the first mark after its launch."""

    lead_name = "kernels outside operations"
    is_slowed_by_watching = False

    def __init__(self, device_kind: str) -> None:
        super().__init__()
        self._device_kind = device_kind
        self._make_mark = torch_internals.PROFILER_MARK.get()
        self._names: list[str | None] = []  # for each mark, the lap that it ends
        self._events: list[Event] = []

    @property
    def method(self) -> str:
        return ", by the kernels' own times"

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with tracing(self._device_kind) as self._events:
            yield

    def resume(self) -> None:
        pass

    def start(self) -> None:
        self._mark(None)

    def stop(self, name: str) -> None:
        self._mark(name)

    def pass_edge(self) -> None:
        self._mark(PYTHON)

    def laps(self) -> list[Lap]:
        laps, lead_s = [], 0.0
        for name, time_s in zip(self._names, self._take_times(), strict=True):
            if name is None:
                lead_s += time_s
            else:
                is_edge = name == PYTHON
                laps.append(Lap(name, lead_s + time_s, 0) if is_edge else Lap(name, lead_s, time_s))
                lead_s = 0.0
        return laps

    def _mark(self, name: str | None) -> None:
        with self._make_mark(_MARK):
            self._names.append(name)

    def _take_times(self) -> list[float]:
        times_s = time_before_each_mark(self._events, _MARK)
        self._events = []  # which may be hundreds of megabytes
        if times_s is None or len(times_s) != len(self._names):
            raise Unsupported(
                "torch's profiler did not see the step's kernels.",
                "Close any other profiler, and check that this user may use CUPTI.",
            )
        return times_s
