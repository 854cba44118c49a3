"""The kinds of event that a real card's trace has, and the null GPU's lacks."""

import pytest

from benchtui.worker.profiling.kernel_trace import time_before_each_mark


def event(cat, ts, correlation, dur=1):
    return {"cat": cat, "ts": ts, "dur": dur, "args": {"correlation": correlation}}


TRACE = [
    {"ph": "M", "name": "process_name"},
    *({"name": "mark", "ts": ts} for ts in (10, 20, 30)),
    *(event("cuda_driver", 5, 1), event("kernel", 100, 1, dur=50)),
    *(event("cuda_runtime", 21, 2), event("gpu_memcpy", 140, 2, dur=30)),  # 10 under the first
    *(event("cuda_runtime", 22, 3), event("gpu_memset", 145, 3, dur=5)),  # wholly under it
]


def test_work_goes_to_the_mark_after_its_launch_and_shared_time_counts_once():
    assert time_before_each_mark(TRACE, "mark") == pytest.approx([50e-6, 0, 20e-6])


def test_a_trace_with_kernels_that_cannot_be_placed_tells_nothing():
    assert time_before_each_mark([*TRACE, event("kernel", 300, 9, dur=7)], "mark") is None
