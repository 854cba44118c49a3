"""What `r` would run, what of it cannot, and the command that does the same without the app."""

from collections.abc import Iterator

from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Input

from benchtui.view.labels import heading
from benchtui.view.notes import id_ranges
from benchtui.view.text import MISSING, axis_value, plain, plural
from benchtui_tui.plan import PlanPreview
from benchtui_tui.widgets.line import Line
from benchtui_tui.widgets.row_table import Cell, Heading, RowTable, told_apart, widest
from benchtui_tui.widgets.titles import set_titles

_LONGEST_VALUE = 30


class PlanPanel(Vertical):
    def __init__(self) -> None:
        super().__init__(classes="panel")
        self._notes = Line()
        self._cases = RowTable()
        self._command = Line()
        self._title, self._can_run = "Plan", False

    def compose(self) -> ComposeResult:
        yield VerticalScroll(self._notes, id="plan-notes", can_focus=False)
        yield self._cases
        yield VerticalScroll(self._command, id="command", can_focus=False)

    def show(self, plan: PlanPreview) -> None:
        blocked = f", {len(plan.obstacles):,} cannot run" if plan.obstacles else ""
        title = (
            f"Plan: {plural(len(plan.cases), 'candidate' if plan.preset.tune else 'case')}{blocked}"
        )
        self._title, self._can_run = title, plan.can_run
        self.show_keys()
        self._notes.show(Content("\n").join(_notes(plan)))
        self._command.show(Content.assemble(("$ ", "dim"), plain(plan.command)))
        self._show_cases(plan)
        self.remove_class("-unready")

    def show_keys(self) -> None:
        is_typing = isinstance(self.screen.focused, Input)
        keys = "esc, then r runs it" if is_typing else "r runs it, y copies the command"
        set_titles(self, self._title, keys if self._can_run else "")

    def show_waiting(self) -> None:
        self._title, self._can_run = "Plan: working it out", False
        self.show_keys()

    def show_problems(self, problems: list[str]) -> None:
        self._title, self._can_run = "Plan: not ready", False
        self.show_keys()
        self._notes.show(Content.styled(plain("\n".join(problems), lines=True), "$error"))
        self.add_class("-unready")

    def _show_cases(self, plan: PlanPreview) -> None:
        axes = plan.labels.varying or ["model"]
        headings = [Heading("#", len(plan.cases[-1].id), is_number=True)]
        cut = {}
        for axis in axes:
            values = _values(plan, axis)
            width = min(_LONGEST_VALUE, widest(heading(axis), values))
            cut[axis] = {MISSING: MISSING} | told_apart(values, width)
            headings.append(Heading(heading(axis), width, all(map(str.isdigit, values))))

        def cells(row: int) -> list[Cell]:
            case = plan.cases[row]
            fate = ("", "")
            if case.id in plan.obstacles:
                fate = ("cannot run", "yellow")
            elif case.id in plan.baselines:
                fate = (f"against #{id_ranges(plan.baselines[case.id])}", "dim")
            return [
                (case.id, "dim"),
                *((cut[a][axis_value(case.config.table.get(a))], "") for a in axes),
                fate,
            ]

        self._cases.show_rows([*headings, Heading("", 0)], len(plan.cases), cells)


def _values(plan: PlanPreview, axis: str) -> list[str]:
    found = {str(value := case.config.table.get(axis)): value for case in plan.cases}
    return [axis_value(value) for value in found.values() if value is not None]


def _notes(plan: PlanPreview) -> Iterator[Content]:
    for amiss, why in plan.cautions:
        yield Content.assemble((f"! {amiss}: ", "$warning"), plain(why))
    if varying := plan.labels.varying:
        counts = (f"{heading(axis)} ({len(_values(plan, axis))})" for axis in varying)
        yield Content.assemble(("Varies  ", "dim"), ", ".join(counts))
    yield Content.assemble(("Shared  " if varying else "", "dim"), plan.labels.title())
    if plan.has_random_weights and not plan.preset.fit:
        yield Content.styled("The weights are random. Weights: pretrained fetches its own.", "dim")
