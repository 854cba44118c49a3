"""Finds the excludes that match a case, without a look at each of them."""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from typing import Any

from benchtui.spec.config import AxisTable


class Excludes:
    """An index by axis and value. A set of rows is an integer, with one bit for each row."""

    def __init__(self, rows: Sequence[AxisTable]) -> None:
        self._all = (1 << len(rows)) - 1
        self._silent_on: dict[str, int] = {}
        self._naming: dict[tuple[str, Hashable], int] = defaultdict(int)
        for index, row in enumerate(rows):
            for axis, values in row.items():
                self._silent_on[axis] = self._silent_on.get(axis, self._all) & ~(1 << index)
                for value in values:
                    self._naming[axis, _hashable(value)] |= 1 << index

    def matching(
        self, spellings: Callable[[str], Iterable[Any]], unknown: Container[str] = ()
    ) -> int:
        """`spellings` gives, for an axis, the values by which a row may name the case."""
        rows = self._all
        for axis, accepting in self._silent_on.items():
            for value in spellings(axis):
                accepting |= self._naming.get((axis, _hashable(value)), 0)
            if axis not in unknown:
                rows &= accepting
        return rows


def _hashable(value: Any) -> Hashable:
    if isinstance(value, Mapping):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    return tuple(map(_hashable, value)) if isinstance(value, list | tuple) else value
