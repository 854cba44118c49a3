"""A question with a yes and a no."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, VerticalGroup
from textual.content import Content
from textual.widgets import Button, Static

from benchtui.view.text import plain
from benchtui_tui.dialogs.dialog import Dialog


class ConfirmDialog(Dialog[bool]):
    AUTO_FOCUS = "#no"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "dismiss(True)"),
        Binding("n,escape", "dismiss(False)"),
        Binding("left,right", "app.focus_next"),
    ]

    def __init__(self, question: str, consequence: str) -> None:
        super().__init__()
        self._text = Content.assemble((plain(question), "bold"), "\n", plain(consequence))

    def compose(self) -> ComposeResult:
        with VerticalGroup(classes="dialog"):
            yield Static(self._text)
            with HorizontalGroup():
                yield Button("y  yes", id="yes", compact=True)
                yield Button("n  no", id="no", compact=True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.dismiss(event.button.id == "yes")
