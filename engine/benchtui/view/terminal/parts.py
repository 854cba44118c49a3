"""The look of a table that splits a whole into its parts."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from benchtui.view.text import MISSING, percent

_BAR_WIDTH = 12
_EIGHTHS = " ▏▎▍▌▋▊▉"


def parts_table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> Table | None:
    """A table of names and figures, less its empty columns. An empty heading is a bar's."""
    rows = list(rows)
    if not rows:
        return None
    kept = [
        index
        for index in range(len(headings))
        if any(row[index] not in (MISSING, "") for row in rows)
    ]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for index in kept:
        if index == 0:
            table.add_column(headings[0], overflow="fold")
        elif headings[index]:
            table.add_column(headings[index], justify="right", no_wrap=True)
        else:
            table.add_column(style="cyan", overflow="crop", no_wrap=True)
    for row in rows:
        cells = (row[index] for index in kept)
        table.add_row(*(Text(cell) if isinstance(cell, str) else cell for cell in cells))
    return table


def share_cells(part: float, whole: float) -> tuple[str, str]:
    """A percentage and its bar."""
    if whole <= 0:
        return MISSING, ""
    full, rest = divmod(round(8 * _BAR_WIDTH * min(max(part / whole, 0), 1)), 8)
    return percent(part / whole), ("█" * full + _EIGHTHS[rest]).rstrip()
