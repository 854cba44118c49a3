"""Finds the cases that would turn out as one already has, without a look at every case."""

from collections import defaultdict
from collections.abc import Iterable

from benchtui.preset.cases import Case
from benchtui.spec.axes import axes_with
from benchtui.spec.config import AxisTable, Role
from benchtui.spec.identity import identity
from benchtui.spec.kinds import AUTO

# Any value of these is dropped alike. Another axis may be dropped at one value and refused at
# the next, so those cases run, and merge afterwards.
_SHAPES = [name for name in axes_with(Role.SIZE) if name in axes_with(Role.DROPPABLE)]


class Duplicates:
    def __init__(self, cases: Iterable[Case]) -> None:
        self._cases = list(cases)
        self._groups: dict[tuple[str, ...], dict[str, list[Case]]] = {}  # by the axes left out

    def of(self, asked: AxisTable, became: AxisTable) -> list[str]:
        dropped = [axis for axis in _SHAPES if axis in asked and axis not in became]
        resolved = [axis for axis in became if asked.get(axis) == AUTO != became[axis]]
        if not (ignored := (*dropped, *resolved)):
            return []
        if ignored not in self._groups:
            self._groups[ignored] = defaultdict(list)
            for case in self._cases:
                self._groups[ignored][identity(case.config.table, ignored)].append(case)
        return [
            case.id
            for case in self._groups[ignored][identity(asked, ignored)]
            if all(case.config.table.get(axis) in (AUTO, became[axis]) for axis in resolved)
        ]
