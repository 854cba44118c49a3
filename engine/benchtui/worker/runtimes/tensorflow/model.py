"""A built model with its inputs, and what a source of such models provides."""

from __future__ import annotations

import dataclasses
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import tensorflow as tf

from benchtui.spec.axes import Config
from benchtui.spec.data import Items
from benchtui.spec.kinds import sides_of
from benchtui.spec.refusal import Refusal, Unsupported
from benchtui.worker.inputs.encoding import Encoder
from benchtui.worker.runtimes.losses import loss_terms
from benchtui.worker.runtimes.tensorflow.devices import TensorFlowDevice
from benchtui.worker.runtimes.tensorflow.transforms.precision import Precision
from benchtui.worker.sources.model_source import BaseModelSource

_TENSORS = (tf.Tensor, tf.RaggedTensor, tf.SparseTensor)


@dataclass(frozen=True)
class Placement:
    device: TensorFlowDevice
    precision: Precision


@dataclass(frozen=True)
class Inputs:
    """One batch. `loss_fn` is called with the model's output, and then each of `labels`."""

    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    loss_fn: Callable[..., Any] | None = None
    labels: tuple[Any, ...] = ()

    def tensors(self) -> list[Any]:
        return [leaf for leaf in tf.nest.flatten(self._parts()) if isinstance(leaf, _TENSORS)]

    def with_tensors(self, tensors: tuple[Any, ...]) -> Inputs:
        """The same batch around other tensors, such as a graph's placeholders."""
        replacements = iter(tensors)
        leaves = tf.nest.flatten(self._parts())
        leaves = [next(replacements) if isinstance(leaf, _TENSORS) else leaf for leaf in leaves]
        args, kwargs, labels = tf.nest.pack_sequence_as(self._parts(), leaves)
        return Inputs(args, kwargs, self.loss_fn, labels)

    def loss(self, output: Any) -> Any:
        if self.loss_fn is not None:
            return self.loss_fn(output, *self.labels)
        own = output.get("loss") if isinstance(output, Mapping) else getattr(output, "loss", None)
        if tf.is_tensor(own):
            return own
        tensors = list(tensors_in(output))
        if not tensors:
            raise Refusal(
                "The model's output holds no tensor to take a loss from.",
                "Return (model, inputs, loss_fn) from the builder.",
            )
        terms = [t for t in tensors if t.dtype.is_floating or t.dtype.is_complex] or tensors[:1]
        terms = loss_terms(terms, lambda tensor: tensor.shape.num_elements() == 1)
        return functools.reduce(tf.add, map(_mean, terms))

    def _parts(self) -> tuple[Any, ...]:
        return self.args, self.kwargs, self.labels


def _mean(tensor: Any) -> Any:
    if tensor.dtype.is_complex:
        tensor = tf.stack([tf.math.real(tensor), tf.math.imag(tensor)])
    return tf.reduce_mean(tf.cast(tensor, tf.float32))


class Decoder(ABC):
    """A language model in the terms of greedy decoding. Logits are for the last position only."""

    @abstractmethod
    def read(self, prompt: Any) -> tuple[Any, Any]:
        """The ids that the decoder starts from, and what else it sees: the encoder's output."""

    @abstractmethod
    def logits(self, ids: Any, context: Any) -> Any:
        """From the whole text, with no cache."""

    @abstractmethod
    def fill_cache(self, ids: Any, context: Any, length: int) -> tuple[Any, Any, Any]:
        """The logits, a cache of `length` positions, and the context for `extend`."""

    @abstractmethod
    def extend(self, token: Any, position: Any, cache: Any, context: Any) -> tuple[Any, Any]:
        """The logits after one more token, and the cache with that token in it."""


class ModelSource(BaseModelSource[Placement], ABC):
    """The constructor imports, downloads and resolves axes. The methods are on the clock."""

    can_take_other_inputs = True  # False where part of its input was computed ahead

    @abstractmethod
    def model(self) -> Any:
        """A Keras layer or other callable, on the device and in the precision."""

    @abstractmethod
    def inputs(self, model: Any, batch: Any) -> Inputs:
        """On the device, with a loss if the model has a head. `batch` is the feeder's, or None."""

    def encoder(self, items: Items) -> Encoder:
        """Only for a model that torch does not have. The rest get their data from there."""
        raise NotImplementedError

    def forward_pass(self, model: Any, inputs: Inputs, *, training: bool) -> Callable[[], Any]:
        return functools.partial(model, *inputs.args, **inputs.kwargs, training=training)

    def trainable(self, model: Any, tape: Any) -> list[Any]:
        """The variables to differentiate, after a forward pass under this tape."""
        return list(model.trainable_variables)

    def check_output(self, model: Any, output: object) -> None:
        """Refuse a model that did not run as the case asked."""

    def decoder(self, model: Any) -> Decoder:
        raise self.cannot_generate()

    def cannot_generate(self) -> Unsupported:
        return Unsupported(
            f"{self.job.config.model} is not a decoder, so it cannot generate.",
            "Use inference, or a model such as gpt2 or t5-small.",
        )

    def resolve_attention(self, *, present: bool) -> None:
        if not present:
            self.job.drop(Config.attention)
        else:
            self.job.apply(Config.attention)  # which refuses what Keras lacks
            self.job.resolve(Config.attention, "eager")

    def image_batch(self, batch: Any, classes: int | None, channels: int = 3) -> Inputs:
        size, count = self.job.apply(Config.image_size), self.job.apply(Config.batch_size)
        if batch is None:
            images = tf.random.normal((count, *sides_of(size), channels))
        else:
            images = tf.transpose(batch["pixel_values"], (0, 2, 3, 1))
        images = tf.cast(images, self.placement.precision.weights)
        if classes is None:
            return Inputs((images,))
        return classified((images,), random_ids((count,), classes))


def classified(args: tuple[Any, ...], labels: Any) -> Inputs:
    """A batch for a model that returns the logits of these labels."""
    return Inputs(args, {}, cross_entropy, (labels,))


def cross_entropy(logits: Any, labels: Any) -> Any:
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, tf.cast(logits, tf.float32))
    return tf.reduce_mean(losses)


def random_ids(shape: tuple[int, ...], limit: int) -> Any:
    return tf.random.uniform(shape, maxval=limit, dtype=tf.int32)


def tensors_in(value: Any) -> Iterator[Any]:
    """In the model's own order, where tf.nest would sort a dict by key."""
    if isinstance(value, tf.Tensor):
        yield value
    elif isinstance(value, tf.IndexedSlices | tf.RaggedTensor | tf.SparseTensor):
        yield from tensors_in(value.values)
    elif isinstance(value, Mapping):
        yield from tensors_in(list(value.values()))
    elif isinstance(value, tuple | list):
        for item in value:
            yield from tensors_in(item)
    elif dataclasses.is_dataclass(value):
        yield from tensors_in([getattr(value, part.name) for part in dataclasses.fields(value)])
