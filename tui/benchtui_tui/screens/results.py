"""Screen 3: read a session."""

from collections.abc import Iterator
from typing import ClassVar

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from benchtui.preset.files import user_path
from benchtui.results import store
from benchtui.results.session import Session
from benchtui.view.details import case_details
from benchtui.view.labels import Labels
from benchtui.view.sentences import comparison_sentence, tally
from benchtui.view.text import plain, plural
from benchtui_tui.screens.open_file import Offer, OpenScreen
from benchtui_tui.screens.page import Page
from benchtui_tui.shown_session import ShownSession
from benchtui_tui.widgets.case_table import CaseTable
from benchtui_tui.widgets.line import Line
from benchtui_tui.widgets.step_chart import StepChart

_VERDICT_COLOURS = {"faster": "$success", "slower": "$error", "unclear": "$warning"}


class ResultsScreen(Page):
    MODE = "results"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "app.focus_next", "next panel"),
        Binding("o", "open_session", "open session"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._shown: ShownSession | None = None
        self._labels = Labels([])

    def compose_panels(self) -> ComposeResult:
        yield Static("No results yet. r runs the plan, and o opens a saved session.", id="nothing")
        with Vertical(id="panels"):
            with Vertical(id="cases", classes="panel"):
                yield Line(id="shared-axes")
                yield CaseTable()
            with VerticalScroll(id="verdicts", classes="panel") as verdicts:
                verdicts.border_title = "Comparisons"
                yield Line()
            with Horizontal(id="case"):
                with VerticalScroll(id="details", classes="panel"):
                    yield Line(id="warnings")
                    yield Static(id="facts")
                yield StepChart("This case has no timed steps.")
            yield Line(id="saved")

    def subject(self) -> str:
        started = self._shown.session.started_at if self._shown else None
        return f"run on {started[:16].replace('T', ' at ')}" if started else ""

    def update_panels(self) -> None:
        shown = self.workbench.shown_session
        self.set_class(shown is None, "-empty")
        if shown is None or shown is self._shown:
            return
        self._shown, session = shown, shown.session
        self._labels = Labels([case.config for case in session.cases])
        state = f" ({session.state})" * (session.state != "complete")
        title = f"{plain(session.name)}: {tally(session.cases) or 'no cases'}{state}"
        self.query_one("#cases").border_title = Content(title)
        self.query_one("#shared-axes", Line).show(self._labels.title())
        self.query_one("#verdicts").display = bool(session.comparisons)
        self.query_one("#verdicts Line", Line).show(Content("\n").join(self._verdicts(session)))
        self.query_one("#saved", Line).show(
            Content.styled(plain(shown.error), "$error")
            if shown.error
            else Content.assemble(("Saved to ", "dim"), plain(shown.path))
        )
        table = self.query_one(CaseTable)
        table.show(session.cases)
        table.move_cursor(row=0)
        table.focus()
        self._show_case()

    def on_data_table_row_highlighted(self) -> None:
        self._show_case()

    def action_open_session(self) -> None:
        # Their names start with the time, so this puts the newest first.
        paths = sorted(store.DEFAULT_FOLDER.glob("[!.]*"), reverse=True)
        offers = [Offer(str(path), path.name) for path in paths if path.suffix in store.SUFFIXES]
        self.app.push_screen(OpenScreen("session", offers, _read_session), self._open)

    def _open(self, shown: ShownSession | None) -> None:
        if shown is not None:
            self.workbench.shown_session = shown
            self.catch_up()

    def _verdicts(self, session: Session) -> Iterator[Content]:
        for comparison in session.comparisons:
            sentence = comparison_sentence(session, comparison, self._labels)
            yield Content.styled(sentence, f"bold {_VERDICT_COLOURS.get(comparison.verdict, '')}")

    def _show_case(self) -> None:
        table, details = self.query_one(CaseTable), self.query_one("#details")
        self.query_one("#case").visible = bool(table.cases)
        if not table.cases:
            return
        case = table.cases[table.cursor_row]
        details.border_title = Content(f"#{plain(case.id)} {self._labels.name(case.config)}")
        # Warnings go first, as a small terminal shows only the top of the details.
        self.query_one("#warnings", Line).show("\n".join(f"! {w.message}" for w in case.warnings))
        self.query_one("#facts", Static).update(case_details(replace(case, warnings=[])))
        details.scroll_home(animate=False)
        processes = case.latency.samples_s if case.latency else []
        samples_s = [sample_s for process in processes for sample_s in process]
        self.query_one(StepChart).show({plural(len(samples_s), "sample"): samples_s})


def _read_session(typed: str) -> ShownSession:
    path = user_path(typed)
    return ShownSession(store.load(path), path)
