"""The catalogue as a list to tick, with a field that filters it or names any other model."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.message import Message
from textual.widgets import Input, OptionList
from textual.widgets.option_list import Option

from benchtui.preset.axes import AXES
from benchtui.preset.catalogue import catalogue
from benchtui.preset.models import locate_model, missing_path
from benchtui.preset.values import BadValue
from benchtui.view.text import count, plain
from benchtui_tui.widgets.choice_row import tick
from benchtui_tui.widgets.line import Line
from benchtui_tui.widgets.text_field import TextField

_SUMMARY_FROM_WIDTH = 50


class _ModelList(OptionList):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("space", "select", "pick")]


class ModelPicker(Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("down", "focus_list", show=False)]

    @dataclass
    class Changed(Message):
        models: list[str]

    def __init__(self) -> None:
        super().__init__(classes="panel")
        self._picked: list[str] = []
        self._own: list[str] = []  # outside the catalogue; they stay listed when unticked
        self._field = TextField("/ filter, or type a model")
        self._problem = Line(classes="problem")
        self._list = _ModelList(compact=True)

    def compose(self) -> ComposeResult:
        yield self._field
        yield self._problem
        yield self._list

    def load(self, models: list[str]) -> None:
        self._picked = list(models)
        self._own = [name for name in models if name not in catalogue()]
        self._field.clear()
        self._fill(models[0] if models else None)

    def focus_field(self) -> None:
        self.screen.set_focus(self._field)

    def action_focus_list(self) -> None:
        self.screen.set_focus(self._list)

    def on_resize(self) -> None:
        self._fill(self._highlighted())

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        self._problem.show("")
        self._fill(None if event.value else self._highlighted())

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        if event.value.strip():
            try:
                name = _existing_model(event.value)
            except BadValue as error:
                if (match := self._highlighted()) is None:
                    self._problem.show(str(error))
                    return
                name = match
            with self._field.prevent(Input.Changed):
                self._field.clear()
            self._set(name, is_picked=True)
        self.action_focus_list()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        if name := event.option_id:
            self._set(name, is_picked=name not in self._picked)

    def _set(self, name: str, *, is_picked: bool) -> None:
        self._picked = [other for other in self._picked if other != name] + [name] * is_picked
        if name not in catalogue() and name not in self._own:
            self._own.append(name)
        self._fill(name)
        self.post_message(self.Changed(list(self._picked)))

    def _highlighted(self) -> str | None:
        option = self._list.highlighted_option
        return option.id if option else None

    def _fill(self, highlight: str | None) -> None:
        options = list(self._options())
        names = [option.id for option in options]
        scrolled = self._list.scroll_y
        self._list.set_options(options)
        self._list.scroll_to(y=scrolled, animate=False, immediate=True)
        if (
            wanted := highlight
            if highlight and highlight in names
            else next(filter(None, names), "")
        ):
            self._list.highlighted = names.index(wanted)
        self.border_title = f"Models: {len(self._picked) or 'none'} picked"

    def _options(self) -> Iterator[Option]:
        typed = self._field.value.strip()
        words = typed.lower().split()
        groups = {"yours": [name for name in self._own if typed.lower() in name.lower()]}
        for name, entry in catalogue().items():
            if all(word in f"{name} {entry.family} {entry.summary}".lower() for word in words):
                groups.setdefault(entry.family, []).append(name)
        for title, names in groups.items():
            if names:
                yield Option(Content(title.upper()), disabled=True)
                yield from (Option(self._row(name), id=name) for name in names)
        if not any(groups.values()):
            advice = ("Enter adds it. Such as:", "hf:google-t5/t5-small", "hf:./folder")
            for line in (*advice, "timm:resnet50", "keras:MobileNetV2", "nets.py:build"):
                yield Option(Content(line), disabled=True)

    def _row(self, name: str) -> Content:
        if (entry := catalogue().get(name)) is None:
            shown, room = plain(name), max(self.size.width - 3, 20)
            return tick(
                shown if len(shown) <= room else f"…{shown[1 - room :]}", name in self._picked
            )
        summary = f"  {entry.summary}" * (self.size.width >= _SUMMARY_FROM_WIDTH)
        facts = f"{count(entry.parameters):>8}{summary}"
        return Content.assemble(tick(f"{name:14}", name in self._picked), (facts, "dim"))


def _existing_model(typed: str) -> str:
    name: str = AXES["model"].kind.parse(typed)
    if problem := missing_path(locate_model(name, Path.cwd())):
        raise BadValue(problem)
    return name
