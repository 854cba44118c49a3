"""The user's own model."""

from __future__ import annotations

import functools
import gc
import inspect
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from benchtui.spec.refusal import Unsupported
from benchtui.spec.warnings import Warn
from benchtui.worker.checks.arithmetic import MOST, STRAY_SHARE
from benchtui.worker.checks.settings import Setting, Settings
from benchtui.worker.drivers.own_generation import check_generates
from benchtui.worker.inputs.loader import Loader
from benchtui.worker.inputs.waits import Waits
from benchtui.worker.job import Job
from benchtui.worker.runtimes.tensorflow.layers import held_by, modules_in, owner_of, parameters_of
from benchtui.worker.runtimes.tensorflow.model import Inputs, ModelSource, Placement, tensors_in
from benchtui.worker.sources.builder import find_builder
from benchtui.worker.sources.user_model import Splitter, UserModel

_MIXING_REWRITES = ("auto_mixed_precision", "auto_mixed_precision_onednn_bfloat16")


class BuilderSource(ModelSource):
    _built: UserModel

    def __init__(self, job: Job, placement: Placement) -> None:
        super().__init__(job, placement)
        self.builder = find_builder(job)
        self.applies = self.builder.applies
        self.settings = Settings(job, _settings(job, placement.device.kind))
        self.traced: tuple[Any, object] | None = None  # the steps' graph, and its inputs
        # A builder that asks for the precision may mix types on purpose.
        self._sets_precision = "precision" in self.builder.arguments
        self._takes_training = False
        self._parts: list[Any] = []  # the layers, modules and variables that hold the weights

    def model(self) -> Any:
        self._built = self.builder.call(self.job)
        self.own_optimizer, self.own_step = self._built.optimizer, self._built.step
        self.settings.restore()
        model = self._built.model
        if any(base.__module__.startswith("torch.") for base in type(model).__mro__):
            raise Unsupported(
                "The builder returned a PyTorch module, and this case is for TensorFlow.",
                'Set framework = "torch".',
            )
        check_generates(self.job, model)
        self._loss_fn = self._built.loss_fn and functools.partial(_call, self._built.loss_fn)
        self._generates = self.job.config.mode == "generate"
        if self._built.has_stream:
            self._splitter, self.waits = Splitter(self._built, generates=self._generates), Waits()
            self.feeder = Loader(self.job, self._built.inputs, self.waits, self._splitter.names)
        self._takes_training = isinstance(model, keras.Layer) or _names_training(model)
        owner = owner_of(model)
        self._parts = _live_parts() if owner is None else modules_in(owner)
        # Raw variables exist already, and a first call would fail on inputs of another type.
        if not any(isinstance(part, keras.Layer) for part in self._parts):
            self._check_weight_types()
        return model

    def inputs(self, model: Any, batch: Any) -> Inputs:
        if self.feeder:
            call = self._splitter.split(batch)
        else:
            call = self._built.one_batch()
            del self._built  # so that the originals of converted inputs are freed
        parts = call.args, call.kwargs, call.labels
        args, kwargs, labels = tf.nest.map_structure(self._place, parts)
        if self._generates or self.own_step:
            return Inputs(args, kwargs)
        # A functional model takes all its inputs as one argument.
        if isinstance(model, keras.Function) and len(model.inputs) == len(args) > 1:
            args = (list(args),)
        elif isinstance(model, keras.Function) and not args and "inputs" not in kwargs:
            args, kwargs = (kwargs,), {}
        return Inputs(args, kwargs, self._loss_fn, labels)

    def forward_pass(self, model: Any, inputs: Inputs, *, training: bool) -> Callable[[], Any]:
        """In `generate`, the model is a function that generates."""
        is_told = self._takes_training and not self._generates and model is not self.own_step
        kwargs = {**inputs.kwargs, "training": training} if is_told else inputs.kwargs
        call = model
        if not tf.executing_eagerly():
            call = functools.partial(_call, model)
            self.traced = tf.compat.v1.get_default_graph(), (inputs.args, inputs.kwargs)
        return functools.partial(call, *inputs.args, **kwargs)

    def trainable(self, model: Any, tape: Any) -> list[Any]:
        if isinstance(model, keras.Layer):
            return super().trainable(model, tape)
        # The tape also watches the weights of a frozen Keras layer.
        layers = (part for part in self._parts if isinstance(part, keras.Layer))
        frozen = {id(weight.value) for layer in layers for weight in layer.non_trainable_weights}
        return [variable for variable in tape.watched_variables() if id(variable) not in frozen]

    def check_output(self, model: Any, output: object) -> None:
        weights = self.weights()
        device = self.placement.device
        if weights and not any(device.holds(weight) for weight, _ in weights):
            raise Unsupported(
                f"The model's weights are on {weights[0][0].device}, not {device.label}.",
                "Remove its tf.device() scopes, or choose that device.",
            )
        if weights:
            self._check_weight_types()
            return
        types = {tensor.dtype.name for tensor in tensors_in(output) if tensor.dtype.is_floating}
        if types and self.placement.precision.compute not in types and not self._sets_precision:
            raise self._other_precision(types)

    def _check_weight_types(self) -> None:
        """The policy misses raw operations, layers with a dtype, and models loaded from a file."""
        precision = self.placement.precision
        sizes: Counter[tuple[str, str]] = Counter()
        for weight, compute in self.weights():
            sizes[weight.dtype.name, compute] += weight.shape.num_elements()
        total = sizes.total()
        del sizes[precision.weights, precision.compute]
        if self._sets_precision or sizes.total() <= total * STRAY_SHARE:
            return
        found = {compute if compute != precision.compute else kept for kept, compute in sizes}
        if sizes.total() > total * MOST:
            raise self._other_precision(found)
        share, types = sizes.total() / total, ", ".join(sorted(found))
        self.job.warn(
            Warn.PRECISION_PARTIAL,
            share=share,
            what="parameters",
            types=types,
            precision=precision.name,
            advice="Remove the dtype of the layers that hold them.",
        )

    def _other_precision(self, found: set[str]) -> Unsupported:
        return Unsupported(
            f"The model is in {', '.join(sorted(found))}, not {self.placement.precision.name}.",
            "Make it of Keras layers that have no dtype of their own, or take `precision` in the "
            "builder and apply it.",
        )

    def weights(self) -> list[tuple[Any, str]]:
        """Each parameter, with the type that it is computed in."""
        found: dict[int, tuple[Any, str]] = {}
        for part in self._parts:
            for weight in [part] if isinstance(part, tf.Variable) else parameters_of(part):
                if weight.trainable and weight.dtype.is_floating:
                    found[id(weight)] = weight, weight.dtype.name
        roots = [part for part in self._parts if isinstance(part, keras.Layer)]
        # Parents come first, so the layer that owns a weight has the last word.
        for layer in reversed(list(_children_first(roots, set()))):
            for weight in parameters_of(layer):
                if id(weight) in found:
                    found[id(weight)] = weight, layer.compute_dtype
        return list(found.values())

    def _place(self, value: Any) -> Any:
        if not isinstance(value, np.ndarray | tf.Tensor):
            return value
        tensor = tf.convert_to_tensor(value)
        if tensor.dtype.is_floating and not self._sets_precision:
            tensor = tf.cast(tensor, self.placement.precision.weights)
        return tf.identity(tensor)  # a copy, if it was made on another device


