"""What `r` would run, what of it cannot, and the command that does the same without the app."""

from collections import Counter
from collections.abc import Iterator

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from benchtui.view.labels import Labels, heading
from benchtui.view.text import axis_value, plain, plural
from benchtui_tui.draft import Plan
from benchtui_tui.widgets.line import Line

_LISTED_CASES = 100


class PlanPanel(Vertical):
    def __init__(self) -> None:
        super().__init__(classes="panel")
        self._notes = Line()
        self._cases = Static(id="planned-cases")
        self._command = Line()

    def compose(self) -> ComposeResult:
        with VerticalScroll():
            yield self._notes
            yield self._cases
        with VerticalScroll(id="command", can_focus=False):
            yield self._command

    def show(self, plan: Plan) -> None:
        labels = Labels([case.config for case in plan.cases])
        blocked = f", {len(plan.obstacles):,} cannot run" * bool(plan.obstacles)
        self.border_title = f"Plan: {plural(len(plan.cases), 'case')}{blocked}"
        self.border_subtitle = "r runs it" * (len(plan.obstacles) < len(plan.cases))
        self._notes.show(Content("\n").join(_notes(plan, labels)))
        self._cases.update(_case_table(plan, labels) if labels.varying else "")
        self._command.show(Content.assemble(("$ ", "dim"), plain(plan.command)))

    def show_problems(self, problems: list[str]) -> None:
        self.border_title, self.border_subtitle = "Plan: not ready", ""
        self._notes.show(Content.styled(plain("\n".join(problems), lines=True), "$error"))
        self._cases.update("")
        self._command.show("")


def _notes(plan: Plan, labels: Labels) -> Iterator[Content]:
    reasons = Counter(f"{found.reason} {found.hint}" for found in plan.obstacles.values())
    for reason, number in reasons.items():
        yield Content.assemble(
            (f"{plural(number, 'case')} cannot run: ", "$warning"), plain(reason)
        )
    if plan.dropped:
        yield Content.assemble(("Your edits drop: ", "$warning"), "; ".join(plan.dropped))
    if plan.kept:
        yield Content.assemble(("Kept from the preset: ", "dim"), "; ".join(plan.kept))
    yield Content.assemble(("Shared: " * (len(plan.cases) > 1), "dim"), labels.title())


def _case_table(plan: Plan, labels: Labels) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for title in ("#", *map(heading, labels.varying), ""):
        table.add_column(title, overflow="fold")
    for case in plan.cases[:_LISTED_CASES]:
        values = (Text(axis_value(case.config.get(axis))) for axis in labels.varying)
        table.add_row(case.id, *values, Text("cannot run" * (case.id in plan.obstacles), "yellow"))
    if len(plan.cases) > _LISTED_CASES:
        table.add_row("…", f"{len(plan.cases) - _LISTED_CASES:,} more")
    return table
