"""Image models from Keras Applications."""

from __future__ import annotations

import contextlib
import inspect
import sys
from collections.abc import Iterator
from pathlib import Path
from time import monotonic
from typing import Any

import keras
import numpy as np

from benchtui.spec.axes import Config
from benchtui.spec.data import Items
from benchtui.spec.kinds import sides_of
from benchtui.spec.phrases import suggestion
from benchtui.spec.protocol import Downloading
from benchtui.spec.refusal import Refusal, Unsupported
from benchtui.worker.inputs.encoding import Encoder, ImageEncoder, check_images
from benchtui.worker.inputs.feed import feed_of
from benchtui.worker.inputs.media_files import fitted
from benchtui.worker.job import Job
from benchtui.worker.runtimes.replacing import replaced
from benchtui.worker.runtimes.tensorflow import keras_internals
from benchtui.worker.runtimes.tensorflow.model import Inputs, ModelSource, Placement
from benchtui.worker.sources.choices import is_pretrained, keeps_head

_IMAGE_SIZE = 224
# Keras keeps these inside each function, and uses them only for a model with a head.
_OTHER_IMAGE_SIZES = {
    "EfficientNetB1": 240,
    "EfficientNetB2": 260,
    "EfficientNetB3": 300,
    "EfficientNetB4": 380,
    "EfficientNetB5": 456,
    "EfficientNetB6": 528,
    "EfficientNetB7": 600,
    "EfficientNetV2B1": 240,
    "EfficientNetV2B2": 260,
    "EfficientNetV2B3": 300,
    "EfficientNetV2S": 384,
    "EfficientNetV2M": 480,
    "EfficientNetV2L": 480,
    "InceptionResNetV2": 299,
    "InceptionV3": 299,
    "NASNetLarge": 331,
    "Xception": 299,
}
# Each has an axis of its own, so that a case's label cannot disagree with what ran.
_RESERVED_OPTIONS = {
    "weights": "weights",
    "include_top": "head",
    "classifier_activation": "head",
    "input_shape": "image_size",
    "input_tensor": "image_size",
}
_REPORT_EVERY_S = 0.2


class ApplicationSource(ModelSource):
    def __init__(self, job: Job, placement: Placement) -> None:
        super().__init__(job, placement)
        self.feeder = feed_of(job)
        keras.config.set_image_data_format("channels_last")
        self._name = job.source["name"]
        self._construct = _find_application(self._name)
        if job.task:
            raise Unsupported(f"{self._name} reads images, not text.", "Leave task out.")
        if job.config.mode == "generate":
            raise self.cannot_generate()
        job.drop(Config.sequence_length)
        self.resolve_attention(present=False)
        own_size = _OTHER_IMAGE_SIZES.get(self._name, _IMAGE_SIZE)
        if job.config.is_auto(Config.image_size):
            job.resolve(Config.image_size, own_size)
        size = job.config.get(Config.image_size) or own_size
        self._has_head = keeps_head(job)
        self._arguments = {
            "input_shape": (*sides_of(size), 3),
            "include_top": self._has_head,
            "pooling": "avg",
            "classifier_activation": None,
            **self._options(),
        }
        if is_pretrained(job):
            self.weight_files = [self._fetch_weights()]

    def model(self) -> Any:
        with self._plain_errors():
            model = self._construct(weights=None, **self._arguments)
        for file in self.weight_files:
            model.load_weights(file)
        return model

    def inputs(self, model: Any, batch: Any) -> Inputs:
        return self.image_batch(batch, model.output_shape[-1] if self._has_head else None)

    def encoder(self, items: Items) -> Encoder:
        check_images(self.job, items)
        sides = sides_of(self.job.config.image_size)
        scaled = sys.modules[self._construct.__module__].preprocess_input

        def encode(image: Any) -> dict[str, Any]:
            pixels = scaled(np.array(fitted(image, sides), np.float32)[None])
            return {"pixel_values": np.moveaxis(pixels, -1, 1)}

        return ImageEncoder(encode)

    def _options(self) -> dict[str, Any]:
        options = dict(self.job.apply(Config.options))
        accepted = inspect.signature(self._construct).parameters
        for name in options:
            if name in _RESERVED_OPTIONS:
                raise Refusal(
                    f"{name} cannot be an option.", f"Set {_RESERVED_OPTIONS[name]} instead."
                )
            if name not in accepted:
                raise Refusal(
                    f"{self._name} has no option {name}.",
                    f"{suggestion(name, accepted)}Options are arguments of "
                    f"keras.applications.{self._name}().",
                )
        return options

    def _fetch_weights(self) -> Path:
        """Keras downloads inside the constructor, so it is run once to learn what it asks for."""
        tools = keras_internals.FILE_TOOLS.get()
        get_file = keras_internals.GET_FILE.of(tools)
        with replaced(tools, keras_internals.GET_FILE.name, _FileWanted.interrupt):
            try:
                with self._plain_errors():
                    self._construct(weights="imagenet", **self._arguments)
            except _FileWanted as wanted:
                args, kwargs = wanted.args
            else:
                raise Unsupported(
                    f"{self._name} has no published weights.", 'Use weights = "random".'
                )
        with replaced(
            tools, keras_internals.PROGRESS_BAR.name, lambda size: _Progress(self.job, size)
        ):
            try:
                return Path(get_file(*args, **kwargs))
            except Exception as error:  # Keras raises nothing more exact
                raise Refusal(
                    f"The weights of {self._name} could not be downloaded. {error}",
                    'Check the network, or use weights = "random".',
                ) from None

    @contextlib.contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise Unsupported(
                f"Keras cannot build {self._name} like this: {error}",
                "Check image_size and options. Pretrained weights need the model's own.",
            ) from error


class _FileWanted(Exception):
    @classmethod
    def interrupt(cls, *args: Any, **kwargs: Any) -> None:
        raise cls(args, kwargs)


class _Progress:
    """Stands in for Keras's progress bar."""

    def __init__(self, job: Job, target: int | None) -> None:
        self.target = target
        self._job = job
        self._reported_at = 0.0

    def update(self, done: int) -> None:
        if monotonic() - self._reported_at >= _REPORT_EVERY_S or done == self.target:
            self._reported_at = monotonic()
            self._job.on_download(Downloading(self._job.source["name"], done, self.target))


def choose_source(job: Job, placement: Placement) -> ModelSource:
    return ApplicationSource(job, placement)


def _find_application(name: str) -> Any:
    known = dict(inspect.getmembers(keras.applications, inspect.isfunction))
    if name not in known:
        raise Refusal(
            f"Keras Applications has no model {name}.",
            f"{suggestion(name, known)}The names are those in keras.applications.",
        )
    return known[name]
