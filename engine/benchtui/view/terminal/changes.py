"""A comparison of two saved sessions, as it is printed in a terminal."""

from rich.console import Group, RenderableType
from rich.text import Text

from benchtui.results.comparison.matching import SessionComparison
from benchtui.view.changes import HEADINGS, changes_of
from benchtui.view.sentences import VERDICT_STYLES
from benchtui.view.terminal.grid import Grid
from benchtui.view.terminal.tables import gate_lines, what_moved
from benchtui.view.text import MISSING

_STYLES = {**VERDICT_STYLES, "no verdict": "dim", "no time": "dim"}
_SILENT = (MISSING, "+0.0%")


def changes_report(found: SessionComparison) -> RenderableType:
    shown = changes_of(found)
    cells = shown.rows
    # An 80-column terminal has no room for a column that says nothing.
    kept = [
        i
        for i, name in enumerate(HEADINGS)
        if name != "FLOPs" or any(row[i] not in _SILENT for row in cells)
    ]
    table = Grid(
        [HEADINGS[index] for index in kept],
        [HEADINGS[index] not in ("case", "verdict") for index in kept],
        [[row[index] for index in kept] for row in cells],
        [_STYLES.get(row[-1], "red") for row in cells],
        name=0,
    )
    middle: list[RenderableType] = [table, Text()] if found.matches else []
    for name, comparison in shown.moved:
        middle += [Text(name, "bold"), *what_moved(comparison), Text()]
    ending = [*map(Text, shown.closing), *gate_lines(found.gate)]
    return Group(*map(Text, shown.preamble), Text(), *middle, *ending)
