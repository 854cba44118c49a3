"""The arrays of any library among a model's inputs or outputs."""

from __future__ import annotations

import dataclasses
import sys
from abc import ABC, abstractmethod
from collections import UserDict, UserList, deque
from collections.abc import Hashable, Iterator
from itertools import islice
from types import ModuleType
from typing import Any

Shape = tuple[int, ...]  # an unknown length is 0

CONTAINERS = (tuple, list, deque, dict)
_MOST_PARTS = 100_000


class ArrayKind(ABC):
    """One library's arrays."""

    @abstractmethod
    def owns(self, value: object) -> bool: ...

    @abstractmethod
    def shape(self, array: Any) -> Shape: ...

    @abstractmethod
    def memory(self, array: Any) -> Hashable:
        """Equal for live arrays that share their memory."""

    @abstractmethod
    def writable_bytes(self, array: Any) -> int:
        """0 for one that cannot be changed in place, or whose values we cannot copy."""

    @abstractmethod
    def copy(self, array: Any) -> Any:
        """Of a writable one, on the host."""

    @abstractmethod
    def equal(self, array: Any, copy: Any) -> bool:
        """Bit for bit."""

    @abstractmethod
    def assign(self, array: Any, copy: Any) -> None: ...

    def is_private(self, array: Any) -> bool:
        """Whether writing to it is sure to reach no file and no other process."""
        return False


class _NumPy(ArrayKind):
    def owns(self, value: object) -> bool:
        return "numpy" in sys.modules and isinstance(value, sys.modules["numpy"].ndarray)

    def shape(self, array: Any) -> Shape:
        return tuple(array.shape)

    def memory(self, array: Any) -> Hashable:
        return id(self._root(array))

    def writable_bytes(self, array: Any) -> int:
        return array.nbytes if array.flags.writeable else 0

    def copy(self, array: Any) -> Any:
        return array.copy()

    def equal(self, array: Any, copy: Any) -> bool:
        return bool(array.shape == copy.shape and array.tobytes() == copy.tobytes())

    def assign(self, array: Any, copy: Any) -> None:
        array[...] = copy

    def is_private(self, array: Any) -> bool:
        return bool(self._root(array).flags.owndata)

    def _root(self, array: Any) -> Any:
        while self.owns(array.base):
            array = array.base
        return array


NUMPY = _NumPy()


@dataclasses.dataclass(frozen=True)
class Part:
    value: Any
    kind: ArrayKind | None  # of an array
    is_data: bool  # held in containers and dataclasses only, and not by an object with a state


def parts_of(value: object, kind: ArrayKind) -> list[Part]:
    """The value and all that it holds, outermost first. NumPy's arrays are known besides."""
    pending, seen = [(value, True)], set()
    parts: list[Part] = []
    for one, is_data in pending:
        if id(one) in seen:
            continue
        seen.add(id(one))
        parts.append(Part(one, next((k for k in (kind, NUMPY) if k.owns(one)), None), is_data))
        if parts[-1].kind is None:
            is_data &= _is_record(one) or isinstance(one, CONTAINERS)
            held = islice(_held_by(one), _MOST_PARTS - len(pending))
            pending += ((item, is_data) for item in held)
    return parts


def _is_record(value: object) -> bool:
    return dataclasses.is_dataclass(value) or isinstance(value, UserDict | UserList)


def _held_by(value: Any) -> Iterator[object]:
    if isinstance(value, dict):
        yield from value.values()
    elif isinstance(value, CONTAINERS):
        yield from value
    elif callable(value) or isinstance(value, Iterator | ModuleType):
        return  # a model, or a source of batches
    elif hasattr(value, "__dict__"):
        yield vars(value)
    elif dataclasses.is_dataclass(value):
        yield from (getattr(value, field.name, None) for field in dataclasses.fields(value))
