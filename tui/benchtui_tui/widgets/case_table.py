"""Cases as rows, with as many of their figures as the width allows."""

from collections.abc import Sequence
from dataclasses import replace

from rich.text import Text
from textual.coordinate import Coordinate
from textual.widgets import DataTable

from benchtui.results.session import CaseResult
from benchtui.view.columns import Column, columns_for, fit, status_style
from benchtui.view.labels import Labels

_EDGES = 4  # the outer cells' padding, the scroll bar, and "running" beside "status"
_SHORTEST_NAME = 14


class CaseTable(DataTable[Text]):
    def __init__(self) -> None:
        super().__init__(cursor_type="row", cursor_foreground_priority="renderable")
        self.cases: list[CaseResult] = []
        self.running_ids: list[str] = []
        self._headings: list[str] = []
        self._cells: list[list[Text]] = []

    def show(self, cases: Sequence[CaseResult], running: Sequence[str] = ()) -> None:
        if list(cases) != self.cases or list(running) != self.running_ids:
            self.cases, self.running_ids = list(cases), list(running)
            self._fill()

    def on_resize(self) -> None:
        self._fill()

    def _fill(self) -> None:
        columns = self._fitting_columns() if self.cases else []
        headings = [column.heading for column in columns]
        cells = [[self._cell(column, case) for column in columns] for case in self.cases]
        if headings == self._headings and len(cells) == len(self._cells):
            for row, (new, old) in enumerate(zip(cells, self._cells, strict=True)):
                for index, cell in enumerate(new if new != old else ()):
                    is_wider = cell.cell_len > self.ordered_columns[index].content_width
                    self.update_cell_at(Coordinate(row, index), cell, update_width=is_wider)
        else:
            cursor = self.cursor_row
            self.clear(columns=True)
            self.add_columns(*(_aligned(column, column.heading) for column in columns))
            self.add_rows(cells)
            self.move_cursor(row=cursor)
        self._headings, self._cells = headings, cells

    def _fitting_columns(self) -> list[Column]:
        width = (self.size.width or self.app.size.width) - _EDGES
        labels = Labels([case.config for case in self.cases])
        labels.varying = labels.varying or ["model"]
        # The status comes first, since many axes would push it out of sight.
        number, *middle, status = columns_for(self.cases, labels)
        columns = [number, status, *middle]
        # The longest name gives way, so that the median and its interval stay in sight.
        needed = {column: self._width(column) for column in columns if column.priority <= 1}
        longest = max(middle[: len(labels.varying)], key=self._width)
        spare = width - sum(used + 2 for used in needed.values()) + 2
        room = max(_SHORTEST_NAME, needed[longest] + min(0, spare))
        columns[columns.index(longest)] = _shortened(longest, room)
        return fit(columns, self.cases, width)

    def _width(self, column: Column) -> int:
        return max(len(column.heading), *(len(column.cell(case)) for case in self.cases))

    def _cell(self, column: Column, case: CaseResult) -> Text:
        if column.heading != "status":
            return _aligned(column, column.cell(case))
        if case.id in self.running_ids:
            return Text("running", "bold cyan")
        return Text(column.cell(case), status_style(case))


def _aligned(column: Column, text: str) -> Text:
    return Text(text, justify="right" if column.is_number else "left")


def _shortened(column: Column, room: int) -> Column:
    """Keeps the end of a long name, which is where paths and hub ids differ."""

    def cell(case: CaseResult) -> str:
        whole = column.cell(case)
        return whole if len(whole) <= room else f"…{whole[1 - room :]}"

    return replace(column, cell=cell)
