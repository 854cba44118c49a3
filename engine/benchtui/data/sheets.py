"""The rows of a CSV or TSV file, as a spreadsheet or a script saved it."""

import contextlib
import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from statistics import fmean

from benchtui.data.columns import FIRST_ROWS, choose_columns, same_name
from benchtui.data.lines import WHOLE_BYTES, Stretch, stretches
from benchtui.errors import InputError
from benchtui.spec.kinds import AUTO

_SEPARATORS = ",;\t|"
_TITLE_ROWS = 10  # at most
_WORDS_IN_A_NAME, _LONGEST_NAME = 4, 40
_DATE = re.compile(r"\d+[-./]\d+[-./]\d+")
_ROWS_TO_TRUST = 5  # of the right width, to show that a stretch's line starts a row

Row = tuple[int, list[str]]  # the number of its first line, and its cells


@dataclass(frozen=True)
class _Layout:
    separator: str
    is_quoted: bool
    names: list[str]
    first_line: int  # of the rows below any title and header
    fit: float = 0.0  # the share of those that have a name for each cell

    @property
    def has_header(self) -> bool:
        return self.first_line > 1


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
    is_lone = len(layout.names) == 1 and column == AUTO  # so its name tells nothing
    return [] if is_lone else chosen, ([cells[place] for place in places] for cells in rows)


def _checked_rows(stretch: Stretch, layout: _Layout) -> Iterator[list[str]]:
    width, skipped = len(layout.names), layout.first_line - 1
    if stretch.offset:  # it may begin inside a cell that has several lines
        starts = range(len(stretch.lines))
        skipped = next((at for at in starts if _starts_a_row(stretch, at, layout)), len(starts))
    for number, cells in _rows(stretch, layout.separator, layout.is_quoted, skipped):
        if len(cells) == 1 < width or any(map(str.strip, cells[width:])):
            raise stretch.fault(
                number,
                f"This row has {len(cells)} cells, and the others {width}. Put quotes around a "
                "text that holds the separator.",
            )
        yield cells + [""] * (width - len(cells))  # a script may leave out empty ones at the end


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
    reader = csv.reader(
        lines, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=True
    )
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
        return max(found, key=lambda table: (table.has_header, table.fit, len(table.names)))
    # With one column, a separator in a text may well have no quotes around it.
    is_quoted = _has_quotes(start, "\t")
    rows = _first_rows(start, "\t", is_quoted)
    # A blank line sets a title off.
    is_titled = len(rows) > 2 and rows[0][0] + 1 < rows[1][0] == rows[2][0] - 1
    named = (row for row in rows[:_TITLE_ROWS] if _has_columns(row[1], column))
    first = (row for row in rows[is_titled : is_titled + 1] if _is_name(row[1][0]))
    if header := next(chain(named, first), None):
        return _Layout("\t", is_quoted, header[1][:1], header[0] + 1)
    return _Layout("\t", is_quoted, ["1"], 1)


def _as_table(start: Stretch, separator: str, column: str) -> _Layout | None:
    """None unless this separator gives it several columns."""
    is_quoted = separator != "\t" or _has_quotes(start, separator)
    rows = [r for r in _first_rows(start, separator, is_quoted) if not r[1][0].startswith("sep=")]
    widths = Counter(len(cells) for _, cells in rows)
    usual = max(widths, key=lambda width: (widths[width], width), default=0)
    if usual < 2:
        return None
    # Prose has a space after its commas, and so has a table whose very first line has.
    spaced = [number for number, _ in rows if f"{separator} " in start.lines[number - 1]]
    if header := _header(rows, usual, column, spaced[1:] if spaced[:1] == [rows[0][0]] else spaced):
        number, names = header
        fit = fmean([1 < len(cells) <= len(names) for at, cells in rows if at > number] or [1])
        names = [name.strip() for name in names]
        return _Layout(separator, is_quoted, names, number + 1, fit) if fit >= 0.5 else None
    is_prose = separator != "\t" and len(spaced) == len(rows) and usual == 2
    if len(widths) > 1 or is_prose:
        return None
    return _Layout(separator, is_quoted, [str(n + 1) for n in range(usual)], 1)


def _header(rows: list[Row], usual: int, column: str, prose: list[int]) -> Row | None:
    """The row that names the columns, below any titles. `usual` is most rows' width."""
    top = [row for row in rows[:_TITLE_ROWS] if len(row[1]) >= usual]
    if named := [row for row in top if _has_columns(row[1], column)]:
        return named[0]
    # A title fills one cell, or two with its date. pandas gives its index no name.
    top = [row for row in top if any(map(str.strip, row[1][1:]))]
    for row in top[:2]:
        if row[0] not in prose and all(map(_is_name, row[1])):
            return row
        if not _DATE.fullmatch(next(filter(None, reversed(row[1]))).strip()):
            break
    return None


def _has_columns(cells: list[str], column: str) -> bool:
    asked = set(map(same_name, column.split(",")))
    return not any(map(str.isdecimal, asked)) and asked <= set(map(same_name, cells))


def _is_name(cell: str) -> bool:
    name = cell.strip()
    # Some scripts put no space between words.
    most = _LONGEST_NAME if name.isascii() or " " in name else _LONGEST_NAME // 4
    is_short = len(name.split()) <= _WORDS_IN_A_NAME and len(name) <= most
    return is_short and not re.search(r"[.?!\u3002\uff01\uff1f]$|^[-+.,\d]+$", name)


def _has_quotes(start: Stretch, separator: str) -> bool:
    """Many a TSV file takes a quote for a plain letter, and leaves some unclosed."""
    if not any(re.search(f'(^|{separator})"', line) for line in start.lines):
        return False
    try:
        rows = [cells for _, cells in _rows(start, separator, True)]
    except InputError:
        return False
    has_swallowed_rows = any(separator in cell and "\n" in cell for cells in rows for cell in cells)
    return len(set(map(len, rows[_TITLE_ROWS:]))) <= 1 and not has_swallowed_rows
