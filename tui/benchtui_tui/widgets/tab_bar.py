"""The top line: the numbered screens, what this one is about, and whether a run is going."""

from textual import events
from textual.content import Content
from textual.style import Style
from textual.widget import Widget

from benchtui.view.text import plain

_SHORTEST_SUBJECT = 8


class TabBar(Widget):
    ALLOW_SELECT = False

    def __init__(self, modes: list[str], current: str) -> None:
        super().__init__()
        self.auto_links = False
        self._modes = modes
        self._current = current
        self._said = ("", "")

    def show(self, subject: str, run_status: str) -> None:
        if (subject, run_status) != self._said:
            self._said = subject, run_status
            self.refresh()

    def on_click(self, event: events.Click) -> None:
        if mode := event.style.meta.get("mode"):
            self.app.switch_mode(mode)

    def render(self) -> Content:
        tabs = Content.styled(" benchtui ", "bold $primary")
        for digit, mode in enumerate(self._modes, 1):
            tab = Content.assemble((f" {digit}", "dim"), f" {mode.title()} ")
            if mode == self._current:
                tab = Content.styled(tab.plain, "bold reverse $primary")
            tabs += tab.stylize(Style.from_meta({"mode": mode}))
        subject, run_status = self._said
        status = Content.styled(f" {run_status} " if run_status else "", "bold $accent")
        room = self.size.width - tabs.cell_length - status.cell_length - 2
        about = Content.styled(plain(subject) if room >= _SHORTEST_SUBJECT else "", "dim")
        right = about.truncate(max(room, 1), ellipsis=True) + " " + status
        return tabs + " " * (self.size.width - tabs.cell_length - right.cell_length) + right
