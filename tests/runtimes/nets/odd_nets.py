"""Builders whose steps are not what they seem, and others that only look so, on any framework."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

WIDTH = 16


class Torch:
    def __init__(self):
        import torch

        self.torch = torch
        self.tensor = lambda array: torch.from_numpy(array).clone()
        self.variable = self.tensor
        self.layer = torch.nn.Linear(WIDTH, WIDTH)

    def double(self, x):
        return x.mul_(2)

    def product_in(self, dtype):
        weight = self.torch.ones(WIDTH, WIDTH, dtype=getattr(self.torch, dtype))
        return lambda x: (x.to(weight.dtype) @ weight).to(x.dtype)


class TensorFlow:
    def __init__(self):
        import keras
        import tensorflow as tf

        self.tf = tf
        self.tensor, self.variable = tf.constant, tf.Variable
        self.layer = keras.layers.Dense(WIDTH, kernel_initializer="ones")
        self.layer.build((None, WIDTH))

    def double(self, x):
        return x.assign(2 * x)

    def product_in(self, dtype):
        weight = self.tf.ones((WIDTH, WIDTH), dtype)
        return lambda x: self.tf.cast(self.tf.cast(x, dtype) @ weight, x.dtype)


def kit(framework):
    return {"torch": Torch, "tensorflow": TensorFlow}[framework]()


def ones(*shape):
    return np.ones((*shape, WIDTH), "float32")


def answers(framework, how):
    k, pool = kit(framework), ThreadPoolExecutor(1)
    stored, found = k.layer(k.tensor(ones(3))), {}
    weight, bound = ones(WIDTH), ones(3)

    async def coroutine(x):
        return k.layer(x)

    def remembers(x):
        if not found:
            found["y"] = k.layer(x)
        return found["y"]

    models = {
        "generator": lambda x: (k.layer(x) for _ in range(2)),
        "map": lambda x: map(k.layer, [x]),
        "future": lambda x: {"logits": x, "rest": pool.submit(k.layer, x)},
        "coroutine": coroutine,
        "remembered": remembers,
        "made by the builder": lambda x: stored,
        "stored, after a sleep": lambda x: time.sleep(0.001) or stored,
        "left to a thread": lambda x: pool.submit(k.layer, x) and None,
        "waited for": lambda x: pool.submit(k.layer, x).result(),
        "by numpy": lambda x: x.numpy() @ weight,
        "into a bound buffer": lambda x: np.matmul(x.numpy(), weight, out=bound),
    }
    return models[how], k.tensor(ones(3))


def file_backed(path):
    """Its output is the user's own data, which a check must not write to."""
    data = np.memmap(path, "uint8", "r+")

    def model():
        print(data.tolist())
        return data

    return model, ()


def ignores_batch(framework, batch_size):
    k = kit(framework)
    return k.layer, k.tensor(ones(1))


def ignores_length(framework, batch_size, sequence_length):
    k = kit(framework)
    return k.layer, k.tensor(ones(batch_size, 5))


def sized(framework, batch_size, sequence_length, how):
    k = kit(framework)
    text = k.tensor(ones(batch_size, sequence_length))
    ragged = [k.tensor(ones(sequence_length - row)) for row in range(batch_size)]
    cases = {
        "capped": (k.layer, k.tensor(ones(min(batch_size, 2)))),
        "first row only": (lambda x: k.layer(x[:1, 0]), text),
        "truncated": (k.layer, text[:, :5]),
        "time-major": (k.layer, k.tensor(ones(sequence_length, batch_size))),
        "end to end": (k.layer, k.tensor(ones(batch_size * sequence_length))),
        "ragged": (lambda rows: [k.layer(row) for row in rows], ragged),
        "dict": (lambda batch: k.layer(batch["text"]), {"batch": {"text": text}}),
        "self-fed": (lambda _: k.layer(text)[0, 0], k.tensor(ones())),
    }
    return cases[how]


def sleeps(framework, batch_size, sequence_length):
    return (lambda x: time.sleep(0.001) or x + 1), kit(framework).tensor(ones())


def changes_input(framework, how):
    """Prints the first value that each step sees."""
    k, calls = kit(framework), []

    class Cache:
        def __init__(self):
            self.keys = k.variable(ones(2))

    def model(x):
        if how == "queue":
            return x.pop(0) + 1
        x = x.keys if how == "object" else x
        print("saw", float(x[0, 0]))
        calls.append(None)
        if how == "numpy":
            x *= 2
        elif how != "later" or len(calls) > 1:
            k.double(x)
        return x

    x = k.variable(ones(2))
    return model, ({"numpy": ones(2), "queue": [x] * 9, "object": Cache()}.get(how, x),)


def overflows(framework):
    """By a state of its own, after its first step."""
    k = kit(framework)
    scale = k.variable(ones(1) * 1e38)
    return (lambda x: x * k.double(scale)), k.tensor(ones(1))


def typed(framework, dtype, layers=0):
    """One product in a type of its own, and so many in the case's."""
    k = kit(framework)
    own, usual = k.product_in(dtype), k.product_in("float32")

    def model(x):
        for _ in range(layers):
            x = usual(x)
        return own(x)

    return model, k.tensor(ones(2))


def mixes_on_purpose(framework, precision):
    k = kit(framework)
    narrow, wide = k.product_in({"bf16": "bfloat16"}[precision]), k.product_in("float32")
    return (lambda x: wide(wide(narrow(x)))), k.tensor(ones(2))


def ignores_precision(framework, precision):
    return typed(framework, "float32")
