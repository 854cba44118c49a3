"""A stack of equal matrix products in TensorFlow."""

from typing import Any

import tensorflow as tf


def build(layers: int, rows: int, width: int) -> tuple[Any, Any]:
    if not layers:
        return (lambda x: tf.matmul(x, x, transpose_b=True)), tf.random.normal((rows, width))
    weights = [tf.Variable(tf.random.normal((width, width)) / width**0.5) for _ in range(layers)]

    def step(x: Any) -> Any:
        for weight in weights:
            x = tf.matmul(x, weight)
        return x

    return step, tf.random.normal((rows, width))
