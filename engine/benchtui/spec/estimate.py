"""Memory as a step on hollow tensors shows it. None of it is a measurement."""

from __future__ import annotations

from dataclasses import astuple, dataclass, field
from typing import Any, Literal

Imagined = Literal["cpu", "cuda"]


@dataclass(kw_only=True)
class Parts:
    """The tensors that are alive at one moment."""

    weights_bytes: int = 0
    gradients_bytes: int = 0
    optimizer_bytes: int = 0
    activations_bytes: int = 0  # with the inputs, and whatever else lives within a step
    cache_bytes: int = 0


def total_of(parts: Parts) -> int:
    total: int = sum(astuple(parts)[: len(Parts.__dataclass_fields__)])
    return total


@dataclass(kw_only=True)
class Weighed:
    """What a worker finds of one case."""

    peak: Parts
    decoding: Parts | None = None  # the peak after the first token
    kept_bytes: int  # the most in weights, gradients and the optimizer: no batch changes it
    growing_bytes: int  # the most in activations and the cache
    allocations: int = 0  # and releases
    is_decoder: bool = False  # with no encoder, so that its context is its prompt and its tokens
    positions: int | None = None  # the longest context that it was made for


@dataclass(kw_only=True)
class Remedy:
    changes: dict[str, Any]  # by axis
    peak_bytes: int


@dataclass(kw_only=True)
class Estimate(Parts):
    """The parts are those at the peak, so they add up to it."""

    peak_bytes: int
    allowance_bytes: int  # on top of that, for the runtime and the allocator
    limit_bytes: int
    limit_of: str  # such as a card's name
    fits: bool
    largest_batch: int | None = None  # 0 if not even one fits
    longest_context: int | None = None
    positions: int | None = None  # the model's own limit on that
    remedies: list[Remedy] = field(default_factory=list)
