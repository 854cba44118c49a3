"""What the dialogs share."""

from typing import TypeVar

from rich.segment import Segment
from textual import events
from textual.geometry import Region
from textual.screen import ModalScreen
from textual.strip import Strip

from benchtui_tui.textual_internals import painted_lines

Result = TypeVar("Result")


class Dialog(ModalScreen[Result]):
    """A modal over a faint still of the screen below. Textual's live tint takes 100 ms a frame."""

    def __init__(self) -> None:
        super().__init__()
        self._below = [strip.text for strip in painted_lines(self.app.screen)]

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        event.refresh_styles = False  # they have only just been worked out

    def render_lines(self, crop: Region) -> list[Strip]:
        style = self.rich_style
        lines = (self._below[y] if y < len(self._below) else "" for y in crop.line_range)
        return [
            Strip([Segment(line, style)]).crop_extend(crop.x, crop.right, style) for line in lines
        ]
