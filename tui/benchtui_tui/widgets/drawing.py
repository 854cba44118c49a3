"""Text that is drawn to the size of its panel."""

import textwrap
from collections.abc import Callable, Sequence
from typing import Any

from rich.text import Text
from textual.strip import Strip

from benchtui_tui.widgets.styled_lines import StyledLines


class Drawing(StyledLines):
    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._draw: Callable[..., Sequence[Text]] = lambda *_: []
        self._data: tuple[Any, ...] = ()
        self._lines: Sequence[Text] | None = None

    def show(self, draw: Callable[..., Sequence[Text]], *data: Any) -> None:
        """Shows the lines that `draw` makes of the data, the width and the height."""
        if (draw, data) != (self._draw, self._data):
            self._draw, self._data, self._lines = draw, data, None
            self.refresh()

    def on_resize(self) -> None:
        self._lines = None
        self.refresh()

    def render_line(self, y: int) -> Strip:
        if self._lines is None:
            self._lines = self._draw(*self._data, *self.size)
        line = self._lines[y] if y < len(self._lines) else Text()
        return self.as_strip(line, self.size.width)


def notice(message: str, width: int, height: int) -> list[Text]:
    """What a drawing says while it has nothing to draw."""
    lines = textwrap.wrap(message, max(1, width))
    above = [Text()] * ((height - len(lines)) // 2)
    return [*above, *(Text(line.center(width), "dim") for line in lines)]
