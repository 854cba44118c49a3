"""Takes Keras layers and tf.Modules apart."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf
from tensorflow.python.util import nest

from benchtui.worker.profiling.tree import Anatomy


def _children(layer: Any) -> Iterator[tuple[str, Any]]:
    if not isinstance(layer, keras.Layer):
        yield from _attributes(layer, (keras.Layer, tf.Module))
        return
    # A Sequential model also holds a Functional one, made of the same layers.
    children = layer.layers if isinstance(layer, keras.Sequential) else layer._layers
    for child in children:
        if not isinstance(child, keras.layers.InputLayer):
            yield child.name, child


def _parameters(layer: Any) -> Iterator[tuple[int, int]]:
    if isinstance(layer, keras.Layer):
        variables = [*layer._trainable_variables, *layer._non_trainable_variables]
    else:
        variables = [found for _, found in _attributes(layer, (keras.Variable, tf.Variable))]
    for variable in variables:
        own = variable.value if isinstance(variable, keras.Variable) else variable
        if own.trainable:  # which freezing a layer leaves as it was
            yield parameter(own)


def parameter(variable: Any) -> tuple[int, int]:
    """Operations see a variable as its handle."""
    return id(variable.handle), variable.shape.num_elements()


def _attributes(module: Any, kinds: tuple[type, ...]) -> Iterator[tuple[str, Any]]:
    for name, value in vars(module).items():
        if name not in tf.Module._TF_MODULE_IGNORED_PROPERTIES:
            for path, leaf in nest.flatten_with_tuple_paths(value):
                if isinstance(leaf, kinds):
                    yield ".".join(map(str, (name, *path))), leaf


ANATOMY = Anatomy(_children, _parameters)
