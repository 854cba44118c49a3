"""What the numbered screens share: the two bars, and the way to the app's state."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, cast

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.dom import DOMNode
from textual.screen import Screen

from benchtui_tui.app_base import WorkbenchBase
from benchtui_tui.widgets.key_bar import KeyBar
from benchtui_tui.widgets.tab_bar import TabBar

_MEDIUM_FROM_WIDTH, _WIDE_FROM_WIDTH, _TALL_FROM_HEIGHT = 110, 170, 34


@dataclass(frozen=True)
class Command:
    key: str
    meaning: str
    action: str
    owner: DOMNode

    @property
    def applies(self) -> bool:
        return bool(self.owner.check_action(self.action.partition("(")[0], ()))


class Page(Screen[None]):
    """A numbered screen. A binding's tooltip is its line in the help and in the palette."""

    MODE: ClassVar[str]
    ABOUT: ClassVar[str]
    HINTS: ClassVar[dict[str, str]] = {}  # the keys of its panels
    WORDS: ClassVar[dict[str, str]] = {}

    def __init__(self) -> None:
        super().__init__()
        self._theme = self.app.theme
        self._fit_terminal()

    @property
    def workbench(self) -> WorkbenchBase:
        return cast("WorkbenchBase", self.app)

    @property
    def is_whole(self) -> bool:
        """Whether its panels are there. Messages still arrive while the app takes them apart."""
        return self.is_mounted and self.app.is_running

    @property
    def is_narrow(self) -> bool:
        return self.app.size.width < _MEDIUM_FROM_WIDTH

    @property
    def is_tall(self) -> bool:
        return self.app.size.height >= _TALL_FROM_HEIGHT

    def compose(self) -> ComposeResult:
        yield TabBar(list(self.app.MODES), self.MODE)
        yield from self.compose_panels()
        yield KeyBar()

    def compose_panels(self) -> ComposeResult:
        yield from ()

    def commands(self) -> list[Command]:
        return [
            Command(self.app.get_key_display(binding), binding.tooltip, binding.action, owner)
            for owner in (self, self.app)
            for binding in owner.BINDINGS
            if isinstance(binding, Binding) and binding.tooltip
        ]

    def subject(self) -> str:
        """What the screen is about, for the corner of the tab bar."""
        return ""

    def update_panels(self) -> None:
        """Brings the panels up to date with the app's state."""

    def make_way(self) -> None:
        """Ends its background work, as a run is starting and must have the machine to itself."""

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        event.refresh_styles, self._theme = self._theme != self.app.theme, self.app.theme  # slow
        self.catch_up()

    def on_resize(self) -> None:
        self._fit_terminal()

    def catch_up(self) -> None:
        if self.is_whole:
            self.update_panels()
            self.update_bars()

    def paint_run(self, then: Callable[[], None]) -> None:
        """Shows that the run has moved on. `then` tells the engine that painting is over."""
        if self.is_whole:
            self.update_bars()
        then()

    def update_bars(self) -> None:
        run = self.workbench.active_run
        self.query_one(TabBar).show(self.subject(), run.status if run else "")
        self.query_one(KeyBar).update_keys()

    def _fit_terminal(self) -> None:
        """Sets the size classes. Textual's breakpoints apply only after a wrong first frame."""
        is_wide = self.app.size.width >= _WIDE_FROM_WIDTH
        classes = {"-narrow": self.is_narrow, "-wide": is_wide, "-tall": self.is_tall}
        classes |= {"-medium": not (self.is_narrow or is_wide), "-short": not self.is_tall}
        self.update_classes(classes, update=self.is_mounted, animate=False)
