"""The keys, on one page."""

from collections.abc import Iterator
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Static

_KEYS = {
    "Anywhere": {
        "1 2 3": "Setup, Run, Results. A run goes on while you look",
        "r": "run the plan that Setup shows",
        "x": "stop the run. Finished cases stay saved",
        "tab": "next panel or field; arrows move inside it",
        "esc": "leave a text field, so that letters are keys again",
        "q": "quit",
    },
    "Setup": {
        "space": "pick or drop a value. Each combination is a case",
        "/": "filter models, or type hf:…, timm:… or nets.py:build",
        "o": "open a preset",
        "y": "copy the command that runs the plan without the app",
    },
    "Run": {"n": "skip this case", "l": "show or hide the worker's log"},
    "Results": {"↑ ↓": "a case's details. ! marks a warning", "o": "open a saved session"},
}


class HelpScreen(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,question_mark,q", "dismiss")]

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = "Keys", "esc closes"
            yield Static(Content("\n").join(_lines()))


def _lines() -> Iterator[Content]:
    for place, keys in _KEYS.items():
        yield Content.styled(place, "bold")
        for key, meaning in keys.items():
            yield Content.assemble((f"  {key:7}", "bold $primary"), meaning)
