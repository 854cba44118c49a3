"""Cases as rows, with as many of their figures as the width allows."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from benchtui.results.session.case import CaseResult
from benchtui.view.columns import GAP, kept_within, span, status_style
from benchtui.view.terminal.meters import bar
from benchtui.view.text import shortened
from benchtui_tui.case_rows import CaseRows, note, value_of
from benchtui_tui.widgets.row_table import Cell, Heading, RowTable, told_apart, widest

_SHORT_NAME, _SHORTEST_NAME, _SHORTEST_TITLE = 12, 9, 5
_BAR_WIDTHS = range(8, 31)
_NOTE_WIDTH = 24


class CaseTable(RowTable):
    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.rows = CaseRows([])
        self.order: Sequence[int] = ()  # places in `rows`
        self.kept: list[int] = []  # the columns that fit
        self._running_ids: Collection[str] = ()
        self._sort = ("#", False)
        self._value_widths: list[int] = []
        self._cut_names: dict[int, dict[str, str]] = {}  # by column
        self._bars: dict[int, float] = {}  # each row's share of the longest, by place
        self._bar_width = 0

    @property
    def highlighted(self) -> CaseResult | None:
        return self.rows.cases[self.order[self.cursor]] if self.order else None

    def show(
        self,
        rows: CaseRows,
        order: Sequence[int],
        *,
        running: Collection[str] = (),
        sort: tuple[str, bool] = ("#", False),
    ) -> None:
        if (rows, order, running, sort) == (self.rows, self.order, self._running_ids, self._sort):
            return
        if rows is not self.rows:
            texts = zip(rows.headings, *rows.cells, strict=True)
            self._value_widths = [widest("", cells) for _, *cells in texts]
        self.rows, self.order, self._running_ids, self._sort = rows, order, running, sort
        self._fit()

    def move_to_case(self, case_id: str | None) -> None:
        """Or to the first row."""
        ids = (self.rows.cases[place].id for place in self.order)
        self.move_to(next((row for row, found in enumerate(ids) if found == case_id), 0))

    def on_resize(self) -> None:
        self._fit()

    def _fit(self) -> None:
        if not self.rows.cases:
            self.show_rows([], 0, self._cells)
            return
        rows, by = self.rows, self._sort[0]
        headings = self._with_room_for_the_median(self._all_headings())
        widths, priorities = [one.width for one in headings], [one.priority for one in headings]
        self.kept = kept_within(self.room, widths, priorities)
        shown = [headings[index] for index in self.kept]
        self._cut_names = {
            index: told_apart((cells[index] for cells in rows.cells), headings[index].width)
            for index in self.kept
            if headings[index].width < self._value_widths[index]
        }

        spare = self.room - span(one.width for one in shown)
        has_notes = any(case.warnings and not case.reason for case in rows.cases)
        note_width = _NOTE_WIDTH if has_notes and spare >= _NOTE_WIDTH + GAP else 0
        barred = rows.figures.get(by) or next(iter(rows.figures.values()))
        values = {place: value_of(barred, rows.cases[place]) or 0 for place in self.order}
        longest = max(values.values(), default=0)
        self._bars = {place: value / longest for place, value in values.items()} if longest else {}
        self._bar_width = min(spare - note_width - 2 * GAP, _BAR_WIDTHS[-1])
        if self._bar_width in _BAR_WIDTHS and self._bars and len(rows.cases) > 1:
            shown.append(Heading(barred.heading, self._bar_width))
        else:
            self._bar_width = 0
        shown.append(Heading("warnings" if note_width else "", note_width))
        self.show_rows(shown, len(self.order), self._cells)

    def _all_headings(self) -> list[Heading]:
        by, descending = self._sort
        headings = []
        for column, width in zip(self.rows.columns, self._value_widths, strict=True):
            title, priority = column.heading, column.priority
            if title == by and self._sort != ("#", False):
                title, priority = title + ("▾" if descending else "▴"), 0
            least = len("running") if column.heading == "status" else len(title)
            headings.append(Heading(title, max(width, least), column.is_number, priority))
        return headings

    def _with_room_for_the_median(self, headings: list[Heading]) -> list[Heading]:
        """Long names are cut, then the axes' titles, and then the least telling axes go."""

        def excess() -> int:
            return span(one.width for one in headings if one.priority <= 1) - self.room

        axes = range(2, 2 + len(self.rows.axes))

        def cut_names(least: int) -> None:
            while excess() > 0 and (wide := [i for i in axes if headings[i].width > least]):
                index = max(wide, key=lambda index: headings[index].width)
                headings[index] = replace(headings[index], width=headings[index].width - 1)

        cut_names(_SHORT_NAME)
        for index in axes:
            needed = max(
                _SHORTEST_TITLE, self._value_widths[index], headings[index].width - excess()
            )
            headings[index] = replace(headings[index], width=min(headings[index].width, needed))
        cut_names(_SHORTEST_NAME)
        for index in self.rows.spare_axes if excess() > 0 else ():
            if excess() > 0:
                headings[index] = replace(headings[index], priority=2)
        return [replace(one, text=shortened(one.text, one.width)) for one in headings]

    def _cells(self, row: int) -> list[Cell]:
        case, texts = self.rows.cases[self.order[row]], self.rows.cells[self.order[row]]
        is_running = case.id in self._running_ids
        status = ("running", "bold blue") if is_running else (texts[1], status_style(case))
        cells, first_figure = [(texts[0], "dim"), status], 2 + len(self.rows.axes)
        is_rough = case.status == "pruned" and case.latency is not None  # from a race's laps
        for index in self.kept[2:]:
            if index >= first_figure and not (is_rough or case.status in ("ok", "estimated")):
                return [*cells, (note(case), "dim")]
            text = self._cut_names.get(index, {}).get(texts[index], texts[index])
            is_dim = is_rough and index >= first_figure
            cells.append((text, "dim" if is_dim else "bold" if index == first_figure else ""))
        if self._bar_width:
            cells.append((bar(self._bars[self.order[row]], self._bar_width), "blue"))
        return [*cells, (note(case) if self._headings[-1].width else "", "yellow")]
