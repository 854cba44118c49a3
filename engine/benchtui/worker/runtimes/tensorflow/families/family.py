"""What every family does with a config: options, the head, shapes and weights."""

from __future__ import annotations

import functools
from abc import abstractmethod
from typing import Any, ClassVar

import keras
import tensorflow as tf

from benchtui.spec.axes import Config
from benchtui.spec.phrases import suggestion
from benchtui.spec.refusal import Refusal, Unsupported
from benchtui.spec.warnings import Warn
from benchtui.worker.inputs import shapes
from benchtui.worker.inputs.feed import feed_of
from benchtui.worker.job import Job
from benchtui.worker.runtimes.loader import require
from benchtui.worker.runtimes.tensorflow import keras_internals
from benchtui.worker.runtimes.tensorflow.generation import resolve_cache
from benchtui.worker.runtimes.tensorflow.model import ModelSource, Placement, random_ids
from benchtui.worker.sources import hub
from benchtui.worker.sources.choices import is_pretrained, keeps_head

_TANH_GELU = functools.partial(keras.activations.gelu, approximate=True)
_ACTIVATIONS = {
    "gelu": keras.activations.gelu,
    "gelu_new": _TANH_GELU,
    "gelu_pytorch_tanh": _TANH_GELU,
    "relu": keras.activations.relu,
    "silu": keras.activations.silu,
    "swish": keras.activations.silu,
}


