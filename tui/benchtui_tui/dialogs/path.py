"""Asks for a path, and acts on it."""

from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalGroup
from textual.widgets import Input, Static

from benchtui.errors import BenchtuiError
from benchtui.user_files import user_path
from benchtui_tui.background import in_thread
from benchtui_tui.dialogs.dialog import Dialog
from benchtui_tui.widgets.line import Line
from benchtui_tui.widgets.text_field import TextField


class WouldReplace(BenchtuiError):
    def __init__(self, problem: object) -> None:
        super().__init__(f"{problem} Press enter again to replace it, or change the name.")


class PathDialog(Dialog[Path]):
    """A field for a path. `act` runs in a thread, told if this path has had a `WouldReplace`."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss")]

    def __init__(
        self, title: str, advice: str, suggestion: str, act: Callable[[Path, bool], Path]
    ) -> None:
        super().__init__()
        self._title = title
        self._advice = advice
        self._field = TextField("a path")
        self._field.value = suggestion if suggestion.isprintable() else ""
        self._act = act
        self._warned_of: Path | None = None

    def compose(self) -> ComposeResult:
        with VerticalGroup(classes="dialog") as dialog:
            dialog.border_title = self._title
            dialog.border_subtitle = "enter goes ahead, esc cancels"
            yield self._field
            yield Static(self._advice, classes="advice", markup=False)
            yield Line(classes="problem")

    def on_input_changed(self) -> None:
        self._warned_of = None
        self.query_one(Line).show("")

    async def on_input_submitted(self, event: Input.Submitted) -> None:
        if not (typed := event.value.strip()):
            return
        path = user_path(typed)
        try:
            done = await in_thread(lambda: self._act(path, path == self._warned_of))
        except (BenchtuiError, OSError, ValueError) as error:
            self._warned_of = path if isinstance(error, WouldReplace) else None
            self.query_one(Line).show(str(error))
        else:
            if self.is_active:
                self.dismiss(done)
