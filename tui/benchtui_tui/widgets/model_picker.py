"""Models as a list to tick, with a field that searches them or names any other."""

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

from benchtui.errors import BenchtuiError
from benchtui.preset.catalogue import catalogue
from benchtui.preset.mistakes import BadValue
from benchtui.preset.models import locate_model, missing_path
from benchtui.preset.search import builders_in, cached_models, library_models
from benchtui.preset.values import parse
from benchtui.spec.axes import AXES
from benchtui.view.text import count, plain
from benchtui_tui.background import Latest
from benchtui_tui.widgets.line import Line
from benchtui_tui.widgets.row_table import elided
from benchtui_tui.widgets.text_field import TextField
from benchtui_tui.widgets.ticks import tick

_FRAMEWORKS_FROM_WIDTH = 34
_SUMMARY_FROM_WIDTH = 80
_MOST_IN_A_GROUP = 30
_OTHER_FORMS = ("hf:google-t5/t5-small", "hf:./folder", "nets.py:build")


class _ModelList(OptionList):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("space", "select", "pick")]


class ModelPicker(Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "focus_list"),
        Binding("escape", "clear", "leave the search"),
    ]

    @dataclass
    class Changed(Message):
        models: list[str]

    def __init__(self) -> None:
        super().__init__(classes="panel")
        self._picked: list[str] = []
        self._gives_way = False
        self._cached: list[str] = []
        self._own: list[str] = []  # outside the catalogue; they stay listed when unticked
        self._builders: list[str] = []
        self._libraries: tuple[str, ...] = ()
        self._field = TextField("/ search, or type one")
        self._field.can_focus = False  # so that tab goes from panel to panel
        self._problem = Line(classes="problem")
        self._list = _ModelList(compact=True)
        self._about = Line(id="model-help")

    def compose(self) -> ComposeResult:
        yield from (self._field, self._problem, self._list, self._about)

    def load(self, models: list[str], *, gives_way: bool) -> None:
        """With `gives_way`, the first choice replaces these."""
        self._picked, self._gives_way = list(models), gives_way
        self._own = [name for name in models if name not in catalogue()]
        self._field.clear()
        self._fill(models[0] if models else None)

    def look_for_more(self) -> None:
        def take(found: tuple[list[str], list[str], tuple[str, ...]] | BenchtuiError) -> None:
            if not isinstance(found, BenchtuiError):
                self._builders, self._cached, self._libraries = found
                if self._builders or self._cached or self._field.value:
                    self._fill(self._highlighted())

        Latest(self).ask(lambda: (builders_in(Path.cwd()), cached_models(), library_models()), take)

    def focus_field(self) -> None:
        self._field.can_focus = True
        self.screen.set_focus(self._field)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "clear" or self.screen.focused is self._field or bool(self._field.value)

    def action_focus_list(self) -> None:
        self.screen.set_focus(self._list)

    def action_clear(self) -> None:
        self._field.clear()
        self.action_focus_list()

    def on_click(self) -> None:
        if self._field.region.contains_point(self.app.mouse_position):
            self.focus_field()

    def on_resize(self) -> None:
        self._fill(self._highlighted())

    def on_input_blurred(self) -> None:
        self._field.can_focus = not self.app.app_focus

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        self._problem.show("")
        self._fill(None if event.value else self._highlighted())
        self.refresh_bindings()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        if event.value.strip():
            if (name := self._highlighted()) is None:
                try:
                    name = _existing_model(event.value)
                except BadValue as error:
                    self._problem.show(str(error))
                    return
            with self._field.prevent(Input.Changed):
                self._field.clear()
            self._set(name, is_picked=True)
        self.action_focus_list()

    def on_option_list_option_highlighted(self) -> None:
        entry = catalogue().get(self._highlighted() or "")
        is_said = entry is None or self.size.width >= _SUMMARY_FROM_WIDTH
        self._about.show("" if entry is None or is_said else f"{entry.summary}.")

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        if name := event.option_id:
            self._set(name, is_picked=name not in self._picked)

    def _set(self, name: str, *, is_picked: bool) -> None:
        self._picked = [other for other in self._picked if other != name and not self._gives_way]
        self._gives_way = False
        if is_picked:
            self._picked.append(name)
        if name not in (*catalogue(), *self._own, *self._builders, *self._cached):
            self._own.append(name)
        self._fill(name)
        self.post_message(self.Changed(list(self._picked)))

    def _highlighted(self) -> str | None:
        option = self._list.highlighted_option
        return option.id if option else None

    def _fill(self, highlight: str | None) -> None:
        groups, exact = self._groups()
        options = list(self._options(groups))
        names = [option.id for option in options]
        scrolled = 0 if highlight is None else self._list.scroll_y
        self._list.set_options(options)
        self._list.scroll_to(y=scrolled, animate=False, immediate=True)
        if wanted := next((n for n in (highlight, exact, *names) if n and n in names), None):
            self._list.highlighted = names.index(wanted)
        self.border_title = f"Models: {len(self._picked) or 'none'} picked"

    def _groups(self) -> tuple[dict[str, list[str]], str | None]:
        """The models that match, by heading, and the one that the typed text names in full."""
        words = self._field.value.lower().split()

        def matches(text: str) -> bool:
            return all(word in text for word in words)

        own = dict.fromkeys([*self._own, *self._builders])
        groups = {"yours": [name for name in own if matches(name.lower())]}
        groups["on this machine"] = [name for name in self._cached if matches(name.lower())]
        for name, entry in catalogue().items():
            if matches(f"{name} {entry.family} {entry.summary}".lower()):
                groups.setdefault(entry.family, []).append(name)
        for name in self._libraries if words else ():
            if matches(name.lower()):
                groups.setdefault(name.partition(":")[0], []).append(name)
        try:
            exact = _existing_model(self._field.value)
        except BadValue:
            return groups, None
        found = [name for names in groups.values() for name in names]
        # Half of a library's name is a search, and not a model of its own.
        if exact in found or (found and exact.startswith(("timm:", "keras:"))):
            return groups, exact
        if groups["on this machine"] and not self._field.value.startswith("hf:"):
            return groups | {"as typed": [exact]}, None  # such as bert-base, beside bert-base-cased
        return {"as typed": [exact]} | groups, exact

    def _options(self, groups: dict[str, list[str]]) -> Iterator[Option]:
        listed: set[str] = set()
        for title, found in groups.items():
            if names := [name for name in found if name not in listed]:
                listed.update(names)
                yield Option(Content(title.upper()), disabled=True)
                most = len(names) if title == "yours" else _MOST_IN_A_GROUP
                yield from (Option(self._row(name), id=name) for name in names[:most])
                if more := len(names[most:]):
                    yield Option(Content(f"  and {more:,} more"), disabled=True)
        if not listed:
            for line in ("Nothing matches. Others:", *_OTHER_FORMS):
                yield Option(Content(line), disabled=True)

    def _row(self, name: str) -> Content:
        width = self.size.width
        if (entry := catalogue().get(name)) is None:
            return tick(elided(plain(name), max(width - 3, 20)), name in self._picked)
        about = f"{count(entry.parameters):>7}"
        if width >= _FRAMEWORKS_FROM_WIDTH:
            about += f"  {' '.join(entry.frameworks).replace('tensorflow', 'tf'):8}"
        if width >= _SUMMARY_FROM_WIDTH:
            about += f"  {entry.summary}"
        longest = max(map(len, catalogue()))
        return Content.assemble(tick(name.ljust(longest), name in self._picked), (about, "dim"))


def _existing_model(typed: str) -> str:
    name: str = parse(AXES["model"].kind, typed)
    if problem := missing_path(locate_model(name, Path.cwd())):
        raise BadValue(problem)
    return name
