"""The workbench: its screens, the one run that it may have going, and how it ends."""

import asyncio
import contextlib
import signal
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual.app import App
from textual.binding import Binding, BindingType
from textual.notifications import SeverityLevel

from benchtui.errors import InputError
from benchtui.preset.schema import Preset
from benchtui.results import store
from benchtui.view.sentences import tally
from benchtui.view.text import plain
from benchtui_tui.draft import Draft
from benchtui_tui.screens.page import Page
from benchtui_tui.screens.setup import SetupScreen
from benchtui_tui.shown_session import ShownSession
from benchtui_tui.theme import THEME

if TYPE_CHECKING:
    from benchtui_tui.active_run import ActiveRun, EngineStarter

INTERRUPTED = 130
_LONGEST_STOP_S = 15  # after that, the engine is left to finish stopping alone


# These two bring in the plots and NumPy, which the first paint should not wait for.
def _run_screen() -> Page:
    from benchtui_tui.screens.run import RunScreen

    return RunScreen()


def _results_screen() -> Page:
    from benchtui_tui.screens.results import ResultsScreen

    return ResultsScreen()


class Workbench(App[None]):
    TITLE = "benchtui"
    CSS_PATH = "workbench.tcss"
    ENABLE_COMMAND_PALETTE = False
    MODES = {"setup": SetupScreen, "run": _run_screen, "results": _results_screen}  # noqa: RUF012
    DEFAULT_MODE = "setup"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (38, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            Binding(str(digit), f"switch_mode('{mode}')", mode, show=False)
            for digit, mode in enumerate(MODES, 1)
        ),
        Binding("r", "run", "run"),
        Binding("x", "stop", "stop"),
        Binding("question_mark", "help", "help"),
        Binding("q", "quit", "quit"),
    ]

    def __init__(
        self,
        preset: Preset | None = None,
        source: str | None = None,
        *,
        start_engine: "EngineStarter | None" = None,
    ) -> None:
        """`source` is the name or path that `preset` was read from, for the headless command."""
        super().__init__()
        self.animation_level = "none"
        self.register_theme(THEME)
        self.theme = THEME.name
        self.draft = Draft(preset, source) if preset else Draft.for_newcomer()
        self.active_run: ActiveRun | None = None  # kept after it ends, for the Run screen
        self.shown_session: ShownSession | None = None
        self._start_engine = start_engine
        self._is_leaving = False

    @property
    def is_measuring(self) -> bool:
        return self.active_run is not None and self.active_run.is_going

    def on_mount(self) -> None:
        if self.is_headless:
            return
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._on_signal)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return {"run": not self.is_measuring, "stop": self.is_measuring}.get(action, True)

    def tell(self, message: object, severity: SeverityLevel = "information") -> None:
        self.notify(plain(message, lines=True), severity=severity, markup=False)

    async def action_run(self) -> None:
        from benchtui_tui.active_run import ActiveRun

        setup = self.get_screen_stack("setup")[0]
        assert isinstance(setup, SetupScreen)
        if (plan := setup.replan()) is None or len(plan.obstacles) == len(plan.cases):
            await self.switch_mode("setup")
            self.tell("Nothing can run yet. The plan says why.", "warning")
            return
        try:
            path = store.claim(None, plan.preset.name)
        except InputError as error:
            self.tell(error, "error")
            return
        self.clear_notifications()  # or one would be repainted away in a timed step
        self.active_run = ActiveRun(plan.preset, path, self._paint_run)
        self.run_worker(self._follow(self.active_run))
        await self.switch_mode("run")
        self._update_page()

    def action_stop(self) -> None:
        if self.active_run:
            self.active_run.stop()
            self._update_page()

    def action_help(self) -> None:
        from benchtui_tui.screens.help import HelpScreen

        self.push_screen(HelpScreen())

    async def action_quit(self) -> None:
        from benchtui_tui.screens.confirm import ConfirmScreen

        def leave_if(confirmed: bool | None) -> None:
            if confirmed:
                self.run_worker(self._leave(0))

        if not self.is_measuring:
            self.exit()
        elif not isinstance(self.screen, ConfirmScreen):
            question = "Stop the run and quit?"
            self.push_screen(ConfirmScreen(question, "Finished cases stay saved."), leave_if)

    async def _follow(self, run: "ActiveRun") -> None:
        await run.follow(self._start_engine)
        if self._is_leaving:
            return
        if run.live:
            self.shown_session = ShownSession(run.live.session, run.path, run.error)
        is_watching = self.current_mode == "run" and isinstance(self.screen, Page)
        if run.live and is_watching:
            await self.switch_mode("results")
        elif run.live and not run.error:
            self.tell(f"The run has ended: {tally(run.live.session.cases)}. 3 shows the results.")
        elif not is_watching:
            self.tell(run.error, "error")
        self._update_page()

    def _paint_run(self, then: Callable[[], None]) -> None:
        if isinstance(self.screen, Page) and not self._is_leaving:
            self.screen.paint_run(then)
        else:
            then()

    def _update_page(self) -> None:
        if isinstance(self.screen, Page):
            self.screen.catch_up()

    def _on_signal(self) -> None:
        self.call_later(self.run_worker, self._leave(INTERRUPTED))

    async def _leave(self, return_code: int) -> None:
        """Lets the engine save its session and end its workers first."""
        self._is_leaving = True
        run, message = self.active_run, None
        if run and run.is_going:
            run.stop()
            # After a hang-up nothing reads the terminal, and painting would block for good.
            with self.batch_update(), contextlib.suppress(TimeoutError):
                await asyncio.wait_for(run.ended.wait(), _LONGEST_STOP_S)
            outcome = "is still stopping" if run.is_going else "was stopped"
            message = run.error or f"The run {outcome}. Its session is {run.path}"
        self.exit(return_code=return_code, message=message and Text(plain(message)))
