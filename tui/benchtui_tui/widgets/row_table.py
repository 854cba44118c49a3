"""A table with a row cursor, which draws only the rows in sight.

Textual's DataTable takes 0.4 s to fill with a thousand rows, and again at each filter.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, takewhile
from typing import ClassVar

from rich.cells import cell_len, set_cell_size
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from benchtui.view.columns import GAP
from benchtui_tui.widgets.styled_lines import StyledLines

Cell = tuple[str, str]  # text that is safe for a terminal, and its Rich style
_MARGIN = 3  # the cursor's mark and a space, and the scroll bar


@dataclass(frozen=True)
class Heading:
    text: str
    width: int
    is_number: bool = False
    priority: int = 0  # the highest is the first to go when room is short; 0 never goes


def widest(title: str, texts: Sequence[str]) -> int:
    return max(map(cell_len, {title, *texts}))


def elided(text: str, width: int) -> str:
    """A name cut to a width. Its end is kept, which is where paths and hub ids differ."""
    if cell_len(text) <= width:
        return text
    head = set_cell_size(text, width // 4).rstrip()
    return f"{head}…{set_cell_size(text[::-1], width - cell_len(head) - 1).rstrip()[::-1]}"


def told_apart(names: Iterable[str], width: int) -> dict[str, str]:
    """Each name, shortened. Those that would then be alike show where they differ."""
    groups: dict[str, list[str]] = defaultdict(list)
    for name in set(names):
        groups[elided(name, width)].append(name)
    shown = {}
    for short, alike in groups.items():
        shared = takewhile(lambda letters: len({*letters}) == 1, zip(*alike, strict=False))
        start = max(0, len([*shared]) - width // 3)
        for name in alike:
            part = Text(f"…{name[start:]}" if start else name)
            part.truncate(width, overflow="ellipsis")
            shown[name] = part.plain if len(alike) > 1 else short
    return shown


class RowTable(StyledLines, ScrollView, can_focus=True, inherit_bindings=False):
    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {"row-table--cursor", "row-table--header"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)"),
        Binding("down,j", "move(1)"),
        Binding("pageup", "turn(-1)"),
        Binding("pagedown", "turn(1)"),
        Binding("home", "move(-1e9)"),
        Binding("end", "move(1e9)"),
    ]

    class Moved(Message):
        """The user has moved the cursor."""

    class DoubleClicked(Message):
        pass

    @dataclass
    class HeadingClicked(Message):
        index: int

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.cursor = 0
        self.row_count = 0
        self._headings: Sequence[Heading] = ()
        self._row: Callable[[int], Sequence[Cell]] = lambda _: ()

    @property
    def room(self) -> int:
        return (self.size.width or self.app.size.width - 2) - _MARGIN

    def show_rows(
        self, headings: Sequence[Heading], count: int, row: Callable[[int], Sequence[Cell]]
    ) -> None:
        """Sets the rows. In one that is short of cells, the last takes the rest of the line."""
        self._headings, self.row_count, self._row = headings, count, row
        self.virtual_size = Size(0, count + 1)
        self.cursor = max(0, min(self.cursor, count - 1))
        self.refresh()

    def move_to(self, row: int) -> None:
        before, self.cursor = self.cursor, max(0, min(row, self.row_count - 1))
        top, in_sight = self.scroll_offset.y, self.size.height - 1
        wanted = min(self.cursor, max(top, self.cursor - in_sight + 1))
        if wanted != top and in_sight > 0:
            self.scroll_to(y=wanted, animate=False, force=True)
        if before != self.cursor:
            self.refresh_line(before + 1)
            self.refresh_line(self.cursor + 1)

    def action_move(self, step: float) -> None:
        self.move_to(self.cursor + int(step))
        self.post_message(self.Moved())

    def action_turn(self, pages: int) -> None:
        self.action_move(pages * max(1, self.size.height - 2))

    def on_resize(self) -> None:
        self.move_to(self.cursor)

    def on_click(self, event: events.Click) -> None:
        if (place := event.get_content_offset(self)) is None:
            return
        if place.y == 0:
            ends = accumulate(heading.width + GAP for heading in self._headings)
            if (index := next((i for i, x in enumerate(ends) if place.x <= x), None)) is not None:
                self.post_message(self.HeadingClicked(index))
        elif (row := self.scroll_offset.y + place.y - 1) < self.row_count:
            self.action_move(row - self.cursor)
            if event.chain == 2:
                self.post_message(self.DoubleClicked())

    def render_line(self, y: int) -> Strip:
        row = self.scroll_offset.y + y - 1
        if y == 0:
            line = self._line(" ", [(heading.text, "") for heading in self._headings], "header")
        elif row >= self.row_count:
            return Strip.blank(self.size.width, self.line_style)
        elif row == self.cursor:
            line = self._line("▸", self._row(row), "cursor")
        else:
            line = self._line(" ", self._row(row))
        return self.as_strip(line, self.scrollable_content_region.width)

    def _line(self, mark: str, cells: Sequence[Cell], part: str | None = None) -> Text:
        line = Text(mark, self.get_component_rich_style(f"row-table--{part}") if part else "")
        for index, (heading, (text, style)) in enumerate(zip(self._headings, cells, strict=False)):
            line.append(" " * (GAP if index else 1))
            if index == len(cells) - 1 and (
                index < len(self._headings) - 1 or not heading.is_number
            ):
                line.append(text, style)
            else:
                text = elided(text, heading.width)
                padding = " " * (heading.width - cell_len(text))
                line.append(padding + text if heading.is_number else text + padding, style)
        line.rstrip()
        line.pad_right(max(0, self.scrollable_content_region.width - line.cell_len))
        return line
