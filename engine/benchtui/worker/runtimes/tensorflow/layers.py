"""Finds a model's layers and variables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import keras
import tensorflow as tf

from benchtui.worker.job import Job
from benchtui.worker.profiling.weights import record_weights
from benchtui.worker.runtimes.tensorflow.weights import weights_of


def owner_of(model: Any) -> Any:
    """The layer or tf.Module itself, or the owner of a bound method. None for a function."""
    owner = getattr(model, "__self__", model)
    return owner if isinstance(owner, keras.Layer | tf.Module) else None


def parameters_of(owner: Any) -> list[Any]:
    """The tf.Variables that are learnable, frozen ones included."""
    # Freezing a layer changes only Keras's flag, so TensorFlow's still tells what is a statistic.
    variables = (v.value if isinstance(v, keras.Variable) else v for v in variables_of(owner))
    return list({id(v): v for v in variables if v.trainable}.values())


def modules_in(owner: Any) -> list[Any]:
    """The owner, with the Keras layers that a tf.Module holds but leaves out of `variables`."""
    if isinstance(owner, keras.Layer):
        return [owner]
    holders = owner, *owner.submodules
    layers = {id(layer): layer for one in holders for _, layer in held_by(one, keras.Layer)}
    return [owner, *layers.values()]


def layers_in(owner: Any) -> list[Any]:
    """The owner, and the Keras layers at any depth within it."""
    layers = modules_in(owner)
    seen = set(map(id, layers))
    for layer in layers:
        for _, child in held_by(layer, keras.Layer):
            if id(child) not in seen:
                seen.add(id(child))
                layers.append(child)
    return layers


def held_by(owner: Any, kind: Any) -> Iterator[tuple[str, Any]]:
    """Each attribute of that kind with its path, also from within lists, tuples and dicts."""

    def search(path: str, value: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(value, kind):
            yield path, value
        elif isinstance(value, Mapping | list | tuple):
            for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
                yield from search(f"{path}.{key}", item)

    for name, value in list(vars(owner).items()):
        if not name.startswith("_self_"):  # a tf.Module's checkpoint lists them all again
            yield from search(name, value)


def record_size(job: Job, model: Any) -> None:
    if (owner := owner_of(model)) is not None:
        record_weights(job.findings, weights_of(variables_of(owner), layers_in(owner)))


def variables_of(owner: Any) -> Iterator[Any]:
    for module in modules_in(owner):
        yield from module.variables
