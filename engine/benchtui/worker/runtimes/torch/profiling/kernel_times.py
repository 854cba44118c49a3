"""Times a GPU's operations by their kernels, so that no time of the host's is among them."""

from __future__ import annotations

import contextlib
import json
import tempfile
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from benchtui.spec.refusal import Unsupported
from benchtui.worker.profiling.stopwatch import PYTHON, Lap, Stopwatch
from benchtui.worker.runtimes.torch import torch_internals

TRACEABLE = ("cuda", "xpu")

_MARK = "benchtui mark"
_ON_THE_DEVICE = ("kernel", "gpu_memcpy", "gpu_memset")

Event = dict[str, Any]  # of Chrome's trace format, with times in µs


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
        for name, time_s in zip(self._names, self._time_before_each_mark(), strict=True):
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

    def _time_before_each_mark(self) -> list[float]:
        marks = sorted(event["ts"] for event in self._events if event.get("name") == _MARK)
        kernels = list(kernel_times(self._events))
        if not kernels or len(marks) != len(self._names):
            raise Unsupported(
                "torch's profiler did not see the step's kernels.",
                "Close any other profiler, and check that this user may use CUPTI.",
            )
        times_s = [0.0] * len(marks)
        for launched_us, time_s in kernels:
            times_s[min(bisect_left(marks, launched_us), len(marks) - 1)] += time_s
        return times_s


def kernel_times(events: list[Event]) -> Iterator[tuple[float, float]]:
    """When each was launched, and how long it ran. Time that several share goes to the first."""
    launches = {
        event["args"].get("correlation"): event["ts"]
        for event in events
        if event.get("cat", "").endswith(("_runtime", "_driver"))
    }
    busy_until_us = 0.0
    kernels = (event for event in events if event.get("cat") in _ON_THE_DEVICE)
    for kernel in sorted(kernels, key=lambda event: event["ts"]):
        start_us = max(kernel["ts"], busy_until_us)
        busy_until_us = max(kernel["ts"] + kernel["dur"], start_us)
        if (launched_us := launches.get(kernel["args"].get("correlation"))) is not None:
            yield launched_us, (busy_until_us - start_us) / 1e6
