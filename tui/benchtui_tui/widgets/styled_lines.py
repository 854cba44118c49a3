"""For widgets that draw their own lines."""

from rich.style import Style
from rich.text import Text
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget


class StyledLines(Widget):
    """A widget that works out its style once a frame, as that is slower than drawing a line."""

    line_style = Style()

    def render_lines(self, crop: Region) -> list[Strip]:
        self.line_style = self.rich_style
        return super().render_lines(crop)

    def as_strip(self, line: Text, width: int) -> Strip:
        line = Text.assemble(line, end="")  # which makes its own style a span
        line.truncate(width, overflow="ellipsis", pad=True)
        return Strip(line.render(self.app.console)).apply_style(self.line_style)
