"""An axis's values side by side, each one ticked or not."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.style import Style
from textual.widget import Widget

from benchtui.preset.values import AUTO

_GAP = 2


def tick(label: str, is_picked: bool) -> Content:
    """Textual's own check boxes differ only by colour, which NO_COLOR takes away."""
    if is_picked:
        return Content.assemble(("■ ", "$success"), (label, "bold"))
    return Content.assemble(("□ ", "dim"), label)


class ChoiceRow(Widget, can_focus=True):
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "move(-1)", show=False),
        Binding("right", "move(1)", show=False),
        Binding("space,enter", "pick", "pick", key_display="space"),
    ]

    @dataclass
    class Changed(Message):
        values: list[str]

    def __init__(self, choices: list[str]) -> None:
        super().__init__()
        self._notes = dict.fromkeys(choices, "")
        self._picked: list[str] = []
        self._cursor = 0

    def load(self, values: list[str]) -> None:
        self._picked = list(values)
        self._notes.update({value: "" for value in values if value not in self._notes})
        self.refresh(layout=True)

    def offer(self, notes: dict[str, str]) -> None:
        """Adds choices, each with a note and on a line of its own."""
        self._notes.update(notes)
        self.refresh(layout=True)

    def action_move(self, step: int) -> None:
        self._cursor = (self._cursor + step) % len(self._notes)
        self.refresh()

    def action_pick(self) -> None:
        value = list(self._notes)[self._cursor]
        if value in self._picked:
            self._picked.remove(value)
        else:
            # `auto` would only repeat one of the others.
            self._picked = [*(v for v in self._picked if AUTO not in (v, value)), value]
        if not self._picked and AUTO in self._notes:
            self._picked = [AUTO]
        self.refresh()
        self.post_message(self.Changed(list(self._picked)))

    def on_click(self, event: events.Click) -> None:
        if (index := event.style.meta.get("choice")) is not None:
            self._cursor = index
            self.action_pick()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(list(self._lines(width)))

    def render(self) -> Content:
        return Content("\n").join(self._lines(self.size.width))

    def _lines(self, width: int) -> Iterator[Content]:
        line = Content()
        for index, (value, note) in enumerate(self._notes.items()):
            cell = tick(value, value in self._picked).stylize(Style.from_meta({"choice": index}))
            if self.has_focus and index == self._cursor:
                cell = cell.stylize(
                    "underline $block-cursor-foreground on $block-cursor-background"
                )
            if note:
                cell = Content.assemble(cell, (f" {note}", "dim"))
            if line and (note or line.cell_length + _GAP + cell.cell_length > width):
                yield line
                line = Content()
            line = line + " " * _GAP + cell if line else cell
        yield line
