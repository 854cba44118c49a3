"""Tells a model's parameters from its other variables, also where Keras has quantised them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from math import prod
from typing import Any

import keras

from benchtui.worker.profiling.weights import Weight

# A quantised variable, and the layer's property that has the shape which it stands for.
_QUANTISED = {
    "kernel": "kernel",
    "quantized_kernel": "kernel",
    "embeddings": "embeddings",
    "reverse_embeddings": "embeddings",
}


def weights_of(
    variables: Iterable[Any], layers: Iterable[Any], key: Callable[[Any], int] = id
) -> Iterator[Weight]:
    """`layers` are those that hold the variables. `key` is given a tf.Variable."""
    quantised = {id(v): values for layer in layers for v, values in _quantised_in(layer)}
    for variable in variables:
        own = variable.value if isinstance(variable, keras.Variable) else variable
        # Freezing a layer changes only Keras's flag, so TensorFlow's still tells a statistic.
        is_learned = own.trainable and not getattr(variable, "overwrite_with_gradient", False)
        values = real_values(own) if is_learned else quantised.get(id(variable))
        size_bytes = own.shape.num_elements() * own.dtype.size if own.dtype.is_numeric else 0
        yield Weight.whole(key(own), values, size_bytes)


def real_values(variable: Any) -> int:
    is_complex = str(getattr(variable.dtype, "name", variable.dtype)).startswith("complex")
    return int(prod(variable.shape)) * (2 if is_complex else 1)


def _quantised_in(layer: Any) -> Iterator[tuple[Any, int]]:
    """Its integers, each with the parameters that it stands for, and their scales, with none."""
    if getattr(layer, "quantization_mode", None) in (None, "float8"):
        return
    if not any(hasattr(type(layer), name) for name in _QUANTISED.values()):
        return  # it only passes its policy on to its children
    for variable in layer.non_trainable_weights:
        name = _QUANTISED.get(variable.name)
        yield variable, prod(getattr(layer, name).shape) if name else 0
