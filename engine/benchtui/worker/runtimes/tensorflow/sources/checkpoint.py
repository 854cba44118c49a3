"""Reads weights that PyTorch wrote, in the safetensors format, into Keras variables."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import safetensors

from benchtui.spec.refusal import Refusal
from benchtui.spec.warnings import Warn
from benchtui.worker.job import Job

Convert = Callable[[Any, list[int]], Any]  # from a stored array and the variable's shape

# A backbone saved with its head has one of these before each name.
_BACKBONE_PREFIX = re.compile(r"^((bert|distilbert|roberta|vit|model|transformer)\.)+")


class Checkpoint:
    """`port_weight` is what keras-hub's converters ask of a loader."""

    def __init__(self, files: Sequence[Any]) -> None:
        self._stored = {_plain_name(name): (file, name) for file in files for name in file.keys()}  # noqa: SIM118
        self._loaded: set[int] = set()

    def port_weight(
        self, keras_variable: Any, hf_weight_key: str, hook_fn: Convert | None = None
    ) -> None:
        """A variable keeps the first value that it gets. An absent name leaves it random."""
        stored = self._stored.get(_plain_name(hf_weight_key))
        if stored is None or id(keras_variable) in self._loaded:
            return
        file, name = stored
        array, shape = file.get_tensor(name), list(keras_variable.shape)
        try:
            keras_variable.assign(hook_fn(array, shape) if hook_fn else array)
        except ValueError:
            raise Refusal(
                f"The checkpoint's {name} has the shape {array.shape}, which does not fit the "
                f"model's {tuple(shape)}.",
                'Leave out the options or task that changed it, or use weights = "random".',
            ) from None
        self._loaded.add(id(keras_variable))

    def dense(self, layer: Any, name: str) -> None:
        self.port_weight(
            layer.kernel, f"{name}.weight", lambda array, shape: array.T.reshape(shape)
        )
        if layer.bias is not None:
            self.port_weight(layer.bias, f"{name}.bias", lambda array, shape: array.reshape(shape))

    def convolution(self, layer: Any, name: str) -> None:
        self.port_weight(layer.kernel, f"{name}.weight", lambda a, _: a.transpose(2, 3, 1, 0))

    def norm(self, layer: Any, name: str) -> None:
        self.port_weight(layer.gamma, f"{name}.weight")
        self.port_weight(layer.beta, f"{name}.bias")
        if hasattr(layer, "moving_mean"):
            self.port_weight(layer.moving_mean, f"{name}.running_mean")
            self.port_weight(layer.moving_variance, f"{name}.running_var")

    def report_missing(self, job: Job, model: Any) -> None:
        weights = model.trainable_weights
        missing = [weight for weight in weights if id(weight) not in self._loaded]
        if len(missing) == len(weights):
            raise Refusal(
                f"None of {job.config.model}'s weights are in the checkpoint.",
                "Check that the config and the weights belong together.",
            )
        if missing:
            counts = {"missing": _count(missing), "total": _count(weights)}
            job.warn(Warn.WEIGHTS_MISSING, **counts, example=missing[0].path)


@contextlib.contextmanager
def open_checkpoint(paths: Sequence[Path]) -> Iterator[Checkpoint]:
    with contextlib.ExitStack() as stack:
        try:
            files = [stack.enter_context(safetensors.safe_open(path, "np")) for path in paths]
        except safetensors.SafetensorError as error:
            raise Refusal(
                f"The weights in {paths[0].parent} cannot be read: {error}.",
                "Download or save them again.",
            ) from None
        yield Checkpoint(files)


def _plain_name(name: str) -> str:
    name = _BACKBONE_PREFIX.sub("", name)
    return name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")


def _count(weights: list[Any]) -> int:
    return sum(weight.shape.num_elements() for weight in weights)
