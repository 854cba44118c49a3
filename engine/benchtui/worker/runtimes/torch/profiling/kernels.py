"""The operations that measure a device's peaks, in PyTorch."""

from __future__ import annotations

import torch

from benchtui.worker.profiling.peaks import READ_COLUMNS, Kernel
from benchtui.worker.runtimes.torch.modes import ModelWorkload


class Kernels:
    def __init__(self, workload: ModelWorkload) -> None:
        self._device = workload.device.torch
        self._dtype = workload.precision.autocast or workload.precision.weights

    def product(self, side: int) -> Kernel:
        left, right = torch.randn(2, side, side, device=self._device, dtype=self._dtype)
        return lambda: left @ right

    def reads(self, rows: int) -> list[Kernel]:
        matrix = torch.ones(rows, READ_COLUMNS, device=self._device, dtype=torch.float32)
        return [matrix.sum, lambda: matrix @ matrix[0]]
