"""The common axes as a form. Their labels, choices and help come from their declarations."""

from dataclasses import dataclass
from typing import Any, ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, VerticalGroup, VerticalScroll
from textual.message import Message
from textual.widgets import Input, Static

from benchtui.preset.axes import AXES, Axis
from benchtui.preset.values import AUTO, BadValue, Choice, OrAuto
from benchtui.view.labels import heading
from benchtui.view.text import plain, size
from benchtui_tui.draft import CHOICE_AXES, TYPED_AXES, Draft
from benchtui_tui.widgets.choice_row import ChoiceRow
from benchtui_tui.widgets.line import Line
from benchtui_tui.widgets.text_field import TextField


class AxisField(HorizontalGroup):
    @dataclass
    class Changed(Message):
        axis: str
        values: list[Any] | None  # None while the field has a problem

    def __init__(self, axis: Axis) -> None:
        super().__init__(id=axis.name)
        self.axis = axis
        self.problem: str | None = None
        self.control = (
            TextField(str(axis.default)) if axis.name in TYPED_AXES else ChoiceRow(_choices(axis))
        )

    def compose(self) -> ComposeResult:
        yield Static(heading(self.axis.name).capitalize(), classes="label")
        with VerticalGroup():
            yield self.control
            yield Line(classes="problem")
            advice = ". A list sweeps it: 8, 32" * (self.axis.name in TYPED_AXES)
            yield Static(self.axis.help.replace("`", "") + advice, classes="help", markup=False)

    def load(self, values: list[Any]) -> None:
        if isinstance(self.control, ChoiceRow):
            self.control.load(values)
        else:
            with self.control.prevent(Input.Changed):
                self.control.value = ", ".join(map(str, values))
        self._show_problem(None)

    def on_choice_row_changed(self, event: ChoiceRow.Changed) -> None:
        self._show_problem(None if event.values else "Pick at least one.")
        self.post_message(self.Changed(self.axis.name, event.values or None))

    def on_input_changed(self, event: Input.Changed) -> None:
        values = None
        try:
            parsed = map(self.axis.kind.parse, event.value.replace(",", " ").split())
            values = list(dict.fromkeys(parsed)) or [self.axis.default]
            self._show_problem(None)
        except BadValue as error:
            self._show_problem(str(error))
        self.post_message(self.Changed(self.axis.name, values))

    def _show_problem(self, problem: str | None) -> None:
        self.problem = problem
        self.query_one(Line).show(problem or "")


class SettingsForm(VerticalScroll, can_focus=False, inherit_bindings=False):
    BORDER_TITLE = "Settings"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
    ]

    def __init__(self) -> None:
        super().__init__(classes="panel")
        self._fields = {name: AxisField(AXES[name]) for name in (*CHOICE_AXES, *TYPED_AXES)}

    def compose(self) -> ComposeResult:
        yield from self._fields.values()

    def on_mount(self) -> None:
        self.call_after_refresh(self._probe_cards)

    def load(self, draft: Draft) -> None:
        for name, field in self._fields.items():
            field.load(draft.values(name))

    def problems(self) -> list[str]:
        return [
            f"{heading(name).capitalize()}: {field.problem}"
            for name, field in self._fields.items()
            if field.problem
        ]

    def action_move(self, step: int) -> None:
        controls = [field.control for field in self._fields.values()]
        here = next((i for i, control in enumerate(controls) if control is self.screen.focused), 0)
        # `focus()` takes effect later, so a held key would lose steps.
        self.screen.set_focus(controls[(here + step) % len(controls)])

    @work(thread=True)
    def _probe_cards(self) -> None:
        # Starting the driver can take seconds.
        from benchtui.run.telemetry import nvml

        notes = {}
        for index, card in enumerate(nvml.visible_cards()):
            now = card.read()
            facts = [plain(card.name or "GPU").removeprefix("NVIDIA ")]
            if now.total_bytes is not None and now.used_bytes is not None:
                facts.insert(0, f"{size(now.total_bytes - now.used_bytes)} free")
            if now.other_processes:
                facts.insert(-1, "in use")
            notes[f"cuda:{index}"] = ", ".join(facts)
        self.post_message(self.CardsFound(notes))

    @dataclass
    class CardsFound(Message):
        notes: dict[str, str]

    def on_settings_form_cards_found(self, event: CardsFound) -> None:
        self._fields["device"].query_one(ChoiceRow).offer(event.notes)


def _choices(axis: Axis) -> list[str]:
    kind = axis.kind.kind if isinstance(axis.kind, OrAuto) else axis.kind
    assert isinstance(kind, Choice)
    return [AUTO] * isinstance(axis.kind, OrAuto) + list(kind.values)
