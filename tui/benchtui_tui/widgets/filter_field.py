"""A field above a table, which is there only while it is used."""

from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.widget import Widget

from benchtui_tui.widgets.text_field import TextField


class FilterField(TextField):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,down", "keep", "keep the filter"),
        Binding("escape", "drop", "drop it"),
    ]

    def __init__(self, placeholder: str, table: Widget) -> None:
        super().__init__(placeholder)
        self._table = table
        self.display = False

    def start(self) -> None:
        self.display = True
        self.screen.set_focus(self)

    def action_keep(self) -> None:
        self.screen.set_focus(self._table)
        self.display = bool(self.value.strip())

    def action_drop(self) -> None:
        self.clear()
        self.action_keep()
