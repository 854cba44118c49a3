"""The best that a device does on the plainest work, against which a model's rates are judged."""

from __future__ import annotations

from collections.abc import Callable
from time import perf_counter
from typing import Protocol

from benchtui.worker.workload import Device

Kernel = Callable[[], object]

_SIDES = (128, 256, 512, 1024, 2048, 4096, 8192)
_LONG_ENOUGH_S = 0.015  # for a larger product to be no more efficient
_TRYING_S = 0.4
READ_COLUMNS = 4096


class Kernels(Protocol):
    def product(self, side: int) -> Kernel:
        """Multiplies two square matrices in the case's precision."""

    def reads(self, rows: int) -> list[Kernel]:
        """Each reads one fp32 matrix of `READ_COLUMNS` columns once."""


def matmul_flops_per_s(kernels: Kernels, device: Device) -> float:
    best = 0.0
    for side in _SIDES:
        product = kernels.product(side)
        took_s = _best_s(product, device, 0.0)
        if is_last := took_s >= _LONG_ENOUGH_S or side == _SIDES[-1]:
            took_s = _best_s(product, device, _TRYING_S)
        best = max(best, 2 * side**3 / took_s)
        if is_last:
            break
    return best


def read_bytes_per_s(kernels: Kernels, device: Device, size_bytes: int) -> float:
    rows = max(1, size_bytes // (4 * READ_COLUMNS))
    reads = kernels.reads(rows)
    took_s = min(_best_s(read, device, _TRYING_S / len(reads)) for read in reads)
    return 4 * READ_COLUMNS * rows / took_s


def _best_s(kernel: Kernel, device: Device, trying_s: float) -> float:
    """Noise only ever slows a kernel down, so its quickest run is the truest."""
    times: list[float] = []
    while len(times) < 3 or sum(times[1:]) < trying_s:
        device.synchronize()
        start = perf_counter()
        result = kernel()  # a lazy device computes only what is still alive
        device.synchronize()
        times.append(perf_counter() - start)
        del result
    return min(times)
