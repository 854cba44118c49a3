"""What the numbered screens share: the tab bar, the footer and the way to the app's state."""

from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from textual.app import ComposeResult
from textual.screen import Screen
from textual.widgets import Footer

from benchtui_tui.widgets.tab_bar import TabBar

if TYPE_CHECKING:
    from benchtui_tui.app import Workbench


class Page(Screen[None]):
    MODE: str

    @property
    def workbench(self) -> "Workbench":
        return cast("Workbench", self.app)

    def compose(self) -> ComposeResult:
        yield TabBar(list(self.app.MODES), self.MODE)
        yield from self.compose_panels()
        yield Footer()

    def compose_panels(self) -> ComposeResult:
        yield from ()

    def subject(self) -> str:
        """What the screen is about, for the corner of the tab bar."""
        return ""

    def update_panels(self) -> None:
        """Brings the panels up to date with the app's state."""

    def on_screen_resume(self) -> None:
        self.catch_up()

    def catch_up(self) -> None:
        if self.is_mounted:
            self.update_panels()
            self.update_tab_bar()
            self.refresh_bindings()

    def paint_run(self, then: Callable[[], None]) -> None:
        """The run has moved on. `then` tells the engine that painting is over."""
        run = self.workbench.active_run
        if self.is_mounted and not (run and run.live and run.live.is_timing):
            self.update_tab_bar()
        then()

    def update_tab_bar(self) -> None:
        run = self.workbench.active_run
        self.query_one(TabBar).show(self.subject(), run.status if run else "")
