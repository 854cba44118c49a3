"""TensorFlow's tensors and variables, as the checks see them."""

from __future__ import annotations

from collections.abc import Hashable
from math import prod
from typing import Any

import tensorflow as tf

from benchtui.worker.checks.arrays import NUMPY, ArrayKind, Shape


class _Tensors(ArrayKind):
    def owns(self, value: object) -> bool:
        return isinstance(value, tf.Tensor | tf.Variable | tf.RaggedTensor | tf.SparseTensor)

    def shape(self, array: Any) -> Shape:
        return (
            tuple(length or 0 for length in array.shape) if array.shape.rank is not None else (0,)
        )

    def memory(self, array: Any) -> Hashable:
        """Of what an operation would be given."""
        if isinstance(array, tf.Variable):
            return id(array.handle)
        if isinstance(array, tf.RaggedTensor):
            return id(array.flat_values)
        return id(array.values if isinstance(array, tf.SparseTensor) else array)

    def writable_bytes(self, array: Any) -> int:
        if not isinstance(array, tf.Variable) or array.dtype == tf.string:
            return 0
        return int(prod(self.shape(array)) * array.dtype.size)

    def copy(self, array: Any) -> Any:
        return array.numpy()[...].copy()

    def equal(self, array: Any, copy: Any) -> bool:
        return NUMPY.equal(array.numpy(), copy)

    def assign(self, array: Any, copy: Any) -> None:
        array.assign(copy)


TENSORS = _Tensors()
