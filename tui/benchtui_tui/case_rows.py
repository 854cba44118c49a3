"""A session's cases as the text of a table, which can be sorted and filtered."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from benchtui.results.session.case import FAULTS, CaseResult
from benchtui.results.session.tuning import Tuning
from benchtui.view.columns import Column, columns_for, status_word
from benchtui.view.labels import Labels, heading
from benchtui.view.text import axis_value, plain
from benchtui.view.tuning import SEARCH_PRIORITIES, places_in


class CaseRows:
    def __init__(
        self,
        cases: Sequence[CaseResult],
        earlier: "CaseRows | None" = None,
        tuning: Tuning | None = None,
    ) -> None:
        """Makes each case's cells, or takes them from `earlier` if the case has not changed."""
        self.cases = list(cases)
        self.labels = Labels([case.config for case in cases])
        self.axes = {heading(axis): axis for axis in self.labels.varying or ["model"]}
        named = Labels([])
        named.varying = list(self.axes.values())
        # The status comes first, since many axes would push it out of sight.
        # A search's many axes come before its answers, which the case's Summary has too.
        priorities = SEARCH_PRIORITIES | {"answers": 2} if tuning else {}
        number, *middle, status = columns_for(cases, named, priorities)
        if tuning:
            status = replace(status, cell=partial(_place_in_a_search, places_in(tuning)))
        self.columns: list[Column] = [number, status, *middle]
        self.headings = [column.heading for column in self.columns]
        self.figures = {column.heading: column for column in self.columns if column.value}
        known: dict[int, list[str]] = {}
        if earlier and earlier.headings == self.headings:
            known = dict(zip(map(id, earlier.cases), earlier.cells, strict=True))
        self.cells: list[list[str]] = [
            known.get(id(case)) or [column.cell(case) for column in self.columns] for case in cases
        ]

    @property
    def sortable(self) -> list[str]:
        return [h for h in self.headings if h in ("#", "status", *self.axes, *self.figures)]

    @cached_property
    def spare_axes(self) -> list[int]:
        """The axes' columns, from the one that tells the fewest rows apart."""
        left, spare = list(range(2, 2 + len(self.axes))), []

        def rows_without(column: int) -> int:
            others = [index for index in left if index != column]
            return len({tuple(map(cells.__getitem__, others)) for cells in self.cells})

        while left:
            spare.append(max(reversed(left), key=rows_without))
            left.remove(spare[-1])
        return spare

    def arranged(self, typed: str = "", by: str = "#", *, descending: bool = False) -> list[int]:
        """The places of the cases that match every typed word. Those with no value come last."""
        places = list(range(len(self.cases)))
        for word in re.sub(r"\s*=\s*", "=", typed.lower()).split():
            places = [place for place in places if self._matches(place, word)]
        keys = {place: self._sort_key(place, by) for place in places}
        known = [place for place in places if keys[place] is not None]
        known.sort(key=keys.__getitem__, reverse=descending)
        return known + [place for place in places if keys[place] is None]

    def _matches(self, place: int, word: str) -> bool:
        name, _, value = word.partition("=")
        config = self.cases[place].config
        axis = self.axes.get(name, name)
        if value and axis in config:
            return axis_value(config[axis]).lower() == value
        return word in self._searched[place]

    @cached_property
    def _searched(self) -> list[str]:
        return [
            " ".join([*cells[1 : 2 + len(self.axes)], note(case)]).lower()
            for case, cells in zip(self.cases, self.cells, strict=True)
        ]

    def _sort_key(self, place: int, by: str) -> Any:
        case = self.cases[place]
        if by in self.axes:
            value = case.config.get(self.axes[by])
            if value is None:
                return None
            return (0, value, "") if isinstance(value, int | float) else (1, 0, axis_value(value))
        if by in self.figures:
            return value_of(self.figures[by], case)
        return (case.status == "ok", case.status, not case.warnings) if by == "status" else place


def _place_in_a_search(places: Mapping[str, str], case: CaseResult) -> str:
    if case.id not in places or case.status in FAULTS:
        return status_word(case)
    return f"{places[case.id]} !" if case.warnings else places[case.id]


def value_of(figure: Column, case: CaseResult) -> float | None:
    return figure.value(case) if figure.value else None


def note(case: CaseResult) -> str:
    """Why it has no number, or else what it was warned of."""
    codes = dict.fromkeys(warning.code.replace("_", " ") for warning in case.warnings)
    return plain(case.reason or ", ".join(codes))
