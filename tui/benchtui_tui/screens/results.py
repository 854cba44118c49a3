"""Screen 3: read a session."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalGroup, VerticalScroll
from textual.content import Content
from textual.widgets import Input, Static

from benchtui.results.session.case import CaseResult
from benchtui.results.session.model import Session
from benchtui.view.export.markdown import markdown_table
from benchtui.view.gates import gate_sentence
from benchtui.view.history import history_summary, is_history, told_comparisons
from benchtui.view.labels import Labels
from benchtui.view.moved import moved_table
from benchtui.view.sentences import comparison_sentence, summary
from benchtui.view.text import plain, plural
from benchtui.view.tuning import answer_of, race_notes
from benchtui_tui.case_rows import CaseRows
from benchtui_tui.dialogs.export import export
from benchtui_tui.dialogs.pick import Offer, PickDialog
from benchtui_tui.screens.page import Page
from benchtui_tui.shown_session import ShownSession
from benchtui_tui.widgets.case_table import CaseTable
from benchtui_tui.widgets.case_view import CaseView
from benchtui_tui.widgets.filter_field import FilterField
from benchtui_tui.widgets.line import Line
from benchtui_tui.widgets.row_table import RowTable
from benchtui_tui.widgets.titles import set_titles

_VERDICT_COLOURS = {"faster": "$success", "slower": "$error", "unclear": "$warning"}
_VERDICT_COLOURS |= {"passed": "$success", "failed": "$error", "unjudged": "$error"}


class ResultsScreen(Page):
    MODE = "results"
    ABOUT = (
        "Each case is a row, failures included. The axes that all cases share stand above the "
        "table, and everything about the highlighted case is below it."
    )
    HINTS: ClassVar[dict[str, str]] = {"← →": "Turn the case's pages. A click on a tab does too"}
    WORDS: ClassVar[dict[str, str]] = {
        "median": "The time of one step",
        "95% CI": "How far off the median may be, judged by the spread between processes",
        "mem": "GPU: the peak of the tensors. Host: the peak over the level before the build",
        "answers": "Against the original's: the lowest cosine, and the same top choices",
        "~": "An estimate. In parts: weights, gradients, optimizer, activations and cache",
        "frontier": "No candidate beats it in speed, latency, memory and answers at once",
        "!": "There is a reason to doubt the number. Summary says what to do",
    }
    AUTO_FOCUS = "CaseTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "repeat", "run again", tooltip="Run this session's preset again"),
        Binding("R", "repeat_case", show=False, tooltip="Run the highlighted case again, alone"),
        Binding("escape", "back", "back"),
        Binding("left", "turn(-1)", show=False, priority=True),
        Binding("right", "turn(1)", "tabs", key_display="←→", priority=True),
        Binding("s", "sort", "sort", tooltip="Sort by a column, or reverse the order"),
        Binding("slash", "filter", "filter", priority=True, tooltip="Filter the cases"),
        Binding("e", "export", "export", tooltip="Export the session"),
        Binding("y", "copy", "copy", tooltip="Copy the table, as Markdown"),
        Binding("enter", "enlarge", "enlarge", key_display="enter", tooltip="Enlarge the case"),
        Binding("p", "next_plot", "plots", tooltip="Show the next plot"),
        Binding("a", "next_axis", show=False, tooltip="Plot against the next swept axis"),
        Binding("m", "next_metric", show=False, tooltip="Plot the next figure of the sweep"),
        Binding("u", "edit", "use preset", tooltip="Use this session's preset in Setup"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._shown: ShownSession | None = None
        self._rows = CaseRows([])
        self._listed: list[CaseResult] = []
        self._sort = ("#", False)
        self._table = CaseTable()
        self._filter = FilterField("words that a row must have, such as train batch=8", self._table)
        self._view = CaseView()

    def compose_panels(self) -> ComposeResult:
        yield Static("No results yet. r runs the plan, and 4 lists saved sessions.", id="nothing")
        with Vertical(id="panels"):
            with VerticalScroll(id="verdicts", classes="panel"):
                yield Line()
            with VerticalGroup(id="cases", classes="panel"):
                yield Line(id="run-error", classes="problem")
                yield Line(id="shared-axes")
                yield self._filter
                yield self._table
            yield self._view

    def subject(self) -> str:
        started = self._shown.session.started_at if self._shown else None
        return started[:16].replace("T", " ") if started else ""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("focus_next", "focus_previous"):
            return True
        if self._shown is None or isinstance(self.focused, Input):
            return False
        can_run = self._shown.can_repeat and not self.workbench.is_measuring
        allowed = {
            "repeat": can_run,
            "repeat_case": can_run and bool(self._listed),
            "edit": self._shown.can_repeat,
            "back": self.has_class("-enlarged") or bool(self._filter.value),
            "next_axis": self._view.has_sweep,
            "next_metric": self._view.has_sweep,
        }
        return allowed.get(action, True)

    def update_panels(self) -> None:
        shown = self.workbench.shown_session
        self.set_class(shown is None, "-empty")
        if shown is self._shown:
            return
        self._shown = shown
        self._rows, self._sort = shown.rows if shown else CaseRows([]), ("#", False)
        self.remove_class("-enlarged")
        with self._filter.prevent(Input.Changed):
            self._filter.action_drop()
        self.query_one("#run-error", Line).show((shown and shown.error) or "")
        self.query_one("#shared-axes", Line).show(self._rows.labels.title())
        tuning = shown.session.tuning if shown else None
        self._arrange((tuning.winner or tuning.nearest_miss or tuning.plain) if tuning else None)

    def on_resize(self) -> None:
        self._show_case()

    def on_input_changed(self) -> None:
        self._arrange()

    def on_row_table_moved(self) -> None:
        # The cursor is painted first, so a held key skips the cases that it passes.
        self.call_after_refresh(self._current_view)

    def on_row_table_double_clicked(self) -> None:
        self.action_enlarge()

    def on_row_table_heading_clicked(self, event: RowTable.HeadingClicked) -> None:
        if event.index < len(self._table.kept):
            self._sort_by(self._rows.headings[self._table.kept[event.index]])

    def action_repeat(self) -> None:
        if self._shown:
            self.workbench.run_preset(self._shown.preset)

    def action_repeat_case(self) -> None:
        if self._shown and (case := self._table.highlighted):
            self.workbench.run_preset(partial(self._shown.preset_for, case.id))

    def action_edit(self) -> None:
        if self._shown:
            self.workbench.edit(self._shown.path)

    def action_export(self) -> None:
        if self._shown:
            export(self.workbench, self._shown)

    def action_copy(self) -> None:
        rows = (self._rows.cells[place] for place in self._table.order)
        table = markdown_table(self._rows.headings, rows, (c.is_number for c in self._rows.columns))
        self.workbench.copy("\n".join([*table, ""]), "The table")

    def action_sort(self) -> None:
        by = self._sort[0]
        offers = [
            Offer(name, "again reverses it" if name == by else "") for name in self._rows.sortable
        ]
        self.app.push_screen(PickDialog("Sort by", offers, str, current=by), self._sort_by)

    def action_filter(self) -> None:
        self.remove_class("-enlarged")
        self._filter.start()

    def action_back(self) -> None:
        if self.has_class("-enlarged"):
            self.action_enlarge()
        else:
            self._filter.action_drop()

    def action_enlarge(self) -> None:
        self.toggle_class("-enlarged")
        self.set_focus(self.query_one("#page") if self.has_class("-enlarged") else self._table)

    def action_turn(self, step: int) -> None:
        self._current_view().turn(step)

    def action_next_plot(self) -> None:
        self._current_view().next_plot()

    def action_next_axis(self) -> None:
        self._current_view().next_axis()

    def action_next_metric(self) -> None:
        self._current_view().next_metric()

    def _sort_by(self, heading: str | None) -> None:
        if heading in self._rows.sortable:
            self._sort = (heading, self._sort == (heading, False))
            self._arrange()

    def _arrange(self, at_case: str | None = None) -> None:
        rows, (by, descending) = self._rows, self._sort
        order = rows.arranged(self._filter.value, by, descending=descending)
        self._listed = [rows.cases[place] for place in order]
        self._table.show(rows, order, sort=self._sort)
        self._table.move_to_case(at_case)
        if shown := self._shown:
            session = shown.session
            some = f"; {len(order):,} shown" if len(order) < len(rows.cases) else ""
            title = f"{session.name}: {summary(session)}{some}"
            set_titles(self.query_one("#cases"), title, "" if shown.error else str(shown.path))
        self._show_case()

    def _current_view(self) -> CaseView:
        if self._table.highlighted is not self._view.case:
            self._show_case()
        return self._view

    def _show_case(self) -> None:
        if not self.app.is_running:
            return
        case, panel = self._table.highlighted, self.query_one("#verdicts")
        self._view.show(case, self._rows, self._listed)
        session = self._shown.session if self._shown else None
        lead = self._shown.lead if self._shown else None
        has_verdict = session and (session.comparisons or session.gate or session.tuning)
        panel.display = bool(lead or has_verdict)
        if session and panel.display:
            counts = Counter(comparison.verdict for comparison in session.comparisons)
            verdicts = ", ".join(f"{number} {verdict}" for verdict, number in counts.most_common())
            compared = f"{plural(len(session.comparisons), 'comparison')}: {verdicts}"
            set_titles(
                panel, "What to ship" if session.tuning else compared if verdicts else "Answer"
            )
            most = 6 if self.is_tall else 1
            lines = [Content.styled(lead, "bold")] if lead else []
            lines += _verdicts(session, self._rows.labels, case, most)
            panel.query_one(Line).show(Content("\n").join(lines))


def _verdicts(
    session: Session, labels: Labels, case: CaseResult | None, most: int
) -> Iterator[Content]:
    """The verdicts: all if they are few, and else those of the highlighted case."""
    if tuning := session.tuning:
        yield Content.styled(answer_of(session, tuning, labels), "bold")
        yield Content.styled(" ".join(race_notes(tuning)), "dim")
        return
    if gate := session.gate:
        yield Content.styled(gate_sentence(gate), f"bold {_VERDICT_COLOURS[gate.verdict]}")
    if searched := history_summary(session):
        yield Content(searched)
    shown = told_comparisons(session)
    if len(shown) > most and not is_history(session):
        shown = [found for found in shown if case and case.id in (found.baseline, found.candidate)]
    for found in shown:
        sentence = comparison_sentence(session, found, labels)
        lead = f"#{plain(found.candidate)} vs #{plain(found.baseline)}  ", "dim"
        yield Content.assemble(lead, (sentence, f"bold {_VERDICT_COLOURS.get(found.verdict, '')}"))
        if case and case.id == found.candidate and (rows := moved_table(found)):
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            for row in rows:
                line = "  ".join(["", *map(str.ljust, row, widths)]).rstrip()
                yield Content.styled(line, "dim" if row is rows[0] else "")
    if session.comparisons and not shown:
        yield Content.styled("The highlighted case is in none of them.", "dim")
