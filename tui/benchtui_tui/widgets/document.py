"""Scrolls a Rich renderable of any length, and lays it out in the background."""

from collections.abc import Callable

from rich.console import Console, RenderableType
from rich.text import Text
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from benchtui.errors import BenchtuiError
from benchtui.view.text import plain
from benchtui_tui.background import Latest
from benchtui_tui.widgets.styled_lines import StyledLines

Maker = Callable[[int], RenderableType]  # is given the width


def laid_out(renderable: RenderableType, width: int) -> list[Strip]:
    console = Console(width=width, markup=False, highlight=False, emoji=False, legacy_windows=False)
    options = console.options.update(width=width)
    options.encoding = "utf-8"
    return [Strip(line) for line in console.render_lines(renderable, options, pad=False)]


class Document(StyledLines, ScrollView, can_focus=True):
    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._make: Maker | None = None
        self._width = 0
        self._lines: list[Strip] = []
        self._layout = Latest(self)

    def show(self, make: Maker, *, keep_place: bool = False) -> None:
        """Shows what `make` gives, or our own error from it. It runs in a thread."""
        self._make = make
        if not keep_place:
            self.scroll_to(y=0, animate=False)
        self._lay_out()

    def on_resize(self) -> None:
        if self.scrollable_content_region.width != self._width:
            self._lay_out()

    def render_line(self, y: int) -> Strip:
        y += self.scroll_offset.y
        line = self._lines[y] if y < len(self._lines) else Strip([])
        return line.apply_style(self.line_style).adjust_cell_length(self._width, self.line_style)

    def _lay_out(self) -> None:
        width = self._width = self.scrollable_content_region.width
        if (make := self._make) and width > 0:
            self._layout.ask(lambda: laid_out(make(width), width), self._take)

    def _take(self, lines: list[Strip] | BenchtuiError) -> None:
        if isinstance(lines, BenchtuiError):
            lines = laid_out(Text(plain(lines, lines=True), "red"), max(1, self._width))
        if lines != self._lines:
            self._lines = lines
            self.virtual_size = Size(0, len(lines))
            self.refresh()
