"""A one-line field."""

from textual.widgets import Input

from benchtui.view.text import plain


class TextField(Input):
    def __init__(self, placeholder: str) -> None:
        super().__init__(placeholder=placeholder, compact=True)
        self.cursor_blink = False  # a blink is a repaint, and a run may be going

    def validate_value(self, value: str) -> str:
        return plain(value)  # a paste, or a preset's own text, may hold control characters
