"""A CPU has no eager gradient for a grouped convolution, so XLA computes it, as in a graph."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from functools import partial
from typing import Any

import tensorflow as tf

from benchtui.worker.runtimes.replacing import replaced
from benchtui.worker.runtimes.tensorflow import tensorflow_internals
from benchtui.worker.runtimes.tensorflow.profiling.taps import OperationTap

_GRADIENTS = {
    "Conv2DBackpropInput": tensorflow_internals.CONVOLUTION_INPUT_GRADIENT,
    "Conv2DBackpropFilter": tensorflow_internals.CONVOLUTION_FILTER_GRADIENT,
}


class GroupedGradients:
    def __init__(self) -> None:
        self._programs: dict[str, Any] = {}

    @contextlib.contextmanager
    def supplied(self, tap: OperationTap) -> Iterator[None]:
        operations = tensorflow_internals.NN_OPERATIONS.get()
        with contextlib.ExitStack() as stack:
            for name, attribute in _GRADIENTS.items():
                call = partial(self._call, tap, name, attribute.of(operations))
                stack.enter_context(replaced(operations, attribute.name, call))
            yield

    def _call(self, tap: OperationTap, name: str, kernel: Any, /, *args: Any, **kwargs: Any) -> Any:
        key = repr((name, [getattr(arg, "shape", None) for arg in args], kwargs))
        if key not in self._programs:
            try:
                return kernel(*args, **kwargs)
            except tf.errors.InvalidArgumentError:
                compiled = tf.function(
                    lambda *operands: kernel(*operands, **kwargs), autograph=False, jit_compile=True
                )
                self._programs[key] = compiled.get_concrete_function(*args)
        return tap.as_one(name, self._programs[key], *args)
