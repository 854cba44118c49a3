"""The operations that measure a device's peaks, in TensorFlow."""

from __future__ import annotations

from functools import partial

import tensorflow as tf

from benchtui.worker.profiling.peaks import READ_COLUMNS, Kernel
from benchtui.worker.runtimes.tensorflow.modes import ModelWorkload


class Kernels:
    def __init__(self, workload: ModelWorkload) -> None:
        self._device = workload.device
        self._dtype = workload.precision.compute

    def product(self, side: int) -> Kernel:
        with self._device.scope():
            left, right = (tf.random.normal((side, side), dtype=self._dtype) for _ in range(2))
        return partial(self._device.trace(lambda a, b: a @ b, xla=False), left, right)

    def reads(self, rows: int) -> list[Kernel]:
        with self._device.scope():
            matrix = tf.ones((rows, READ_COLUMNS), tf.float32)
        ways = (lambda m: tf.reduce_sum(m), lambda m: tf.linalg.matvec(m, m[0]))
        return [partial(self._device.trace(way, xla=False), matrix) for way in ways]
