"""Screen 2: watch the run."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from benchtui.view.live import LiveRun
from benchtui_tui.screens.page import Page
from benchtui_tui.widgets.case_table import CaseTable
from benchtui_tui.widgets.line import Line
from benchtui_tui.widgets.memory_chart import MemoryChart
from benchtui_tui.widgets.progress_panel import ProgressPanel
from benchtui_tui.widgets.step_chart import StepChart

# One frame lays the panels out, the next draws the plots' canvases, and the last shows them.
_FRAMES_IN_A_PAINT = 3


class RunScreen(Page):
    MODE = "run"
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "skip", "skip case"),
        Binding("l", "toggle_log", "log"),
    ]

    def compose_panels(self) -> ComposeResult:
        yield Static("Nothing has run yet. r runs the plan that Setup shows.", id="nothing")
        with Vertical(id="panels"):
            yield ProgressPanel()
            with Horizontal(id="charts"):
                yield StepChart("Shown once timing starts.")
                yield MemoryChart()
            with VerticalScroll(id="log", classes="panel") as log:
                log.border_title, log.border_subtitle = "Log", "l shows the plots"
                yield Line()
            with Vertical(id="queue", classes="panel") as queue:
                queue.border_title = "Queue"
                yield CaseTable()

    def subject(self) -> str:
        run = self.workbench.active_run
        return run.preset.name if run else ""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        allowed = {
            "skip": self.workbench.is_measuring,
            "toggle_log": self.workbench.active_run is not None,
        }
        return allowed.get(action, True)

    def action_skip(self) -> None:
        if run := self.workbench.active_run:
            run.skip()

    def action_toggle_log(self) -> None:
        self.toggle_class("-log")
        self.update_panels()
        log = self.query_one("#log")
        log.anchor()
        self.set_focus(log if self.has_class("-log") else None)

    def paint_run(self, then: Callable[[], None]) -> None:
        if self.is_mounted:
            self.update_panels()
            self.update_tab_bar()
        self._after_frames(_FRAMES_IN_A_PAINT, then)

    def update_panels(self) -> None:
        run = self.workbench.active_run
        self.set_class(run is None, "-empty")
        if run is None:
            return
        live = run.live
        self.query_one(ProgressPanel).follow(run)
        self._show_queue(live, run.is_going)
        if self.has_class("-log"):
            lines = "\n".join(live.log) if live else ""
            self.query_one("#log Line", Line).show(lines or "The workers have printed nothing.")
        else:
            self.query_one(StepChart).show(_samples_by_label(live) if live else {})
            self.query_one(MemoryChart).show(list(live.readings) if live else [])

    def _show_queue(self, live: LiveRun | None, is_going: bool) -> None:
        table = self.query_one(CaseTable)
        cases = live.session.cases if live else []
        running = live.running if live and is_going else []
        was_running = table.running_ids
        table.show(cases, running)
        if running != was_running and not table.has_focus:
            rows = [row for row, case in enumerate(cases) if case.id in running]
            table.move_cursor(row=max(rows, default=table.cursor_row))
        title = Content(f"Queue: {live.labels.title()}".removesuffix(": ") if live else "Queue")
        if (queue := self.query_one("#queue")).border_title != title.markup:
            queue.border_title = title

    def _after_frames(self, frames: int, then: Callable[[], None]) -> None:
        if frames == 0:
            then()
        else:
            self.call_after_refresh(partial(self._after_frames, frames - 1, then))


def _samples_by_label(live: LiveRun) -> dict[str, list[float]]:
    case_ids = live.running or list(live.samples_s)
    return {f"#{i} by sample": list(live.samples_s.get(i, ())) for i in case_ids}
