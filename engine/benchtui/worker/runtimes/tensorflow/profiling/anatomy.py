"""Takes Keras layers and tf.Modules apart."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf

from benchtui.worker.profiling.tree import Anatomy
from benchtui.worker.profiling.weights import Weight
from benchtui.worker.runtimes.tensorflow import keras_internals
from benchtui.worker.runtimes.tensorflow.layers import held_by
from benchtui.worker.runtimes.tensorflow.weights import weights_of


def _children(layer: Any) -> Iterator[tuple[str, Any]]:
    if not isinstance(layer, keras.Layer):
        yield from held_by(layer, keras.Layer | tf.Module)
        return
    # A Sequential model also holds a Functional one, made of the same layers.
    is_sequential = isinstance(layer, keras.Sequential)
    children = layer.layers if is_sequential else keras_internals.OWN_LAYERS.of(layer)
    for child in children:
        if not isinstance(child, keras.layers.InputLayer):
            yield child.name, child


def _weights(layer: Any) -> Iterator[Weight]:
    if isinstance(layer, keras.Layer):
        lists = keras_internals.OWN_TRAINABLE, keras_internals.OWN_NON_TRAINABLE
        variables = [variable for one in lists for variable in one.of(layer)]
    else:
        variables = [found for _, found in held_by(layer, keras.Variable | tf.Variable)]
    return weights_of(variables, [layer], handle_key)


def handle_key(variable: Any) -> int:
    """Operations see a variable as its handle."""
    return id(variable.handle)


ANATOMY = Anatomy(_children, _weights)