def choose_source(job: Job, placement: Placement) -> ModelSource:
    return BuilderSource(job, placement)


def _settings(job: Job, kind: str) -> list[Setting]:
    """The threads are not among them: TensorFlow itself refuses to change those once it runs."""
    config, optimizer, is_tf32 = tf.config, tf.config.optimizer, job.config.precision == "tf32"
    get_tf32 = config.experimental.tensor_float_32_execution_enabled
    set_tf32 = config.experimental.enable_tensor_float_32_execution
    tf32 = Setting("TF32", "precision", get_tf32, set_tf32, is_tf32, has_effect=kind != "cpu")
    if job.config.execution == "eager":
        get_eager, set_eager = config.functions_run_eagerly, config.run_functions_eagerly
        return [tf32, Setting("run_functions_eagerly", "execution", get_eager, set_eager, True)]
    xla = Setting("XLA", "execution", lambda: bool(optimizer.get_jit()), optimizer.set_jit, False)
    return [tf32, xla, *map(_graph_rewrite, _MIXING_REWRITES)]


def _graph_rewrite(name: str) -> Setting:
    optimizer = tf.config.optimizer
    return Setting(
        name,
        "precision",
        read=lambda: bool(optimizer.get_experimental_options().get(name)),
        write=lambda is_on: optimizer.set_experimental_options({name: is_on}),
        wanted=False,
    )


def _call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The user's code may branch on a tensor, as it could under their own tf.function."""
    if tf.executing_eagerly():
        return function(*args, **kwargs)
    return tf.autograph.to_graph(_plain_call)(function, args, kwargs)


def _plain_call(function: Any, args: Any, kwargs: Any) -> Any:
    return function(*args, **kwargs)


def _names_training(function: Any) -> bool:
    try:
        return "training" in inspect.signature(function).parameters
    except ValueError:
        return False


def _children_first(layers: list[Any], seen: set[int]) -> Iterator[Any]:
    for layer in layers:
        if id(layer) not in seen:
            seen.add(id(layer))
            yield from _children_first([child for _, child in held_by(layer, keras.Layer)], seen)
            yield layer


def _live_parts() -> list[Any]:
    """A function cannot list the weights that it closes over, but the process holds no others."""
    return [item for item in gc.get_objects() if issubclass(type(item), keras.Layer | tf.Variable)]
