"""A session as it is printed in a terminal."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from rich import box
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from benchtui.results.session.case import CaseResult
from benchtui.results.session.model import Comparison, Gate, Session
from benchtui.view.answers import error_from_baseline
from benchtui.view.columns import Column, columns_for, fit, span, status_style
from benchtui.view.gates import GATE_STYLES, gate_sentence
from benchtui.view.history import briefly_listed, history_summary, is_history, told_comparisons
from benchtui.view.labels import Labels
from benchtui.view.lead import lead_sentence
from benchtui.view.moved import moved_table
from benchtui.view.notes import id_ranges, keys_of, warning_notes
from benchtui.view.sentences import VERDICT_STYLES, comparison_sentence, summary
from benchtui.view.terminal.grid import Grid
from benchtui.view.terminal.parts import parts_table
from benchtui.view.text import plain, plural
from benchtui.view.tuning import SEARCH_PRIORITIES, TUNING_STYLES, answer_of, race_notes

_REASON_LINES = 6
_MOST_OF_A_KIND = 2
_MOST_RANGES = 8


def session_report(session: Session, width: int) -> RenderableType:
    labels, cases = Labels([case.config for case in session.cases]), briefly_listed(session)
    parts: list[RenderableType] = [
        Text.assemble((plain(session.name), "bold"), f": {summary(session)}"),
        Text(labels.title(), "dim"),
        Text(),
        results_table(cases, labels, width, SEARCH_PRIORITIES if session.tuning else {}),
    ]
    verdicts: list[RenderableType] = [*map(Text, filter(None, [history_summary(session)]))]
    for found in told_comparisons(session):
        style = f"bold {VERDICT_STYLES[found.verdict]}"
        verdicts += [Text(comparison_sentence(session, found, labels), style), *what_moved(found)]
    if lead := lead_sentence(session, labels):
        verdicts.append(Text(lead, "bold"))
    ending = gate_lines(session.gate)
    if tuning := session.tuning:
        answer = Text(answer_of(session, tuning, labels), f"bold {TUNING_STYLES[tuning.outcome]}")
        keys = ["The table has the frontier.", *race_notes(tuning)]
        ending = [*(Text(line, "dim") for line in keys), Text(), answer]
    noted = [case for case in cases if case.status != "pruned"] if session.tuning else cases
    for section in (verdicts, list(_under_the_table(session, cases)), notes(noted), ending):
        if section:
            parts += [Text(), *section]
    return Group(*parts)


def what_moved(found: Comparison) -> list[RenderableType]:
    headings, *rows = moved_table(found) or [[]]
    table = parts_table(headings, rows)
    return [Padding(table, (0, 0, 0, 2), expand=False)] if table else []


def gate_lines(gate: Gate | None) -> list[RenderableType]:
    return [Text(gate_sentence(gate), f"bold {GATE_STYLES[gate.verdict]}")] if gate else []


def results_table(
    cases: Sequence[CaseResult],
    labels: Labels,
    width: int,
    priorities: Mapping[str, int] = {},
) -> Grid:
    columns = [
        replace(c, cell=_remembered(c, cases)) for c in columns_for(cases, labels, priorities)
    ]
    axes, name = columns[1 : 1 + len(labels.varying)], None
    # One column of names reads better than several crushed ones, and keeps the interval.
    if axes and not _keeps_interval(columns, cases, width):
        columns, name = fit([columns[0], *columns[1 + len(axes) :]], cases, width), 1
        columns.insert(name, Column("case", lambda case: labels.name(case.config), is_number=False))
    else:
        columns = fit(columns, cases, width)
    return Grid(
        [column.heading for column in columns],
        [column.is_number for column in columns],
        [[column.cell(case) for column in columns] for case in cases],
        list(map(status_style, cases)),
        name,
    )


def _remembered(column: Column, cases: Sequence[CaseResult]) -> Callable[[CaseResult], str]:
    cells = {id(case): column.cell(case) for case in cases}
    return lambda case: cells[id(case)]


def bare_table(*headings: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for heading in headings:
        table.add_column(heading, overflow="fold")
    return table


def notes(cases: Sequence[CaseResult]) -> list[RenderableType]:
    """Each reason and warning once, with the cases that it belongs to."""
    found: dict[tuple[str, str], list[str]] = defaultdict(list)
    for case in cases:
        if case.reason:
            reason = "\n".join(case.reason.splitlines()[:_REASON_LINES])
            status = case.status.replace("_", " ")
            stop = "" if reason.endswith((".", "?", "!")) else "."
            found[f"{status}: {reason}{stop} {case.hint or ''}", status_style(case)].append(case.id)
    warnings = warning_notes(cases, _MOST_OF_A_KIND)
    found.update(((f"! {said}", "yellow"), ids) for said, ids in warnings.items())
    if not found:
        return []
    grid = Table.grid(padding=(0, 1))
    grid.add_column(max_width=14, style="dim")
    grid.add_column(overflow="fold")
    for (message, style), ids in found.items():
        lead, _, rest = plain(message, lines=True).partition(" ")
        ranges = id_ranges(ids)
        whose = plural(len(ids), "case") if ranges.count(",") >= _MOST_RANGES else f"#{ranges}"
        grid.add_row(Text(plain(whose)), Text.assemble((lead, style), " ", rest))
    return [grid]


def _under_the_table(session: Session, cases: Sequence[CaseResult]) -> Iterator[RenderableType]:
    yield from (Text(line, "" if line.startswith("#") else "dim") for line in keys_of(cases))
    for case in cases:
        if (found := error_from_baseline(case)) is not None and (found or not is_history(session)):
            how = f"differs from its baseline's by {found:.1e} (relative)"
            yield Text(f"#{plain(case.id)} output {how if found else 'is the same'}")


def _keeps_interval(columns: list[Column], cases: Sequence[CaseResult], width: int) -> bool:
    needed = [column for column in columns if column.priority <= 1]
    cells = ([len(c.heading), *(len(c.cell(case)) for case in cases)] for c in needed)
    return span(map(max, cells)) <= width
