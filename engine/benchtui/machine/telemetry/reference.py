"""A small fixed piece of work, timed beside each case to show how fast the machine was then.

Saved sessions are compared by it, so changing the work needs a new field in the session.
"""

from statistics import median
from time import perf_counter

import numpy as np

_SIDE = 96
_STREAM_VALUES = 2**18
_REPEATS = 15


def time_reference() -> float:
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
