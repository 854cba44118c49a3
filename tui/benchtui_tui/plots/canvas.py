"""Draws a `Plot` in Braille dots, two across and four down in each cell.

textual-plot takes three frames and 60 ms for each plot, and a key must be answered in 50 ms.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from rich.text import Text

from benchtui_tui.plots.plot import COLOURS, Plot, Series, round_ticks

Dot = tuple[int, int]  # from the top left
_BRAILLE = 0x2800
_BITS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))  # by column, then row
_COLUMNS_FOR_A_TICK = 9
_FAINT = "bright_black"


def draw_plot(plot: Plot, width: int, height: int) -> list[Text]:
    rows = height - 1
    if rows < 2 or width < 16:
        return []
    y_ticks = round_ticks(plot.low, plot.high, min(6, rows // 2 + 1))
    y_labels = _labels(y_ticks)
    margin = max(map(len, y_labels), default=0) + 1
    canvas = _Canvas(plot, width - margin - 1, rows)
    labelled = {canvas.dot(0, y)[1] // 4: text for y, text in zip(y_ticks, y_labels, strict=True)}
    lines = [
        Text.assemble(
            (labelled.get(row, "").rjust(margin - 1) + " ", "dim"),
            ("┤" if row in labelled else "│", _FAINT),
            *canvas.line(row, is_ruled=row in labelled),
        )
        for row in range(rows)
    ]
    return [*lines, Text.assemble(" " * margin, ("└", _FAINT), *canvas.x_axis())]


def captioned_plot(plot: Plot, width: int, height: int) -> list[Text]:
    """A plot under its title and legend, for a panel whose own title is taken."""
    caption = [Text(plot.title, "dim")]
    for entry in plot.legend():
        if caption[-1].cell_len + entry.cell_len + 2 > width:
            caption.append(Text())
        caption[-1] = Text.assemble(caption[-1], "  " if caption[-1] else "", entry)
    caption = caption[: max(1, height // 2)]
    return [*caption, *draw_plot(plot, width, height - len(caption))]


class _Canvas:
    def __init__(self, plot: Plot, columns: int, rows: int) -> None:
        self._plot, self._columns, self._rows = plot, columns, rows
        first = min(one.x[0] for one in plot.series)
        last = max(first + 1, *(one.x[-1] for one in plot.series))
        slack = (last - first) / 30 if plot.x_ticks else 0
        self._first, self._last = first - slack, last + slack
        self._cells: dict[Dot, tuple[str, str]] = {}
        # The first series comes last, so that it lies on top. An area lies under any line.
        coloured = list(zip(plot.series, COLOURS, strict=False))[::-1]
        for series, colour in sorted(coloured, key=lambda pair: not pair[0].is_filled):
            self._add_dots(series, f"dim {colour}" if series.is_filled else colour)
        for series, colour in coloured:
            for x, y in self._points(series) if series.marker else ():
                self._cells[x // 2, y // 4] = (series.marker or "", colour)

    def dot(self, x: float, y: float) -> Dot:
        plot = self._plot
        across = (x - self._first) / (self._last - self._first)
        down = (plot.high - y) / (plot.high - plot.low)
        return (
            round(min(1, max(0, across)) * (2 * self._columns - 1)),
            round(min(1, max(0, down)) * (4 * self._rows - 1)),
        )

    def line(self, row: int, *, is_ruled: bool) -> Iterator[tuple[str, str]]:
        rule = ("·" if is_ruled else " ", " ")
        empty = [(mark, _FAINT) for mark in rule]
        cells = (self._cells.get((x, row)) or empty[x % 2] for x in range(self._columns))
        for style, run in groupby(cells, key=lambda cell: cell[1]):
            yield "".join(mark for mark, _ in run), style

    def x_axis(self) -> Iterator[tuple[str, str]]:
        """The bottom axis with its labels in it, which saves a line."""
        plot, most = self._plot, self._columns // _COLUMNS_FOR_A_TICK
        ticks = plot.x_ticks or round_ticks(self._first, self._last, most, finest=1)
        values = [round(2**tick) for tick in ticks] if plot.is_x_doubling else ticks
        used = 0
        for tick, number in zip(ticks, _labels(values), strict=True):
            label = f" {number}{plot.x_unit} "
            start = self.dot(tick, 0)[0] // 2 - len(label) // 2
            start = max(0, min(start, self._columns - len(label)))
            if start > used or not used:
                yield from (("─" * (start - used), _FAINT), (label, "dim"))
                used = start + len(label)
        yield "─" * (self._columns - used), _FAINT

    def _points(self, series: Series) -> list[Dot]:
        return [self.dot(x, y) for x, y in zip(series.x, series.y, strict=True)]

    def _add_dots(self, series: Series, colour: str) -> None:
        points = self._points(series)
        dots = set() if series.marker else set(points)
        for start, end in pairwise(points) if series.is_joined else ():
            dots.update(_between(start, end))
        masks: dict[Dot, int] = defaultdict(int)
        for x, y in dots:
            masks[x // 2, y // 4] |= _BITS[x % 2][y % 4]
        for x, top in dict(sorted(dots, reverse=True)).items() if series.is_filled else ():
            for row in range(top // 4, self._rows):
                masks[x // 2, row] |= sum(_BITS[x % 2][max(0, top - 4 * row) :])
        self._cells.update({cell: (chr(_BRAILLE + mask), colour) for cell, mask in masks.items()})


def _between(start: Dot, end: Dot) -> Iterator[Dot]:
    across, down = end[0] - start[0], end[1] - start[1]
    steps = max(abs(across), abs(down), 1)
    for step in range(steps + 1):
        yield start[0] + round(across * step / steps), start[1] + round(down * step / steps)


def _labels(ticks: Sequence[float]) -> list[str]:
    decimals = max((len(f"{tick:.6f}".rstrip("0").partition(".")[2]) for tick in ticks), default=0)
    return [f"{tick:,.{decimals}f}" for tick in ticks]
