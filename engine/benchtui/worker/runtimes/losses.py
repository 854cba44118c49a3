"""What training minimises where a model has no `loss`, and its builder gave no `loss_fn`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def loss_terms(outputs: list[T], is_scalar: Callable[[T], bool]) -> list[T]:
    """The outputs whose means are summed. One that is left out would get no backward pass.

    A model that leads with a scalar has computed its own losses, and its arrays are for show.
    """
    return list(filter(is_scalar, outputs)) if is_scalar(outputs[0]) else outputs