class Family(ModelSource):
    """A config key is either followed or refused, so that one name means one architecture."""

    # The keys that are followed, with transformers' defaults.
    DEFAULTS: ClassVar[dict[str, Any]] = {}
    # Keys that change the architecture, with the only value that the Keras layers have.
    FIXED: ClassVar[dict[str, Any]] = {}
    # Other names that transformers accepts for a key.
    ALIASES: ClassVar[dict[str, str]] = {}
    # By the end of a transformers class name. The first is for a config that names none.
    HEADS: ClassVar[dict[str, str]] = {}
    HAS_ATTENTION = True
    HAS_TASKS = False
    GENERATES = False

    def __init__(self, job: Job, placement: Placement, config: dict[str, Any]) -> None:
        super().__init__(job, placement)
        self.feeder = feed_of(job)
        self.mode = job.config.mode
        self.config = self._apply_options(config)
        for key, value in self.FIXED.items():
            self.expect(key, value)
        self.head = self._choose_head()
        self.resolve_attention(present=self.HAS_ATTENTION)
        self.resolve()
        if is_pretrained(job):
            self._fetch_weights()

    @abstractmethod
    def resolve(self) -> None:
        """Drop the axes that mean nothing here, and refuse what cannot be built."""

    @abstractmethod
    def build(self) -> Any:
        """The model, with random weights."""

    @abstractmethod
    def load(self, model: Any, checkpoint: Any) -> None:
        """Copy in the pretrained weights, from a `Checkpoint`."""

    def model(self) -> Any:
        model = self.build()
        if self.placement.precision.is_mixed:
            # Keras would compute the logits, often the largest product, in fp32.
            for layer in keras_internals.ALL_LAYERS.of(model)():
                if isinstance(layer, keras.layers.ReversibleEmbedding):
                    layer.reverse_dtype = self.placement.precision.compute
        if self.weight_files:
            from benchtui.worker.runtimes.tensorflow.sources.checkpoint import open_checkpoint

            with open_checkpoint(self.weight_files) as checkpoint:
                self.load(model, checkpoint)
                checkpoint.report_missing(self.job, model)
        return model

    def expect(self, key: str, value: Any) -> None:
        """Refuse any other value for a key that the Keras layers cannot follow."""
        found = self.config.get(key)
        if found is not None and found != value:
            raise Unsupported(
                f"On TensorFlow, {self.job.config.model} cannot have {key} = {found}.",
                f'Use framework = "torch", or the option {key} = {value}.',
            )

    def expect_whole_heads(self, width: str, heads: str) -> None:
        if self.config[width] % self.config[heads]:
            raise Refusal(
                f"{width} ({self.config[width]}) is not a multiple of "
                f"{heads} ({self.config[heads]}).",
                "Change one of them in options.",
            )

    def activation(self, name: str) -> Any:
        if name not in _ACTIVATIONS:
            raise Unsupported(
                f"There is no TensorFlow recipe for the activation {name}.",
                f'Use framework = "torch", or one of {", ".join(_ACTIVATIONS)}.',
            )
        return _ACTIVATIONS[name]

    def differs(self, how: str) -> None:
        earlier = self.job.findings.warnings.get(Warn.ARCHITECTURE_DIFFERS.code)
        differences = f"{earlier.message} {how}" if earlier else how
        self.job.warn(Warn.ARCHITECTURE_DIFFERS, differences=differences)

    def note_dropout(self, **rates_used: float) -> None:
        """Keras's layers have fewer dropout rates than a config does."""
        for key, used in rates_used.items():
            if self.mode == "train" and self.config[key] != used:
                self.differs(f"{key} is {used} here, and {self.config[key]} in PyTorch.")

    def label_count(self) -> int:
        if self.job.task:
            return self.job.task.labels
        return int(self.config.get("num_labels") or len(self.config.get("id2label") or ()) or 2)

    def resolve_text(self, positions: int | None, *, has_encoder: bool = False) -> None:
        job = self.job
        job.drop(Config.image_size)
        if self.mode == "load":
            return
        length = job.config.sequence_length
        if self.mode == "generate":
            resolve_cache(job, 1 if has_encoder else length)
        job.findings.tokens_per_step = self.sequence_count() * length
        needed = shapes.needed_positions(job, length, has_encoder=has_encoder)
        shapes.check_positions(job, needed, positions)

    def resolve_image(self, own_size: int | str) -> None:
        keras.config.set_image_data_format("channels_last")
        self.job.drop(Config.sequence_length)
        if self.job.config.is_auto(Config.image_size):
            self.job.resolve(Config.image_size, own_size)

    def sequence_count(self) -> int:
        return self.job.apply(Config.batch_size) * shapes.sequences_per_sample(self.job)

    def tokens(self, batch: Any, name: str = "input_ids") -> Any:
        """The data's, or else random ones."""
        if batch is not None and name in batch:
            return tf.identity(tf.constant(batch[name], tf.int32))
        length = self.job.apply(Config.sequence_length)
        shape = (self.sequence_count(), length) if batch is None else batch["input_ids"].shape
        return random_ids(shape, self.config["vocab_size"])

    def mask(self, batch: Any, ids: Any) -> Any:
        return tf.ones_like(ids) if batch is None else self.tokens(batch, "attention_mask")

    def labels(self, ids: Any) -> Any:
        return random_ids(ids.shape, self.config["vocab_size"])

    def _apply_options(self, config: dict[str, Any]) -> dict[str, Any]:
        options = dict(self.job.apply(Config.options))
        if is_pretrained(self.job):
            options.pop("revision", None)  # `hub` follows it
        known = [*self.DEFAULTS, *self.FIXED, *self.ALIASES]
        for name in options:
            if name not in known:
                raise Refusal(
                    f"On TensorFlow, {self.job.config.model} has no option {name}.",
                    f"{suggestion(name, known)}Its options are {', '.join(sorted(known))}.",
                )
        renamed = {self.ALIASES.get(name, name): value for name, value in options.items()}
        return {**self.DEFAULTS, **config, **renamed}

    def _choose_head(self) -> str:
        job = self.job
        if self.mode == "generate" and (not self.GENERATES or not keeps_head(job)):
            raise self.cannot_generate()
        if job.task:
            if not self.HAS_TASKS:
                raise Unsupported(
                    f"On TensorFlow, {job.config.model} has no {job.config.task} head.",
                    "Tasks are for text encoders, such as bert-base.",
                )
            job.apply(Config.task)
        if not keeps_head(job):
            return "none"
        if job.task:
            return job.task.head
        named = self.config.get("architectures")
        if not named or self.mode == "generate":
            return next(iter(self.HEADS.values()))
        for ending, head in self.HEADS.items():
            if named[0].endswith(ending):
                return head
        if named[0].endswith("Model") and "Head" not in named[0] and "Encoder" not in named[0]:
            return "none"
        raise Unsupported(
            f"There is no TensorFlow recipe for {named[0]}.",
            'Use head = "none" for its backbone, or framework = "torch".',
        )

    def _fetch_weights(self) -> None:
        require("safetensors")
        self.weight_files = hub.fetch_weights(self.job)
        if self.weight_files[0].suffix != ".safetensors":
            raise Unsupported(
                f"{self.job.config.model} has only {self.weight_files[0].name}, which "
                "TensorFlow cannot read.",
                'Save it as safetensors and use hf:./folder, or use weights = "random".',
            )
