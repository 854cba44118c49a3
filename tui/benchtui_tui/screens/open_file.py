"""A dialog that opens one of some known files, or a typed path."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalGroup
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList

from benchtui.errors import InputError
from benchtui.view.text import plain
from benchtui_tui.widgets.line import Line
from benchtui_tui.widgets.text_field import TextField

Opened = TypeVar("Opened")


@dataclass(frozen=True)
class Offer:
    source: str  # what `read` is given
    name: str
    note: str = ""


class OpenScreen(ModalScreen[Opened]):
    """Stays open, with the reason, when `read` raises `InputError`."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss"),
        Binding("up", "move(-1)"),
        Binding("down", "move(1)"),
    ]

    def __init__(self, noun: str, offers: list[Offer], read: Callable[[str], Opened]) -> None:
        super().__init__()
        self._noun = noun
        self._offers = self._matching = offers
        self._read = read
        self._list = OptionList(compact=True)
        self._list.can_focus = False

    def compose(self) -> ComposeResult:
        with VerticalGroup(classes="dialog") as dialog:
            dialog.border_title = f"Open a {self._noun}"
            dialog.border_subtitle = "↑↓ choose, enter opens, esc cancels"
            yield TextField("filter, or type a path")
            yield self._list
            yield Line(classes="problem")

    def on_mount(self) -> None:
        self._filter("")
        if not self._offers:
            self.query_one(Line).show(f"There is no {self._noun} here yet. Type a path.")

    def on_input_changed(self, event: Input.Changed) -> None:
        self._filter(event.value.strip())

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if self._list.highlighted is not None:
            self._open(self._matching[self._list.highlighted].source)
        elif typed := event.value.strip():
            self._open(typed)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._open(self._matching[event.option_index].source)

    def action_move(self, step: int) -> None:
        if self._matching:
            self._list.highlighted = ((self._list.highlighted or 0) + step) % len(self._matching)

    def _filter(self, typed: str) -> None:
        self._matching = [offer for offer in self._offers if typed.lower() in offer.name.lower()]
        width = max((len(offer.name) for offer in self._matching), default=0)
        self._list.set_options(
            Content.assemble(plain(offer.name).ljust(width + 2), (offer.note, "dim"))
            for offer in self._matching
        )
        names = [offer.name for offer in self._matching]
        if names:
            self._list.highlighted = names.index(typed) if typed in names else 0
        self.query_one(Line).show("")

    def _open(self, source: str) -> None:
        try:
            opened = self._read(source)
        except (InputError, OSError) as error:
            self.query_one(Line).show(str(error))
        else:
            self.dismiss(opened)
