"""What the `probe` fixture runs. Each function drives the real backend and returns plain data."""

import contextlib
import gc
import os
import re
from types import SimpleNamespace
from unittest import mock

import numpy as np

from benchtui.spec.protocol import Findings
from benchtui.spec.refusal import Refusal
from benchtui.worker.job import Job
from benchtui.worker.runtimes.tensorflow import devices
from benchtui.worker.runtimes.tensorflow.backend import BACKEND
from benchtui.worker.runtimes.tensorflow.families.family import Family
from benchtui.worker.runtimes.tensorflow.model import Inputs, ModelSource, tensors_in

# isort: split
import keras
import tensorflow as tf


def _new_outcome():
    """`outputs` are those of the last step."""
    return SimpleNamespace(findings=Findings(), outputs=[], downloads=[], refusal=None)


def run(order, given=None):
    """Take a case through a worker's life. `given` replaces its random ids or images."""
    outcome = _new_outcome()
    try:
        with _inputs_replaced(given):
            workload = _build(order, outcome)
        workload.check_first_output(workload.step())
        workload.begin_timing()
        output = workload.step()
        workload.finish()
    except Refusal as refusal:
        outcome.refusal = f"{refusal.status}: {refusal.reason} {refusal.hint}"
    else:
        outcome.outputs = _arrays(output)
    return outcome


def each(name, orders, **keys):
    """Several calls in one process, which spares each the start of TensorFlow."""
    return [globals()[name](order, **keys) for order in orders]


def prepare(order):
    findings = Findings()
    BACKEND.prepare(Job(order, findings, print))
    return findings


def prepare_from_cache(order, cache):
    with mock.patch.multiple(
        "huggingface_hub.constants", HF_HUB_CACHE=str(cache), HF_HUB_OFFLINE=True
    ):
        return prepare(order)


def count_parameters(order):
    """Random initialisation is most of a large model's build, and is left out."""
    outcome = _new_outcome()

    def unfilled(variable, _):
        variable._initialize(tf.raw_ops.Empty(shape=variable._shape, dtype=variable._dtype))

    with mock.patch.object(
        keras.src.backend.tensorflow.Variable, "_initialize_with_initializer", unfilled
    ):
        _build(order, outcome).finish()
    return outcome.findings


def train_once(order):
    """How far one step moves each weight, and the optimizer's loss scale after it."""
    workload = _build(order, _new_outcome())
    weights = workload.model.trainable_weights
    before = [weight.numpy() for weight in weights]
    workload.step()
    moves = [weight.numpy() - old for weight, old in zip(weights, before, strict=True)]
    scale = getattr(workload.optimizer, "dynamic_scale", None)
    return moves, None if scale is None else float(scale.numpy())


def variables_left_after_loads(order):
    """How many variables are alive after each of two loads has been let go."""
    workload = _build(order, _new_outcome())
    counts = []
    for _ in range(2):
        workload.step()
        workload.reset()
        counts.append(sum(issubclass(type(item), tf.Variable) for item in gc.get_objects()))
    return counts


def product_types(order):
    """The types of the matrix products and convolutions in a graph's step."""
    step = _build(order, _new_outcome())._step
    operations = step.func.get_concrete_function(*step.args).graph.get_operations()
    products = (op for op in operations if re.search("MatMul|Einsum|Conv", op.type))
    return {op.outputs[0].dtype.name for op in products}


def run_with_xla_flags(order, flags):
    """Only the backend sees them, as TensorFlow has started."""
    os.environ["TF_XLA_FLAGS"] = flags
    return run(order)


def run_under_strategy(order):
    """The TPU's way of building and tracing, with a CPU strategy in place of TPUStrategy."""

    def claim(device):
        device.name = "CPU:0"
        device._strategy = tf.distribute.OneDeviceStrategy("CPU:0")

    with mock.patch.multiple(devices.Tpu, names=lambda *_: ["TPU"], claim=claim):
        return run(order)


def run_with_published_weights(order, folder):
    """Keras's download, from a file that stands in for its server. Also the weights' own output."""
    from keras.src.utils import file_utils

    size = order.config.image_size
    images = np.random.default_rng(0).normal(size=(1, size, size, 3)).astype("float32")
    construct = getattr(keras.applications, order.model.source["name"])
    path = folder / "published.weights.h5"

    def get_file(*_, **__):
        file_utils.Progbar(100).update(100)
        return str(path)

    published = construct(
        weights=None,
        input_shape=images.shape[1:],
        classifier_activation=None,
        **order.config.options,
    )
    published.weights[-1].assign(tf.range(1000.0))
    published.save_weights(path)
    with mock.patch.object(file_utils, "get_file", get_file):
        return run(order, given=images), published(images).numpy()


def own_image_size(name):
    return getattr(keras.applications, name)(weights=None).input_shape[1]


def _build(order, outcome):
    job = Job(order, outcome.findings, outcome.downloads.append)
    job.check_support()
    workload = BACKEND.prepare(job)()
    job.check_all_applied()
    return workload


def _inputs_replaced(given):
    if given is None:
        return contextlib.nullcontext()
    tokens, image_batch = Family.tokens, ModelSource.image_batch

    def in_place_of(drawn):
        assert drawn.shape == given.shape
        return tf.constant(given, drawn.dtype)

    if given.ndim == 2:
        return mock.patch.object(Family, "tokens", lambda *args: in_place_of(tokens(*args)))
    return mock.patch.object(
        ModelSource, "image_batch", lambda *args: Inputs((in_place_of(image_batch(*args).args[0]),))
    )


def _arrays(output):
    return [
        tensor.numpy().astype("float32") if tensor.dtype.is_floating else tensor.numpy()
        for tensor in tensors_in(output)
    ]
