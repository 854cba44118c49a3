"""A CPU has no eager gradient for a grouped convolution, so XLA computes it, as in a graph."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from functools import partial
from typing import Any
from unittest import mock

import tensorflow as tf
from tensorflow.python.ops import gen_nn_ops

from benchtui.worker.runtimes.tensorflow.profiling.taps import OperationTap

_GRADIENTS = {
    "Conv2DBackpropInput": "conv2d_backprop_input",
    "Conv2DBackpropFilter": "conv2d_backprop_filter",
}


class GroupedGradients:
    def __init__(self) -> None:
        self._programs: dict[str, Any] = {}

    @contextlib.contextmanager
    def supplied(self, tap: OperationTap) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for name, attribute in _GRADIENTS.items():
                call = partial(self._call, tap, name, getattr(gen_nn_ops, attribute))
                stack.enter_context(mock.patch.object(gen_nn_ops, attribute, call))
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
