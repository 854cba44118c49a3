"""The workbench: its screens, the one run that it may have going, and how it ends."""

import asyncio
import contextlib
import importlib
import signal
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, cast

from rich.terminal_theme import TerminalTheme
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widget import AwaitMount

from benchtui.errors import BenchtuiError, InputError
from benchtui.preset.schema import Preset
from benchtui.results.session import destination
from benchtui.view.sentences import tally
from benchtui.view.text import plain
from benchtui_tui import theme
from benchtui_tui.app_base import WorkbenchBase
from benchtui_tui.background import Latest
from benchtui_tui.dialogs.help import HelpDialog
from benchtui_tui.dialogs.palette import command_palette, theme_picker
from benchtui_tui.draft import Draft
from benchtui_tui.screens.page import Page
from benchtui_tui.screens.setup import SetupScreen
from benchtui_tui.shown_session import ShownSession

if TYPE_CHECKING:
    from benchtui_tui.active_run import ActiveRun, EngineStarter

INTERRUPTED = 130
_LONGEST_STOP_S = 15  # after that, the engine is left to finish stopping alone
_CATCH_UP_S = 0.001
_SLOW_TO_OPEN_BYTES = 2 * 2**20
_PAGES = ("setup", "run", "results", "sessions", "system")


def _page_class(mode: str) -> type[Page]:
    """A mode's screen, imported when needed so that the first paint waits for only one."""
    module = importlib.import_module(f"benchtui_tui.screens.{mode}")
    return cast("type[Page]", getattr(module, f"{mode.title()}Screen"))


def _new_page(mode: str) -> Page:
    return _page_class(mode)()


