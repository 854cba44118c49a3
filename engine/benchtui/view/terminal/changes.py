"""A comparison of two saved sessions, as it is printed in a terminal."""

from rich.console import Group, RenderableType
from rich.text import Text

from benchtui.results.comparison.matching import SessionComparison
from benchtui.view.changes import HEADINGS, closing, preamble, rows
from benchtui.view.sentences import VERDICT_STYLES
from benchtui.view.terminal.tables import bare_table

_STYLES = {**VERDICT_STYLES, "no verdict": "dim", "no time": "dim"}


def changes_report(found: SessionComparison) -> RenderableType:
    table = bare_table(*HEADINGS)
    for column in table.columns[1:]:
        column.no_wrap = True
        column.justify = "left" if column.header == "verdict" else "right"
    for *cells, verdict in rows(found):
        table.add_row(*map(Text, cells), Text(verdict, _STYLES.get(verdict, "red")))
    middle: list[RenderableType] = [table, Text()] if found.matches else []
    return Group(*map(Text, preamble(found)), Text(), *middle, *map(Text, closing(found)))
