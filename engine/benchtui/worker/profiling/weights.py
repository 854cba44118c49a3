"""The tensors that a model keeps from step to step, and how much they add up to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from benchtui.spec.protocol import Findings
from benchtui.spec.records import Memory


class Extent(NamedTuple):
    """A part of one allocation, which other tensors may be views of too."""

    allocation: int  # a key
    allocation_bytes: int
    size_bytes: int


class Weight(NamedTuple):
    """A parameter or a buffer."""

    key: int
    values: int | None  # real numbers that were learned. None for a buffer
    extents: list[Extent]

    @classmethod
    def whole(cls, key: int, values: int | None, size_bytes: int) -> Weight:
        """One that has an allocation to itself."""
        return cls(key, values, [Extent(key, size_bytes, size_bytes)])


def weigh(weights: Iterable[Weight]) -> Memory:
    """Memory that several of them share counts once, and as a parameter's if it is one's."""
    parameters: Counter[tuple[int, int]] = Counter()
    buffers: Counter[tuple[int, int]] = Counter()
    for weight in weights:
        used = buffers if weight.values is None else parameters
        for allocation, allocation_bytes, size_bytes in weight.extents:
            used[allocation, allocation_bytes] += size_bytes

    def total(used: Counter[tuple[int, int]]) -> int:
        return sum(min(size_bytes, most) for (_, most), size_bytes in used.items())

    weights_bytes = total(parameters)
    return Memory(
        weights_bytes=weights_bytes or None,
        buffers_bytes=total(parameters + buffers) - weights_bytes or None,
    )


def record_weights(findings: Findings, weights: Iterable[Weight]) -> None:
    """A model that lists no parameters may keep them elsewhere, so their count is unknown."""
    distinct = {weight.key: weight for weight in weights}.values()
    findings.parameters = sum(weight.values or 0 for weight in distinct) or None
    findings.memory.raise_to(weigh(distinct))
