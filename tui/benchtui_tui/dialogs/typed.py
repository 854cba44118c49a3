"""Asks for a line of text, such as a path, and acts on it."""

from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalGroup
from textual.widgets import Input, Static

from benchtui.errors import BenchtuiError, InputError
from benchtui.user_files import user_path
from benchtui_tui.background import in_thread
from benchtui_tui.dialogs.dialog import Dialog, Result
from benchtui_tui.widgets.line import Line
from benchtui_tui.widgets.text_field import TextField


class WouldReplace(BenchtuiError):
    def __init__(self, problem: object) -> None:
        super().__init__(f"{problem} Press enter again to replace it, or change the name.")


class TypedDialog(Dialog[Result]):
    """`act` runs in a thread, and is told if this text has had a `WouldReplace`."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss")]

    def __init__(
        self, title: str, advice: str, suggestion: str, act: Callable[[str, bool], Result]
    ) -> None:
        super().__init__()
        self._title = title
        self._advice = advice
        self._field = TextField("")
        self._field.value = suggestion if suggestion.isprintable() else ""
        self._act = act
        self._warned_of: str | None = None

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
        typed = event.value.strip()
        try:
            done = await in_thread(lambda: self._act(typed, typed == self._warned_of))
        except (BenchtuiError, OSError, ValueError) as error:
            self._warned_of = typed if isinstance(error, WouldReplace) else None
            self.query_one(Line).show(str(error))
        else:
            if self.is_active:
                self.dismiss(done)


def path_dialog(
    title: str, advice: str, suggestion: str, act: Callable[[Path, bool], Path]
) -> TypedDialog[Path]:
    def act_on(typed: str, may_replace: bool) -> Path:
        if not typed:
            raise InputError("Type a path.")
        return act(user_path(typed), may_replace)

    return TypedDialog(title, advice, suggestion, act_on)
