"""What a screen is for, and its keys."""

from typing import ClassVar

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Static

from benchtui_tui.screens.page import Page

_MOVING = {
    "1-5": "Switch screens. A run goes on while you look",
    "tab": "Go to the next panel. The arrows move inside it",
    "esc": "Leave a text field, so that letters are keys again",
    ":": "Search all commands",
}


class HelpDialog(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,question_mark,q", "dismiss")]

    def __init__(self, page: Page) -> None:
        super().__init__()
        self._page = page

    def compose(self) -> ComposeResult:
        page = self._page
        own = {c.key: c.meaning for c in page.commands() if c.owner is page}
        shared = {
            command.key: command.meaning
            for command in page.commands()
            if command.key not in (*own, "?") and not command.key.isdigit()
        }
        with VerticalScroll(classes="dialog") as dialog:
            dialog.border_title = f"Help: {page.MODE.title()}"
            dialog.border_subtitle = "↑↓ scroll, esc closes"
            yield Static(page.ABOUT, markup=False)
            parts = {"Here": page.HINTS | own, "Words": page.WORDS, "Anywhere": _MOVING | shared}
            for title, meanings in parts.items():
                if meanings:
                    yield Static(title, classes="heading")
                    yield Static(_glossary(meanings))


def _glossary(meanings: dict[str, str]) -> Table:
    grid = Table.grid(padding=(0, 1))
    grid.add_column(style="bold blue", min_width=7, no_wrap=True)
    for term, meaning in meanings.items():
        grid.add_row(Text(term), Text(meaning))
    return grid
