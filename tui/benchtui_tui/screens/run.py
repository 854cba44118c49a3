"""Screen 2: watch the run."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, HorizontalGroup, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from benchtui.view.live import LiveRun
from benchtui.view.text import plain
from benchtui_tui.case_rows import CaseRows
from benchtui_tui.plots.canvas import draw_plot
from benchtui_tui.plots.intervals import narrowing
from benchtui_tui.plots.machine import gauges
from benchtui_tui.plots.memory import live_memory_plot, timeline_plot
from benchtui_tui.plots.plot import Plot
from benchtui_tui.plots.race import standings
from benchtui_tui.plots.steps import step_plot
from benchtui_tui.screens.page import Page
from benchtui_tui.widgets.case_table import CaseTable
from benchtui_tui.widgets.drawing import Drawing, notice
from benchtui_tui.widgets.line import Line
from benchtui_tui.widgets.progress_panel import ProgressPanel
from benchtui_tui.widgets.titles import set_titles

_FRAMES_IN_A_PAINT = 2  # one lays the panels out, and the next fills those that were resized
_ROUNDS = "The comparison, round by round"
_LOG_TAIL = 20  # lines, while the log is a side panel


class RunScreen(Page):
    MODE = "run"
    ABOUT = (
        "Each case is measured in several fresh processes, and saved as it ends. While steps are "
        "timed, the screen changes only between blocks of them, so that it takes no core from "
        "the model."
    )
    HINTS: ClassVar[dict[str, str]] = {"↑ ↓": "Show another case's plots, running or finished"}
    WORDS: ClassVar[dict[str, str]] = {
        "round": "One fresh pair of processes in a comparison. They take turns",
        "ratio": "The candidate's time over the baseline's, with its 95% interval",
    }
    AUTO_FOCUS = "CaseTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "skip", "skip case", tooltip="Skip the case that is shown"),
        Binding("l", "toggle_log", "log", tooltip="Swap the plots for the workers' log, or back"),
        Binding("m", "toggle_memory", "memory", tooltip="Swap the comparison for memory, or back"),
        Binding("f,escape", "follow", "follow", tooltip="Follow the running case again"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._live: LiveRun | None = None
        self._case_id: str | None = None  # whose plots are shown
        self._is_pinned = False  # to a case that is not running
        self._prefers_memory = self._is_log_open = False

    def compose_panels(self) -> ComposeResult:
        yield Static("Nothing has run yet. r runs the plan that Setup shows.", id="nothing")
        with Vertical(id="panels"):
            with HorizontalGroup(id="now"):
                yield ProgressPanel()
                yield Drawing(id="machine", classes="panel")
            yield Line(id="run-warnings")
            with Horizontal(id="charts"):
                yield Drawing(id="steps", classes="panel")
                yield Drawing(id="memory", classes="panel")
            with Horizontal(id="below"):
                yield CaseTable(id="queue", classes="panel")
                yield Drawing(id="rounds", classes="panel")
                with VerticalScroll(id="log", classes="panel"):
                    yield Line()

    def on_mount(self) -> None:
        self.query_one("#log").anchor()
        for panel, title in (("machine", "Machine"), ("log", "Log"), ("rounds", _ROUNDS)):
            set_titles(self.query_one(f"#{panel}"), title)

    def subject(self) -> str:
        return self._live.session.name if self._live else ""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        is_measuring = self.workbench.is_measuring
        allowed = {
            "skip": is_measuring,
            "toggle_log": self.workbench.active_run is not None,
            "toggle_memory": self.is_narrow and self._is_comparing,
            "follow": is_measuring and self._is_pinned,
        }
        return allowed.get(action, True)

    def action_skip(self) -> None:
        run, live = self.workbench.active_run, self._live
        if run and live and live.watched:
            run.skip(live.watched[0])

    def action_toggle_log(self) -> None:
        self._is_log_open = not self._is_log_open
        self._show_log()
        self._arrange()
        self.set_focus(self.query_one("#log" if self._is_log_open else "#queue"))

    def action_toggle_memory(self) -> None:
        self._prefers_memory = not self._prefers_memory
        self.update_panels()

    def action_follow(self) -> None:
        self._is_pinned = False
        self.catch_up()

    def on_row_table_moved(self) -> None:
        if self._live and (case := self.query_one(CaseTable).highlighted):
            self._case_id, self._is_pinned = case.id, case.id not in self._live.tracks
            self.catch_up()

    def on_resize(self) -> None:
        self.call_after_refresh(self.catch_up)

    def paint_run(self, then: Callable[[], None]) -> None:
        self.catch_up()
        self._after_frames(_FRAMES_IN_A_PAINT, then)

    def update_panels(self) -> None:
        run = self.workbench.active_run
        self.set_class(run is None, "-empty")
        if run is None:
            return
        if run.live is not self._live:
            self._live, self._case_id, self._is_pinned = run.live, None, False
        self._show_queue(run.is_going)
        self.query_one(ProgressPanel).follow(run, with_machine=self.is_narrow)
        warnings = " ".join(reversed(run.live.warnings)) if run.live else ""
        self.query_one("#run-warnings", Line).show(warnings and f"! {warnings}")
        self._show_log()
        self._show_plots()
        self._arrange()

    @property
    def _is_comparing(self) -> bool:
        return self._live is not None and len(self._live.watched) > 1

    @property
    def _has_rounds(self) -> bool:
        return self._is_comparing and not self._is_pinned

    def _arrange(self) -> None:
        """Shows or hides each panel. A class on the screen would restyle all, which is slow."""
        has_rounds = self._has_rounds and not self.is_narrow
        shown = dict.fromkeys(("#charts", "#queue"), not self._is_log_open)
        shown["#rounds"] = has_rounds and not self._is_log_open
        shown["#log"] = self._is_log_open or (self.has_class("-wide") and not has_rounds)
        for panel, is_shown in shown.items():
            self.query_one(panel).display = is_shown

    def _show_queue(self, is_going: bool) -> None:
        table, live = self.query_one(CaseTable), self._live
        cases = live.session.cases if live else []
        rows = table.rows if cases == table.rows.cases else CaseRows(cases, table.rows)
        running = live.running if live and is_going else []
        table.show(rows, range(len(cases)), running=running)
        set_titles(table, "Queue", live.labels.title() if live else "")
        if live and self._case_id in running:
            live.followed, self._is_pinned = self._case_id, False
        elif live and running and not self._is_pinned:
            live.followed = self._case_id = running[0]
            table.move_to_case(running[-1] if self._is_comparing else running[0])

    def _show_log(self) -> None:
        lines = list(self._live.log) if self._live else []
        shown = "\n".join(lines if self._is_log_open else lines[-_LOG_TAIL:])
        nothing = Content.styled("The workers have printed nothing.", "dim")
        self.query_one("#log Line", Line).show(shown or nothing)

    def _show_plots(self) -> None:
        live, steps, memory, whose = self._live, None, None, ""
        is_live = live is not None and self._case_id in live.tracks
        if live and is_live:
            tracks = {case_id: live.tracks[case_id] for case_id in live.watched}
            steps = step_plot({f"#{plain(i)}": list(t.samples_s) for i, t in tracks.items()})
            memory = live_memory_plot({i: track.readings for i, track in tracks.items()})
        elif self._case_id and (case := self.query_one(CaseTable).highlighted):
            processes, whose = case.latency.samples_s if case.latency else [], f"#{case.id}: "
            steps = step_plot({f"#{plain(case.id)}": [s for one in processes for s in one]})
            memory = timeline_plot(case)
        if live is None or live.running:
            readings = list(live.leading.readings) if live else []
            self.query_one("#machine", Drawing).show(gauges, readings)

        left, right = self.query_one("#steps", Drawing), self.query_one("#memory", Drawing)
        _draw(left, steps, whose, "Step time", "Shown once timing starts.", "by sample")
        right.display = not (self.is_narrow and live and live.session.tuning)  # names need the room
        if live and (tuning := live.session.tuning):
            names = [live.name(one.case_id) for one in tuning.contenders]
            left.show(standings, (tuning, names))
            left_over = len(live.session.cases) - live.finished
            set_titles(
                left, f"The race: round {tuning.rounds + 1}, {left_over} left", "gain so far"
            )
        rounds = list(live.rounds) if live else []
        self.query_one("#rounds", Drawing).show(narrowing, rounds)
        if self._has_rounds and self.is_narrow and not self._prefers_memory:
            right.show(narrowing, rounds)
            set_titles(right, _ROUNDS)
        else:
            _draw(right, memory, whose, "Memory", "Shown once a worker has started.")

    def _after_frames(self, frames: int, then: Callable[[], None]) -> None:
        if frames == 0:
            then()
        else:
            # The panels ask for a frame on their next turn. Before it, none would be waited for.
            rest = partial(self._after_frames, frames - 1, then)
            asyncio.get_running_loop().call_soon(self.call_after_refresh, rest)


def _draw(
    panel: Drawing, plot: Plot | None, whose: str, title: str, while_empty: str, x: str = ""
) -> None:
    if plot is None:
        panel.show(notice, "This case has no such figures." if whose else while_empty)
        set_titles(panel, whose + title)
    else:
        panel.show(draw_plot, plot)
        legend = Text("  ").join([*plot.legend(), Text(x)] if x else plot.legend())
        set_titles(panel, whose + plot.title, Content.from_rich_text(legend))
