"""Small fixed pieces of work, timed beside each case to show how fast the machine was then.

Saved sessions are compared by them, so changing the work needs a new field in the session.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from statistics import median
from time import perf_counter

import numpy as np

_SIDE = 96
_STREAM_VALUES = 2**18
_REPEATS = 15
_SHARED_VALUES = 2**22  # more than a core's own cache holds
_HANDOVERS = 6


def time_reference() -> tuple[float, float]:
    """The times of the work for one core, and of that for the cache which cores share."""
    with ThreadPoolExecutor(1) as mover:  # a worker would inherit this thread's core
        cache_s = mover.submit(_time_shared_cache).result()
    return _time_one_core(), cache_s


def _time_one_core() -> float:
    matrix = np.full((_SIDE, _SIDE), 0.5, np.float32)
    stream = np.ones(_STREAM_VALUES, np.float32)
    result = np.empty_like(stream)
    times = []
    for _ in range(_REPEATS):
        start = perf_counter()
        # einsum stays off BLAS, whose threads would go on spinning during the timed steps.
        np.einsum("ij,jk->ik", matrix, matrix)
        np.multiply(stream, stream, out=result)
        sum(range(10_000))
        times.append(perf_counter() - start)
    return median(times)


def _time_shared_cache() -> float:
    """Two cores rewrite one array in turns.

    A host moves a VM's cores apart and gives their cache to neighbours, and one core shows neither.
    """
    cores = os.sched_getaffinity(0) if sys.platform == "linux" else set()
    values, times = np.ones(_SHARED_VALUES, np.float32), []
    for turn in range(1 + _HANDOVERS):
        if cores:
            with suppress(OSError):  # a sandbox may refuse
                os.sched_setaffinity(0, {max(cores) if turn % 2 else min(cores)})
        start = perf_counter()
        np.negative(values, out=values)
        times.append(perf_counter() - start)
    return median(times[1:])
