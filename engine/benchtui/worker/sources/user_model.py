"""What a builder returned, and how its inputs become the arguments of its model and its loss."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from benchtui.worker.inputs.loader import is_stream, walks_its_input

_KERAS_OWN = ("training", "mask")


@dataclass(frozen=True)
class Call:
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    labels: tuple[Any, ...] = ()  # for the loss, after the output


@dataclass(frozen=True)
class UserModel:
    model: Any
    inputs: Any
    loss_fn: Callable[..., Any] | None

    @property
    def has_stream(self) -> bool:
        return is_stream(self.inputs) and not walks_its_input(_own_function(self.model))

    def one_batch(self) -> Call:
        inputs = self.inputs
        if isinstance(inputs, Mapping):
            return Call((), dict(inputs))
        return Call(inputs if _is_several(inputs, tuple) else (inputs,))


class Splitter:
    """A loader's batch also holds labels: whatever the model has no parameter for."""

    def __init__(self, built: UserModel, *, generates: bool) -> None:
        function = built.model.generate if generates else _own_function(built.model)
        self._most, self._names = _room_of(function)
        self._most_labels = _room_of(built.loss_fn and _own_function(built.loss_fn))[0]
        self._most = 1 if generates else self._most

    def split(self, batch: Any) -> Call:
        if isinstance(batch, Mapping):
            taken = [name for name in batch if self._names is None or name in self._names]
            if not taken:  # so the model takes the dict itself
                return Call((batch,))
            labels = [value for name, value in batch.items() if name not in taken]
            return Call((), {name: batch[name] for name in taken}, self._for_loss(labels))
        parts = tuple(batch) if _is_several(batch, tuple | list) else (batch,)
        return Call(parts[: self._most], {}, self._for_loss(parts[self._most or len(parts) :]))

    def _for_loss(self, labels: Any) -> tuple[Any, ...]:
        return tuple(labels[: self._most_labels and max(0, self._most_labels - 1)])


def _is_several(value: object, kinds: Any) -> bool:
    """torch's PackedSequence is one argument, though it is a tuple."""
    return isinstance(value, kinds) and not hasattr(value, "batch_sizes")


def _own_function(model: Any) -> Any:
    if inspect.isroutine(model):
        return model
    return getattr(model, "forward", None) or getattr(model, "call", None) or model


def _room_of(function: Any) -> tuple[int | None, set[str] | None]:
    """How many arguments it takes by position, and which by name. None for any."""
    if function is None:
        return 0, set()
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return None, None
    kinds = {parameter.kind for parameter in parameters}
    is_keras = getattr(function, "__name__", "") == "call"
    positional = [
        one
        for one in parameters
        if one.kind <= one.POSITIONAL_OR_KEYWORD and not (is_keras and one.name in _KERAS_OWN)
    ]
    takes_any_name = inspect.Parameter.VAR_KEYWORD in kinds and not is_keras
    return (
        None if inspect.Parameter.VAR_POSITIONAL in kinds else len(positional),
        None if takes_any_name else {parameter.name for parameter in parameters},
    )
