"""The life of each tensor in a step: what wrote it, its size, and when it was freed."""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from typing import Any

from benchtui.worker.profiling.operations import Op


@dataclass(slots=True, eq=False)
class Block:
    """One allocation."""

    size_bytes: int
    maker: Op | None  # None if it is older than the step
    is_activation: bool
    holders: int = 0


@dataclass(slots=True, eq=False)
class Value:
    block: Block
    writer: Op | None  # None for what is neither data nor a weight, such as a running mean
    watch: weakref.ref[Any]


class TensorLifetimes:
    """Follows holders, the objects whose death frees memory, without keeping them alive."""

    def __init__(self) -> None:
        self._values: dict[int, Value] = {}
        self._changes: list[tuple[Block, bool]] = []  # whether each was allocated, or freed

    def find(self, holder: Any) -> Value | None:
        return self._values.get(id(holder))

    def allocate(self, holder: Any, size_bytes: int, maker: Op) -> Value:
        maker.allocated_bytes += size_bytes
        return self._open(holder, Block(size_bytes, maker, is_activation=True), maker)

    def inherit(
        self, holder: Any, size_bytes: int, writer: Op | None, *, is_activation: bool = False
    ) -> Value:
        """Take in something that existed before the step."""
        return self._open(holder, Block(size_bytes, None, is_activation), writer)

    def share(self, holder: Any, block: Block, writer: Op | None) -> Value:
        key = id(holder)
        block.holders += 1
        self._release(key)
        value = Value(block, writer, weakref.ref(holder, lambda _: self._release(key)))
        self._values[key] = value
        return value

    def set_apart(self, holder: Any) -> None:
        """It has turned out to be a gradient, or the optimizer's state."""
        if (value := self.find(holder)) is not None:
            value.block.is_activation = False

    def disregard(self, makers: set[Op]) -> None:
        """What these allocated, the real execution does not."""
        for block, _ in self._changes:
            if block.maker in makers:
                block.is_activation = False

    def close(self) -> None:
        self._values.clear()

    def at_peak(self) -> set[Block]:
        """The activations that were alive when they took the most memory."""
        changes = [(block, made) for block, made in self._changes if block.is_activation]
        level = peak = peak_at = 0
        for index, (block, made) in enumerate(changes, 1):
            level += block.size_bytes if made else -block.size_bytes
            if level > peak:
                peak, peak_at = level, index
        freed = {block for block, made in changes[:peak_at] if not made}
        return {block for block, _ in changes[:peak_at]} - freed

    def _open(self, holder: Any, block: Block, writer: Op | None) -> Value:
        self._changes.append((block, True))
        return self.share(holder, block, writer)

    def _release(self, key: int) -> None:
        if (value := self._values.pop(key, None)) is not None:
            value.block.holders -= 1
            if not value.block.holders:
                self._changes.append((value.block, False))