class Workbench(WorkbenchBase):
    TITLE = "benchtui"
    CSS_PATH = "workbench.tcss"
    ENABLE_COMMAND_PALETTE = False  # Textual's own shows no keys, and animates while it searches
    MODES = {mode: partial(_new_page, mode) for mode in _PAGES}  # noqa: RUF012
    DEFAULT_MODE = "setup"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "run", "run", tooltip="Run the plan that Setup shows"),
        Binding("x", "stop", "stop", tooltip="Stop the run. Finished cases stay saved"),
        *(
            Binding(str(n), f"switch_mode('{mode}')", show=False, tooltip=f"Go to {mode.title()}")
            for n, mode in enumerate(_PAGES, 1)
        ),
        Binding("t", "choose_theme", show=False, tooltip="Choose a theme"),
        Binding("question_mark", "help", "help", tooltip="Explain this screen and its keys"),
        Binding("colon,ctrl+p", "palette", "commands"),
        Binding("q", "quit", "quit", tooltip="Quit"),
        Binding("ctrl+c", "quit", show=False),
    ]

    def __init__(
        self, draft: Draft | None = None, *, start_engine: "EngineStarter | None" = None
    ) -> None:
        super().__init__(draft or Draft.for_newcomer())
        self.animation_level = "none"
        self.register_theme(theme.DARK)
        self.register_theme(theme.LIGHT)
        remembered = theme.remembered_theme()
        self.theme = remembered if remembered in self.available_themes else theme.DARK.name
        self.stylesheet.set_variables(self.get_css_variables())
        self._parsed_for = self.theme
        self._start_engine = start_engine
        self._opening = Latest(self)
        self._is_leaving = self._is_returning = False

    @property
    def ansi_theme(self) -> TerminalTheme:
        current = self.current_theme
        if current.ansi:
            return super().ansi_theme
        return theme.terminal_colours(current)

    def refresh_css(self, animate: bool = True) -> None:
        # Textual would parse every style sheet again at the start, and for each new screen.
        if self._parsed_for != self.theme:
            self._parsed_for = self.theme
            super().refresh_css(animate)

    def switch_mode(self, mode: str) -> AwaitMount:
        self._is_returning = any(mode == page.MODE for page in self._pages())
        return super().switch_mode(mode)

    def delay_update(self, delay: float = 0.05) -> None:
        # Textual holds back every change of screen, though only a new one has mounting to hide.
        super().delay_update(_CATCH_UP_S if self._is_returning else delay)

    def on_mount(self) -> None:
        if not self.is_headless:
            for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(number, self._on_signal)

    def on_ready(self) -> None:
        """Starts the background work, which can no longer delay the first frame."""
        self._setup.look_around()
        Latest(self).ask(lambda: [_page_class(mode) for mode in _PAGES], lambda _: None)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return {"run": not self.is_measuring, "stop": self.is_measuring}.get(action, True)

    def open_session(self, path: Path) -> None:
        asked_from = self.screen

        def show(opened: ShownSession | BenchtuiError) -> None:
            if isinstance(opened, BenchtuiError):
                self.tell(opened, "error")
            elif self.screen is asked_from:
                self.clear_notifications()
                self.shown_session = opened
                self._go_to("results")

        with contextlib.suppress(OSError):
            if path.stat().st_size > _SLOW_TO_OPEN_BYTES:
                self.tell(f"Opening {path.name}")
        self._opening.ask(partial(ShownSession.load, path), show)

    def edit(self, session_path: Path) -> None:
        try:
            self.draft = Draft.open(str(session_path))
        except InputError as error:
            self.tell(error, "error")
        else:
            self._go_to("setup")

    def run_preset(self, find: Callable[[], Preset]) -> None:
        try:
            preset = find()
            self._start_run(destination.claim(preset.name), preset)
        except InputError as error:
            self.tell(error, "error")

    def resume(self, path: Path, *, retry: bool) -> None:
        self._start_run(path, None, retry=retry)

    def action_run(self) -> None:
        if (plan := self._setup.current_plan()) and plan.can_run:
            self.run_preset(lambda: plan.preset)
        else:
            self._go_to("setup")
            self.tell("Nothing can run yet. The plan says why.", "warning")

    def action_stop(self) -> None:
        if self.active_run:
            self.active_run.stop()
            self._update_page()

    def action_help(self) -> None:
        if isinstance(self.screen, Page):
            self.push_screen(HelpDialog(self.screen))

    def action_palette(self) -> None:
        if isinstance(self.screen, Page):
            self.push_screen(*command_palette(self.screen))

    def action_choose_theme(self) -> None:
        self.push_screen(*theme_picker(self))

    async def action_quit(self) -> None:
        from benchtui_tui.dialogs.confirm import ConfirmDialog

        if not self.is_measuring:
            self.exit()
        elif not isinstance(self.screen, ConfirmDialog):
            question = ConfirmDialog("Stop the run and quit?", "Finished cases stay saved.")
            self.push_screen(question, lambda yes: self._leave_soon(0) if yes else None)

    def _start_run(self, path: Path, preset: Preset | None, *, retry: bool = False) -> None:
        from benchtui.measuring.subprocess_engine.client import Request
        from benchtui_tui.active_run import ActiveRun

        self.clear_notifications()  # or one would be repainted away in a timed step
        self.active_run = ActiveRun(Request(path, preset, retry), self._paint_run)
        for opened in self._pages():
            opened.make_way()
        self.run_worker(self._follow(self.active_run))
        self._go_to("run")

    async def _follow(self, run: "ActiveRun") -> None:
        await run.follow(self._start_engine)
        if self._is_leaving:
            return
        is_watching = self.current_mode == "run" and isinstance(self.screen, Page)
        # Someone who is reading another session keeps it.
        is_reading = self.current_mode == "results" and self.shown_session is not None
        if run.live and not is_reading:
            self.shown_session = ShownSession(run.live.session, run.path, run.error)
        if run.live and is_watching:
            self.switch_mode("results")
        elif run.live and not run.error:
            where = "4 lists it" if is_reading else "3 shows the results"
            self.tell(f"The run has ended: {tally(run.live.session.cases)}. {where}.")
        elif not is_watching:
            self.tell(run.error, "error")
        self._update_page()

    @property
    def _setup(self) -> SetupScreen:
        return cast("SetupScreen", self.get_screen_stack("setup")[0])

    def _pages(self) -> list[Page]:
        screens = []
        for mode in _PAGES:
            with contextlib.suppress(KeyError):  # a mode has no stack until it is first shown
                screens += self.get_screen_stack(mode)
        return [screen for screen in screens if isinstance(screen, Page)]

    def _go_to(self, mode: str) -> None:
        if mode == self.current_mode:
            self._update_page()
        else:
            self.switch_mode(mode)

    def _paint_run(self, then: Callable[[], None]) -> None:
        if isinstance(self.screen, Page) and not self._is_leaving:
            self.screen.paint_run(then)
        else:
            then()

    def _update_page(self) -> None:
        if isinstance(self.screen, Page):
            self.screen.catch_up()

    def _on_signal(self) -> None:
        self.call_later(self._leave_soon, INTERRUPTED)

    def _leave_soon(self, return_code: int) -> None:
        self.run_worker(self._leave(return_code))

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
            message = run.error or f"The run {outcome}. Its session is\n{run.path}"
        self.exit(return_code=return_code, message=message and Text(plain(message, lines=True)))
