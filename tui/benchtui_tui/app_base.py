"""What the screens and dialogs need of the app. They import this, and `app.py` imports them."""

from abc import abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from textual.app import App
from textual.notifications import SeverityLevel

from benchtui.preset.schema import Preset
from benchtui.view.text import plain
from benchtui_tui.draft import Draft
from benchtui_tui.shown_session import ShownSession

if TYPE_CHECKING:  # the first paint does not wait for the engine's client
    from benchtui_tui.active_run import ActiveRun


class WorkbenchBase(App[None]):
    """The state that the screens share, and the requests that lead from one screen to another."""

    def __init__(self, draft: Draft) -> None:
        super().__init__()
        self.draft = draft
        self.active_run: ActiveRun | None = None  # kept after it ends, for the Run screen
        self.shown_session: ShownSession | None = None

    @property
    def is_measuring(self) -> bool:
        return self.active_run is not None and self.active_run.is_going

    def tell(self, message: object, severity: SeverityLevel = "information") -> None:
        self.clear_notifications()
        timeout_s = 4 if severity == "information" else 10
        self.notify(plain(message, lines=True), severity=severity, timeout=timeout_s, markup=False)

    def copy(self, text: str, what: str) -> None:
        self.copy_to_clipboard(text)
        self.tell(f"{what} was sent to the terminal's clipboard.")

    @abstractmethod
    def open_session(self, path: Path) -> None:
        """Shows a saved session in Results."""

    @abstractmethod
    def edit(self, session_path: Path) -> None:
        """Puts a session's preset in Setup."""

    @abstractmethod
    def run_preset(self, find: Callable[[], Preset]) -> None:
        """Starts a run. `find` may raise `InputError`, which is shown."""

    @abstractmethod
    def resume(self, path: Path, *, retry: bool) -> None:
        """Runs a saved session's cases that have no result. `retry` adds those that failed."""
