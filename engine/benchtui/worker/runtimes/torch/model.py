"""A built model with its inputs, and what a source of such models provides."""

from __future__ import annotations

import dataclasses
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.nn.utils.rnn import PackedSequence

from benchtui.spec.data import Items
from benchtui.spec.models import Source
from benchtui.spec.refusal import Refusal
from benchtui.worker.inputs.encoding import Encoder
from benchtui.worker.job import Job
from benchtui.worker.profiling.weights import record_weights
from benchtui.worker.runtimes.losses import loss_terms
from benchtui.worker.runtimes.torch import torch_internals
from benchtui.worker.runtimes.torch.arrays import TENSORS
from benchtui.worker.runtimes.torch.devices import TorchDevice
from benchtui.worker.runtimes.torch.tensor_parts import is_sparse
from benchtui.worker.runtimes.torch.transforms.precision import Precision
from benchtui.worker.runtimes.torch.weights import weights_in
from benchtui.worker.sources.model_source import BaseModelSource


@dataclass(frozen=True)
class Placement:
    device: TorchDevice
    precision: Precision
    is_sharded: bool = False

    @property
    def home(self) -> torch.device:
        """Where a model is built. One that is to be sharded may not fit a card whole."""
        return torch.device("cpu") if self.is_sharded else self.device.torch

    def move(self, inputs: Any, *, cast: bool = True) -> Any:
        """The inputs on the device, with their floating-point tensors in the weights' type."""

        def place(tensor: torch.Tensor) -> torch.Tensor:
            dtype = self.precision.weights if cast and tensor.is_floating_point() else tensor.dtype
            moved = tensor.to(self.device.torch, dtype)
            # The copy must not become part of each step's backward pass.
            return moved.detach().requires_grad_() if moved.requires_grad else moved

        return map_tensors(place, inputs)


@dataclass(frozen=True)
class Inputs:
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    loss_fn: Callable[..., torch.Tensor] | None = None  # of the output, and then the labels
    labels: tuple[Any, ...] = ()
    on_generic_loss: Callable[[], None] | None = None
    refresh: Callable[[], None] = lambda: None  # redoes what was computed ahead from the inputs

    @property
    def parts(self) -> tuple[Any, ...]:
        return self.args, self.kwargs, self.labels

    def with_parts(self, args: Any, kwargs: Any, labels: Any) -> Inputs:
        return dataclasses.replace(self, args=args, kwargs=kwargs, labels=labels)

    def loss(self, output: Any) -> torch.Tensor:
        if self.loss_fn is not None:
            return self.loss_fn(output, *self.labels)
        own = output.get("loss") if isinstance(output, Mapping) else getattr(output, "loss", None)
        if isinstance(own, torch.Tensor):
            return own
        if self.on_generic_loss is not None:
            self.on_generic_loss()
        tensors = list(tensors_in(output))
        if not tensors:
            raise Refusal(
                "The model's output holds no tensor to take a loss from.",
                "Return (model, inputs, loss_fn) from the builder.",
            )
        terms = [tensor for tensor in tensors if tensor.requires_grad] or tensors[:1]
        terms = loss_terms(terms, lambda tensor: tensor.numel() == 1)
        return functools.reduce(torch.add, map(_mean, terms))


def _mean(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.is_nested or is_sparse(tensor):
        tensor = (tensor.coalesce() if tensor.is_sparse else tensor).values()
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor.resolve_conj())
    return tensor.mean(dtype=torch.float32)


class ModelSource(BaseModelSource[Placement], ABC):
    """The constructor imports, downloads and resolves axes. The methods are on the clock."""

    @classmethod
    def preload(cls, source: Source) -> None:
        """Import, in the template, what this model's code needs."""

    @abstractmethod
    def model(self) -> Any:
        """A module or other callable, on the device and in the precision."""

    @abstractmethod
    def inputs(self, model: Any, batch: Any) -> Inputs:
        """On the device, with labels when the mode is `train`. `batch` is the feeder's, or None."""

    def encoder(self, items: Items) -> Encoder:
        raise NotImplementedError

    def generator(self, model: Any) -> Callable[..., Any]:
        """For `generate`."""
        generate: Callable[..., Any] = model.generate
        return generate


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, Mapping):
        yield from tensors_in(list(value.values()))
    elif isinstance(value, tuple | list):
        for item in value:
            yield from tensors_in(item)
    elif dataclasses.is_dataclass(value):
        yield from tensors_in([getattr(value, part.name) for part in dataclasses.fields(value)])


def map_tensors(change: Callable[[torch.Tensor], Any], value: Any) -> Any:
    """The same structure, with each tensor in it changed."""
    if isinstance(value, torch.Tensor):
        return change(value)
    if type(value) in (tuple, list):
        return type(value)(map_tensors(change, item) for item in value)
    if type(value) is dict:
        return {key: map_tensors(change, item) for key, item in value.items()}
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, PackedSequence):  # its batch sizes must stay on the host
        data, *orders = map_tensors(change, (value.data, *value[2:]))
        return PackedSequence(data, value.batch_sizes, *orders)
    # Only torch knows how to rebuild the containers that libraries have registered with it.
    return torch_internals.TREE_MAP_ONLY.get()(torch.Tensor, change, value)


def shapes_of(inputs: Inputs) -> Hashable:
    return tuple((TENSORS.shape(one), one.dtype) for one in tensors_in(inputs.parts))


def module_of(model: Any) -> torch.nn.Module | None:
    """The module itself, or the owner of a bound method such as `net.encode`."""
    owner = getattr(model, "__self__", model)
    return owner if isinstance(owner, torch.nn.Module) else None


def record_size(job: Job, model: Any) -> None:
    if (module := module_of(model)) is not None:
        record_weights(job.findings, weights_in(module))
