"""The rows of a CSV or TSV file, as a spreadsheet or a script saved it."""

import contextlib
import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from benchtui.data.columns import FIRST_ROWS, choose_columns, same_name
from benchtui.data.lines import WHOLE_BYTES, Stretch, stretches
from benchtui.errors import InputError

_SEPARATORS = ",;\t|"
_TITLE_ROWS = 10  # at most
_LONGEST_NAME = 4  # words
_ROWS_TO_TRUST = 5  # of the right width, to show that a stretch's line starts a row

Row = tuple[int, list[str]]  # the number of its first line, and its cells


@dataclass(frozen=True)
class _Layout:
    separator: str
    is_quoted: bool
    names: list[str]
    first_line: int  # of the rows below any title and header
    fit: float = 0.0  # the share of those that have one cell for each name


def read_sheet(path: Path, column: str) -> tuple[list[str], Iterator[list[str]]]:
    """The chosen columns' names, and their cells in each row."""
    csv.field_size_limit(max(csv.field_size_limit(), WHOLE_BYTES))
    parts = stretches(path)
    start = next(parts)
    layout = _layout(start, column)
    first = list(islice(_checked_rows(start, layout), FIRST_ROWS))
    values = {name: [cells[at] for cells in first] for at, name in enumerate(layout.names)}
    chosen = choose_columns(path, values, column)
    places = [layout.names.index(name) for name in chosen]
    rows = (cells for part in chain([start], parts) for cells in _checked_rows(part, layout))
    return chosen, ([cells[place] for place in places] for cells in rows)


def _checked_rows(stretch: Stretch, layout: _Layout) -> Iterator[list[str]]:
    width, skipped = len(layout.names), layout.first_line - 1
    if stretch.offset:  # it may begin inside a cell that has several lines
        starts = range(len(stretch.lines))
        skipped = next((at for at in starts if _starts_a_row(stretch, at, layout)), len(starts))
    for number, cells in _rows(stretch, layout.separator, layout.is_quoted, skipped):
        if len(cells) < width or any(map(str.strip, cells[width:])):
            raise stretch.fault(
                number,
                f"This row has {len(cells)} cells, and the others {width}. Put quotes around a "
                "text that holds the separator.",
            )
        yield cells


def _starts_a_row(stretch: Stretch, skipped: int, layout: _Layout) -> bool:
    with contextlib.suppress(InputError):
        found = _rows(stretch, layout.separator, layout.is_quoted, skipped)
        rows = list(islice(found, _ROWS_TO_TRUST))
        # From within a quoted cell, its closing quote is one too many.
        lines = stretch.lines[skipped : rows[-1][0] - 1] if rows and layout.is_quoted else []
        is_even = sum(line.count('"') for line in lines) % 2 == 0
        return is_even and all(len(cells) == len(layout.names) for _, cells in rows)
    return False


def _rows(stretch: Stretch, separator: str, is_quoted: bool, skipped: int = 0) -> Iterator[Row]:
    """Those that are not blank."""
    lines = islice(stretch.lines, skipped, None)
    quote = '"' if is_quoted else None
    reader = csv.reader(lines, delimiter=separator, quotechar=quote, strict=True)
    number = skipped + 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield number, cells
            number = skipped + reader.line_num + 1
    except csv.Error:
        is_cut = skipped + reader.line_num == len(stretch.lines) and not stretch.is_whole
        if not is_cut:
            problem = 'A quote in this row is not closed. Within a quoted text, write one as "".'
            raise stretch.fault(number, problem) from None


def _first_rows(start: Stretch, separator: str, is_quoted: bool) -> list[Row]:
    rows: list[Row] = []
    with contextlib.suppress(InputError):  # it is raised when the rows are read
        rows.extend(islice(_rows(start, separator, is_quoted), FIRST_ROWS))
    return rows


def _layout(start: Stretch, column: str) -> _Layout:
    """csv.Sniffer takes a letter or a space for the separator of a file of prose."""
    tables = [_as_table(start, separator, column) for separator in _SEPARATORS]
    if found := [table for table in tables if table]:
        return max(found, key=lambda table: (table.fit, len(table.names)))
    # With one column, a separator in a text may well have no quotes around it.
    is_quoted = _has_quotes(start, "\t")
    rows = _first_rows(start, "\t", is_quoted)
    header = _header(rows, 1, column)
    if header is None:
        return _Layout("\t", is_quoted, ["1"], 1)
    return _Layout("\t", is_quoted, header[1][:1], header[0] + 1)


def _as_table(start: Stretch, separator: str, column: str) -> _Layout | None:
    """None unless this separator gives it several columns."""
    is_quoted = separator != "\t" or _has_quotes(start, separator)
    rows = [r for r in _first_rows(start, separator, is_quoted) if not r[1][0].startswith("sep=")]
    widths = Counter(len(cells) for _, cells in rows)
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    if width < 2:
        return None
    if header := _header(rows, width, column):
        below = [len(cells) == width for number, cells in rows if number > header[0]]
        fit = sum(below) / len(below) if below else 1
        names = [name.strip() for name in header[1]]
        return _Layout(separator, is_quoted, names, header[0] + 1, fit) if fit >= 0.5 else None
    # Without a header, only a tab or a full row of separators with no space after them is sure.
    is_prose = separator != "\t" and any(c[-1].startswith(" ") for _, c in rows)
    if len(widths) > 1 or is_prose:
        return None
    return _Layout(separator, is_quoted, [str(n + 1) for n in range(width)], 1, 0.5)


def _header(rows: list[Row], width: int, column: str) -> Row | None:
    """The row that names the columns, below any titles."""
    top = [row for row in rows[:_TITLE_ROWS] if len(row[1]) == width]
    asked = set(map(same_name, column.split(",")))
    if not any(map(str.isdecimal, asked)):
        for row in top:
            if asked <= set(map(same_name, row[1])):
                return row
    # A title fills one cell, and a blank line sets it off where that is all there is.
    if width > 1:
        top = [row for row in top if sum(map(bool, map(str.strip, row[1]))) > 1] or top
    elif len(top) > 2 and top[1][0] > top[0][0] + 1 and top[2][0] == top[1][0] + 1:
        top = top[1:]
    return top[0] if top and all(map(_is_name, top[0][1])) else None


def _is_name(cell: str) -> bool:
    is_short = len(cell.split()) <= _LONGEST_NAME
    return is_short and not re.search(r"[.?!]$|^[-+.,\d]+$", cell.strip())


def _has_quotes(start: Stretch, separator: str) -> bool:
    """Many a TSV file takes a quote for a plain letter, and leaves some unclosed."""
    if not any(re.search(f'(^|{separator})"', line) for line in start.lines):
        return False
    try:
        widths = {
            len(cells) for _, cells in islice(_rows(start, separator, True), _TITLE_ROWS, None)
        }
    except InputError:
        return False
    return len(widths) <= 1
