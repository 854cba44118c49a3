"""What a screen is for, and its keys."""

import textwrap
from collections.abc import Iterator
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from benchtui_tui.dialogs.dialog import Dialog
from benchtui_tui.screens.page import Page

_TERM_WIDTH, _MEANING_WIDTH = 8, 62
_MOVING = {
    "1-5": "Switch screens. A run goes on while you look",
    "tab": "Go to the next panel. The arrows move inside it",
    "esc": "Leave a text field, so that letters are keys again",
    ":": "Search all commands",
}


class HelpDialog(Dialog[None]):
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
            parts = {"Here": page.HINTS | own, "Words": page.WORDS, "Anywhere": _MOVING | shared}
            yield Static(Content("\n").join([Content(page.ABOUT), *_glossary(parts)]))


def _glossary(parts: dict[str, dict[str, str]]) -> Iterator[Content]:
    for title, meanings in parts.items():
        if meanings:
            yield Content.styled(f"\n{title}", "bold")
        for term, meaning in meanings.items():
            lines = f"\n{'':{_TERM_WIDTH}}".join(textwrap.wrap(meaning, _MEANING_WIDTH))
            yield Content.assemble((term.ljust(_TERM_WIDTH), "bold $primary"), lines)
