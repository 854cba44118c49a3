"""A one-line field."""

from textual.widgets import Input


class TextField(Input):
    def __init__(self, placeholder: str) -> None:
        super().__init__(placeholder=placeholder, compact=True)
        self.cursor_blink = False  # a blink is a repaint, and a run may be going
