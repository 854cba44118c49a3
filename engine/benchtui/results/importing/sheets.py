"""A CSV file as its tool wrote it, or as a spreadsheet saved it again."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchtui.errors import InputError
from benchtui.preset.mistakes import quoted
from benchtui.results.importing.imported_run import LARGEST

DECIMAL_MARKS = {"point": ".", "comma": ","}
# optimum-benchmark's files name no model, and are known by a heading such as forward.latency(s).
TIME_HEADING = re.compile(r"(\w+\.)+(latency(\(s\)|\.mean)|runtime\(s\))")

_DELIMITERS = ",;\t|"
_SUMS = {"total", "grand_total", "sum", "average", "mean", "median", "min", "max"}
_TOP_ROWS = 50
_NO_NUMBER = {"", "-", "n/a", "#n/a", "na", "none", "null", "nan"}
_GROUPING = re.compile(r"(?<=\d)[ '\u2019\u00a0\u202f](?=\d{3}\b)")
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_WRITTEN_WITH = {
    mark: re.compile(
        rf"[-+]?(\d+|[1-9]\d{{0,2}}(\{group}\d{{3}})+|(?=\{mark}\d))(\{mark}\d*)?(e[-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}


@dataclass(frozen=True)
class Row:
    place: str  # such as "times.csv:3"
    cells: dict[str, str]
    decimal: str | None  # the file's decimal mark, if anything shows it

    def text(self, column: str) -> str:
        # The apostrophe keeps a spreadsheet from running the text as a formula.
        if not (text := re.sub(r"(?:^|(?<=;))'(?=[-=+@])", "", self.cells[column])):
            raise InputError(f"{self.place}: It has no {column}. Fill it in, or remove the row.")
        return text

    def number(self, column: str) -> float | None:
        cell = self.cells.get(column, "")
        if cell.lower() in _NO_NUMBER:
            return None
        readings = _readings(cell)
        if self.decimal in readings:
            readings = {self.decimal: readings[self.decimal]}
        values = set(readings.values())
        if len(values) > 1:
            raise InputError(
                f"{self.place}: {cell} could be {min(values):g} or {max(values):g}. Say which "
                "is the file's decimal mark, with --decimal point or --decimal comma."
            )
        if not values or not 0 <= min(values) < LARGEST:
            raise self._refuse(column, "a number from 0, or N/A")
        return values.pop()

    def whole(self, column: str) -> float | None:
        """A number that its tool writes without decimals, so that 1,024 has one reading."""
        cell = self.cells.get(column, "")
        is_grouped = _EITHER_WAY.fullmatch(cell) and cell[-4] != self.decimal and cell[-3:] != "000"
        return int(re.sub("[.,]", "", cell)) if is_grouped else self.number(column)

    def count(self, column: str) -> int | None:
        if (number := self.whole(column)) is not None and (number < 1 or number % 1):
            raise self._refuse(column, "a whole number from 1")
        return None if number is None else int(number)

    def _refuse(self, column: str, wanted: str) -> InputError:
        found = quoted(self.cells[column])
        return InputError(f"{self.place}: {column} is {found}, and it must be {wanted}.")


@dataclass(frozen=True)
class Sheet:
    path: Path
    delimiter: str
    lines: list[tuple[int, list[str]]]  # each with its number. None is empty

    @property
    def columns(self) -> list[str]:
        """The header's names. It is the widest row that could be one, as a title may look so."""
        rows = ([key(cell) for cell in cells] for _, cells in self.lines[:_TOP_ROWS])
        return max((r for r in rows if _is_header(r) and _width(r) > 1), key=_width, default=[])

    @property
    def words(self) -> list[str]:
        """The words of the file's name, which is where some tools say what was measured."""
        return re.findall("[a-z0-9]+", self.path.stem.lower())

    def rows(self, numeric: Sequence[str], decimal: str | None) -> Iterator[Row]:
        columns, body = self.columns, []
        if repeated := [name for name in ("model", *numeric) if columns.count(name) > 1]:
            raise InputError(f"{self.path} has two columns called {repeated[0]}. Keep one.")
        is_below_header = False
        for number, cells in self.lines:
            if [key(cell) for cell in cells] == columns:
                is_below_header = True
            elif is_below_header and not _is_remark(cells):
                if any(cells[len(columns) :]):
                    raise InputError(
                        f"{self.path}:{number}: It has more cells than the header. "
                        f'Put a value that holds "{self.delimiter}" in quotes.'
                    )
                body.append((number, dict(itertools.zip_longest(columns, cells, fillvalue=""))))
        numbers = [row[c] for _, row in body for c in numeric if c in columns]
        mark = self._decimal_mark(numbers, decimal)
        for number, row in body:
            yield Row(f"{self.path}:{number}", row, mark)

    def pairs(self) -> dict[str, str]:
        """The values by name, in a file with one of each in a row, and no header."""
        filled = ([cell for cell in cells if cell] for _, cells in self.lines)
        return {
            key(cells[0]): cells[1]
            for cells in filled
            if len(cells) > 1 and cells[1].lower() not in _NO_NUMBER
        }

    def _decimal_mark(self, cells: Sequence[str], stated: str | None) -> str | None:
        readings = ((cell, _readings(cell)) for cell in dict.fromkeys(cells))
        marks = {mark: cell for cell, found in readings if len(found) == 1 for mark in found}
        if stated:
            if marks and DECIMAL_MARKS[stated] not in marks:
                raise InputError(
                    f"{self.path} holds {marks.popitem()[1]}, so its decimal mark is not a "
                    f"{stated}. Leave --decimal out, or import this file apart."
                )
            return DECIMAL_MARKS[stated]
        if not marks and self.delimiter == "," and not any("," in cell for cell in cells):
            return "."  # as the tools write it
        return marks.popitem()[0] if len(marks) == 1 else None


