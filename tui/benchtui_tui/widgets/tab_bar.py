"""The top line: the numbered screens, what this one is about, and whether a run is going."""

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Static

from benchtui.view.text import plain
from benchtui_tui.widgets.line import Line


class _Tab(Static):
    def __init__(self, digit: int, mode: str, is_current: bool) -> None:
        super().__init__(f"{digit} {mode.title()}", classes="tab" + " -current" * is_current)
        self._mode = mode

    def on_click(self) -> None:
        self.app.switch_mode(self._mode)


class TabBar(Horizontal):
    def __init__(self, modes: list[str], current: str) -> None:
        super().__init__()
        self._modes = modes
        self._current = current

    def compose(self) -> ComposeResult:
        yield Static("benchtui", id="brand")
        for digit, mode in enumerate(self._modes, 1):
            yield _Tab(digit, mode, mode == self._current)
        yield Line(id="subject")
        yield Line(id="run-status")

    def show(self, subject: str, run_status: str) -> None:
        self.query_one("#subject", Line).show(Content(plain(subject)))
        self.query_one("#run-status", Line).show(run_status)
