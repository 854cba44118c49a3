"""Reads kernels' times out of a profiler's trace."""

from __future__ import annotations

from bisect import bisect_left
from typing import Any

Event = dict[str, Any]  # of Chrome's trace format, with times in µs

_ON_THE_DEVICE = ("kernel", "gpu_memcpy", "gpu_memset")
_LAUNCHES = ("_runtime", "_driver")
_MOST_UNPLACED = 0.01  # of the kernels' time


def time_before_each_mark(events: list[Event], mark: str) -> list[float] | None:
    """That of the kernels launched since the mark before. None if the trace does not tell."""
    marks = sorted(event["ts"] for event in events if event.get("name") == mark)
    launched_us = {
        event["args"].get("correlation"): event["ts"]
        for event in events
        if event.get("cat", "").endswith(_LAUNCHES)
    }
    kernels = [event for event in events if event.get("cat") in _ON_THE_DEVICE]
    if not (marks and kernels):
        return None
    times_s, unplaced_s, busy_until_us = [0.0] * len(marks), 0.0, 0.0
    for kernel in sorted(kernels, key=lambda event: event["ts"]):
        # Time that kernels on several streams share goes to the first.
        start_us = max(kernel["ts"], busy_until_us)
        busy_until_us = max(kernel["ts"] + kernel["dur"], start_us)
        time_s = (busy_until_us - start_us) / 1e6
        if (at_us := launched_us.get(kernel["args"].get("correlation"))) is None:
            unplaced_s += time_s
        else:
            times_s[min(bisect_left(marks, at_us), len(marks) - 1)] += time_s
    return times_s if unplaced_s <= _MOST_UNPLACED * sum(times_s) else None
