"""Gives each step the batch that the builder made, though the model changes it in place."""

from __future__ import annotations

import math
from collections import deque
from typing import Any

from benchtui.worker.checks.arrays import ArrayKind, parts_of

_COPIED_BYTES = 256 * 2**20  # past this, an array is only sampled
_SAMPLE_BYTES = 2**20


class KeptBatch:
    """Copies of the inputs, as they were before the first step: whole, or else samples."""

    def __init__(self, inputs: object, kind: ArrayKind, whole: bool = True) -> None:
        self._arrays: list[_KeptArray] = []
        self._containers: list[_KeptContainer] = []
        self._restored: list[_KeptArray] = []
        room = _COPIED_BYTES if whole else 0
        for part in parts_of(inputs, kind):
            if part.kind is not None and (size_bytes := part.kind.writable_bytes(part.value)):
                # Part of an object's state, put back without the rest, would break that object.
                is_whole = part.is_data and size_bytes <= room
                room -= size_bytes if is_whole else 0
                self._arrays.append(_KeptArray(part.value, part.kind, is_whole))
            elif isinstance(part.value, list | deque | dict):
                self._containers.append(_KeptContainer(part.value, kind, part.is_data))

    def find_changes(self) -> bool:
        """After the first step. Whether there are some that `restore` will undo."""
        self._restored = [one for one in self._arrays if one.can_restore and one.has_changed()]
        return bool(self._restored)

    def restore(self) -> None:
        for one in self._restored:
            one.restore()

    def is_intact(self) -> bool:
        self.restore()
        kept: list[_KeptArray | _KeptContainer] = [*self._containers, *self._arrays]
        return not any(one.has_changed() for one in kept)


class _KeptArray:
    def __init__(self, array: Any, kind: ArrayKind, is_whole: bool) -> None:
        self.can_restore = is_whole
        self._array = array
        self._kind = kind
        self._copy = kind.copy(self._compared())

    def has_changed(self) -> bool:
        return not self._kind.equal(self._compared(), self._copy)

    def restore(self) -> None:
        self._kind.assign(self._array, self._copy)

    def _compared(self) -> Any:
        shape = self._kind.shape(self._array)
        if self.can_restore or not shape:
            return self._array
        step = math.ceil(self._kind.writable_bytes(self._array) / _SAMPLE_BYTES) or 1
        longest = shape.index(max(shape))
        return self._array[(*[slice(None)] * longest, slice(None, None, step))]


class _KeptContainer:
    """Never put back: a list or a dict that changes may be how the model gets its next batch."""

    def __init__(self, container: Any, kind: ArrayKind, is_data: bool) -> None:
        self._container = container
        self._kind = kind
        self._is_data = is_data
        self._before = self._items()

    def has_changed(self) -> bool:
        now = self._items()
        return len(now) != len(self._before) or not all(map(self._is_as, now, self._before))

    def _is_as(self, now: object, before: object) -> bool:
        """A key-value cache that is cropped after each step has new arrays of the old values."""
        kind = self._kind
        if now is before or not (kind.owns(now) and kind.owns(before)):
            return now is before
        is_copied = all(0 < kind.writable_bytes(one) <= _COPIED_BYTES for one in (now, before))
        return is_copied and kind.equal(now, kind.copy(before))

    def _items(self) -> list[object]:
        container = self._container
        items = list(container.values() if isinstance(container, dict) else container)
        # An object may count its calls, and still be the same input.
        return [item for item in items if self._is_data or self._kind.owns(item)]
