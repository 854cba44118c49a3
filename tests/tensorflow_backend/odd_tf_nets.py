"""Builders of models whose tensors are not plain, or whose work is not a plain forward pass."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

normal = tf.random.normal


class Calls(tf.Module):
    """Holds these parts, and runs a function of itself and its inputs."""

    def __init__(self, function, **parts):
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def __call__(self, *inputs):
        return self.function(self, *inputs)


def feed_forward(form="plain"):
    net = keras.Sequential([keras.Input((32,)), layers.Dense(64, "relu"), layers.Dense(32)])
    if form != "plain":
        net.quantize(form)
    return net, normal((4, 32))


def complex_values():
    weight = tf.Variable(tf.complex(normal((16, 16)), normal((16, 16))))
    x = tf.complex(normal((4, 16)), normal((4, 16)))
    return Calls(lambda net, x: x @ net.weight, weight=weight), x


def sparse_input(tag=0):
    def forward(net, x):
        return tf.sparse.sparse_dense_matmul(x, net.weight)

    return Calls(forward, weight=tf.Variable(normal((16, 4)))), tf.sparse.eye(8, 16)


def ragged():
    def forward(net, x):
        return x.with_flat_values(x.flat_values @ net.weight)

    rows = tf.RaggedTensor.from_row_lengths(normal((8, 16)), [3, 5])
    return Calls(forward, weight=tf.Variable(normal((16, 8)))), rows


def held_weights(where):
    weight = normal((50, 100))
    if where == "variable":
        weight = tf.Variable(weight, trainable=False)
    return Calls(lambda net, x: x @ net.weight * ([2.0] * 100), weight=weight), normal((2, 50))


def heads(form):
    class Heads(keras.Model):
        def __init__(self):
            super().__init__()
            self.classes, self.boxes = layers.Dense(8), layers.Dense(800)

        def call(self, x):
            classes, boxes = self.classes(x), self.boxes(x)
            if form == "added":
                self.add_loss(tf.reduce_mean(boxes))
                return classes
            if form == "arrays":
                return classes, boxes
            return {"classes": tf.reduce_mean(classes), "boxes": tf.reduce_mean(boxes)}

    return Heads(), normal((4, 8))


def outside(how):
    """NumPy stands for another runtime."""
    weight = np.ones((8, 8), np.float32)
    return {
        "graph": lambda x: tf.numpy_function(lambda x: x @ weight, [x / 255], x.dtype),
        "eager": lambda x: tf.nn.softmax(np.asarray(x / 255) @ weight),
        "partly": lambda x: tf.constant(tf.matmul(x, x, transpose_b=True).numpy() @ weight[:2]),
    }[how], normal((2, 8))


def fourier():
    def transforms(x):
        return tf.signal.irfft(tf.signal.rfft(x)), tf.signal.fft2d(tf.cast(x, tf.complex64))

    return transforms, normal((4, 16))


def layer_drop():
    def forward(net, x):
        for weight in net.weights:
            if tf.random.uniform(()) < 0.5:
                x = x @ weight
        return x

    return Calls(forward, weights=[tf.Variable(tf.eye(8)) for _ in range(8)]), normal((1, 8))