def read_sheet(path: Path, text: str) -> Sheet | None:
    """The text as a table, or None if no delimiter makes it one that an importer could know."""
    widths = {delimiter: _widest_landmark(text, delimiter) for delimiter in _DELIMITERS}
    delimiter = max(widths, key=widths.__getitem__)
    try:
        return Sheet(path, delimiter, [*_lines(text, delimiter)]) if widths[delimiter] > 1 else None
    except csv.Error as error:
        raise InputError(f"{path} is not valid CSV: {error}.") from None


def key(heading: str) -> str:
    return re.sub(r"[\s-]+", "_", heading.lower())


def _widest_landmark(text: str, delimiter: str) -> int:
    top = itertools.islice(_lines(text, delimiter), _TOP_ROWS)
    try:
        rows = [[key(cell) for cell in cells] for _, cells in top]
    except csv.Error:
        return 0
    # A description of the machine has no header, and a row for the framework.
    return max((_width(row) for row in rows if _is_header(row) or "framework" in row), default=0)


def _is_header(keys: Sequence[str]) -> bool:
    return "model" in keys or any(map(TIME_HEADING.fullmatch, keys))


def _width(cells: Sequence[str]) -> int:
    return len(set(cells) - {""})


def _lines(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        if any(stripped := [cell.strip().strip("\ufeff\u200b\x1a\0") for cell in cells]):
            yield reader.line_num, stripped


def _is_remark(cells: Sequence[str]) -> bool:
    """Whether a row is a note, or a sum, that someone has put under the results."""
    first, *rest = filter(None, cells)
    return first.startswith("#") or key(first).rstrip(":") in _SUMS or not rest


def _readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark with which it is a number."""
    text = _GROUPING.sub("", cell.lower().removeprefix("'"))
    return {
        mark: float(re.sub(rf"[^-+\de{mark}]", "", text).replace(",", "."))
        for mark, pattern in _WRITTEN_WITH.items()
        if pattern.fullmatch(text)
    }
