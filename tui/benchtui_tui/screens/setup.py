"""Screen 1: choose what to measure."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal
from textual.widgets import Input

from benchtui.errors import BenchtuiError, InputError
from benchtui.preset.files import builtin_folder, list_presets, read_preset
from benchtui.preset.schema import Preset
from benchtui.view.text import size
from benchtui_tui.background import Latest
from benchtui_tui.dialogs.pick import Offer, PickDialog
from benchtui_tui.dialogs.typed import WouldReplace, path_dialog
from benchtui_tui.draft import Draft
from benchtui_tui.fields import FIELDS, sections_for
from benchtui_tui.plan import PlanPreview, problems_by_field
from benchtui_tui.questions import COMPARED, FIT, QUESTIONS, SHIP, Question
from benchtui_tui.screens.page import Page
from benchtui_tui.widgets.model_picker import ModelPicker
from benchtui_tui.widgets.plan_panel import PlanPanel
from benchtui_tui.widgets.question_bar import QuestionBar
from benchtui_tui.widgets.settings_form import SettingsForm

_QUESTION_OF = {"fit": FIT, "tune": SHIP}
_LETTERS = ("find_model", "find_setting", "ask")
_PLANNED_AT_ONCE = 64  # cases; more are planned in the background


class SetupScreen(Page):
    MODE = "setup"
    ABOUT = (
        "Pick a question, models and settings. Each combination of the picked values is a case, "
        "and the plan follows every edit. Nothing of yours runs until you press r."
    )
    HINTS: ClassVar[dict[str, str]] = {
        "← →": "Ask another question, from the list of models. So does a click",
        "space": "Pick or drop a value, or unfold a section. So does a click",
        "enter": "Type a value. A list such as 1, 8, 32 sweeps an axis",
        "del": "Put a setting back to its default",
    }
    AUTO_FOCUS = "ModelPicker OptionList"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "app.focus_next", "next"),
        Binding("a", "ask(1)", "ask", tooltip="Ask the next question"),
        Binding("right", "ask(1)", show=False),
        Binding("A,left", "ask(-1)", show=False),
        # Priority, so that letters typed right behind it reach the field and are not taken as keys.
        Binding(
            "slash",
            "find_model",
            "search",
            priority=True,
            tooltip="Search for a model, or type any. Among the settings, find one",
        ),
        Binding("f", "find_setting", "find", priority=True, tooltip="Find any setting by its name"),
        Binding("o", "open_preset", "open", tooltip="Open a preset"),
        Binding("s", "save_preset", "save", tooltip="Save the preset, keeping its comments"),
        Binding(
            "y", "copy_command", "copy", tooltip="Copy the command that runs the plan headless"
        ),
        Binding("n", "start_afresh", "new", tooltip="Start a new preset"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._loaded: Draft | None = None
        self._planned: tuple[Draft, PlanPreview | None] | None = None
        self._has_looked = False
        self._planning = Latest(self)
        self._reading_devices = Latest(self)

    def compose_panels(self) -> ComposeResult:
        yield QuestionBar()
        with Container(id="panels"):
            with Horizontal(id="form"):
                yield ModelPicker()
                yield SettingsForm(self.workbench.draft)
            yield PlanPanel()

    def on_mount(self) -> None:
        self._load(self.workbench.draft)

    def look_around(self) -> None:
        """Looks for devices and for more models, in the background."""
        self._has_looked = True
        self.query_one(ModelPicker).look_for_more()
        self.update_panels()

    def subject(self) -> str:
        draft = self.workbench.draft
        if draft.base is None:
            return ""
        return f"{draft.base.name} (edited)" if draft.changes else draft.base.name

    def update_panels(self) -> None:
        if self.workbench.draft is not self._loaded:
            self._load(self.workbench.draft)
        if self._has_looked and not self.workbench.is_measuring:
            self._reading_devices.ask(_device_notes, self._offer_devices)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in _LETTERS or not isinstance(self.focused, Input)

    def current_plan(self) -> PlanPreview | None:
        """What `r` would run, or None while the form has a problem, which it shows."""
        if self.workbench.draft is not self._loaded:
            self._load(self.workbench.draft)
        if not self._planned or self._planned[0] != self.workbench.draft:
            self._replan(at_once=True)
        return self._planned[1] if self._planned else None

    def on_model_picker_changed(self, event: ModelPicker.Changed) -> None:
        self.workbench.draft.change("model", event.models)
        self.workbench.draft.has_first_model = False
        self._replan()

    def on_settings_form_changed(self) -> None:
        self._replan()

    def on_question_bar_asked(self, event: QuestionBar.Asked) -> None:
        self._ask(event.question)

    def on_descendant_focus(self) -> None:
        self.query_one(PlanPanel).show_keys()

    def action_ask(self, step: int) -> None:
        place = QUESTIONS.index(self.workbench.draft.question) + step
        self._ask(QUESTIONS[place % len(QUESTIONS)])

    def action_find_model(self) -> None:
        if isinstance(self.focused, SettingsForm):
            self.action_find_setting()
        else:
            self.query_one(ModelPicker).focus_field()

    def action_find_setting(self) -> None:
        offers = [
            Offer(one.key, one.help.replace("`", ""), " ".join([one.label, *one.choices, one.help]))
            for section in sections_for(self.workbench.draft.question)
            for one in section.fields
        ]
        self.app.push_screen(PickDialog("Find a setting", offers, str), self._go_to_field)

    def _go_to_field(self, key: str | None) -> None:
        if key is None:
            return
        draft, table = self.workbench.draft, key.partition(".")[0]
        if not draft.shows(key) and table in _QUESTION_OF:
            self._ask(_QUESTION_OF[table])
        # A table that is off has only its switch.
        switch = COMPARED if table == "compare" else table
        self.query_one(SettingsForm).go_to_field(key if draft.shows(key) else switch)

    def _ask(self, question: Question) -> None:
        form = self.query_one(SettingsForm)
        form.action_leave()
        self.workbench.draft.ask(question)
        self.query_one(QuestionBar).show(question)
        form.load(self.workbench.draft)
        form.start_at_the_top()
        self._replan()

    def action_copy_command(self) -> None:
        if plan := self.current_plan():
            self.workbench.copy(plan.command, "The command")

    def action_start_afresh(self) -> None:
        self._load(Draft.for_newcomer())

    def action_open_preset(self) -> None:
        dialog = PickDialog("Open a preset", list(_offers()), Draft.open, takes_paths=True)
        self.app.push_screen(dialog, self._load)

    def action_save_preset(self) -> None:
        if (plan := self.current_plan()) is None:
            self.workbench.tell("The preset has a problem. The plan says what it is.", "warning")
            return
        file = self.workbench.draft.file
        advice = "A preset in ./presets is found by its name alone."
        act = partial(_save, plan.preset, file)
        dialog = path_dialog("Save the preset", advice, _suggested_path(plan.preset, file), act)
        self.app.push_screen(dialog, self._take_saved)

    def _take_saved(self, path: Path | None) -> None:
        if path is not None:
            try:
                self._load(Draft.open(str(path)))
                self.workbench.tell(f"Saved to {path}")
            except InputError as error:
                self.workbench.tell(error, "error")

    def _load(self, draft: Draft | None) -> None:
        if draft is not None:
            self.workbench.draft = self._loaded = draft
            self.query_one(ModelPicker).load(draft.value("model"), gives_way=draft.has_first_model)
            self.query_one(QuestionBar).show(draft.question)
            self.query_one(SettingsForm).load(draft)
            self._replan()

    def _offer_devices(self, notes: dict[str, str] | BenchtuiError) -> None:
        if not isinstance(notes, BenchtuiError):
            self.query_one(SettingsForm).offer_devices(notes)

    def _replan(self, *, at_once: bool = False) -> None:
        draft = self.workbench.draft.copy()
        self.update_bars()
        if not at_once and (draft.question is SHIP or draft.most_cases() > _PLANNED_AT_ONCE):
            self.query_one(PlanPanel).show_waiting()
            self._planning.ask(partial(PlanPreview, draft), partial(self._show_plan, draft))
            return
        self._planning.cancel()
        try:
            self._show_plan(draft, PlanPreview(draft))
        except InputError as error:
            self._show_plan(draft, error)

    def _show_plan(self, draft: Draft, plan: PlanPreview | BenchtuiError) -> None:
        form, panel = self.query_one(SettingsForm), self.query_one(PlanPanel)
        if isinstance(plan, PlanPreview):
            self._planned, self.workbench.draft.space = (draft, plan), plan.space
            form.show_verdict(plan.preset, {})
            panel.show(plan)
        else:
            self._planned, problems = (draft, None), problems_by_field(plan)
            form.show_verdict(None, {key: message for key, message in problems if key})
            panel.show_problems([f"{FIELDS[k].label}: {m}" if k else m for k, m in problems])


def _device_notes() -> dict[str, str]:
    from benchtui.machine import doctor

    notes = {}
    for device in doctor.read_devices():
        used, total = device.used_bytes, device.total_bytes
        parts = [
            f"{size(total - used)} free" if total and used is not None else "",
            "in use" if device.other_processes else "",
            (device.name or "").removeprefix("NVIDIA ").removeprefix("GeForce "),
        ]
        notes[device.id] = ", ".join(filter(None, parts)) or "GPU"
    return notes


def _offers() -> Iterator[Offer]:
    for found in list_presets():
        try:
            about = read_preset(found.path, check_paths=False).description
        except InputError:
            about = "has a mistake; enter says what"
        yield Offer(found.name, about or found.origin)


def _suggested_path(preset: Preset, file: Path | None) -> str:
    if file is not None and file.resolve().parent != builtin_folder():
        return str(file).removeprefix(f"{Path.cwd()}/")
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", preset.name)
    return f"presets/{name}.toml" if file is None else f"presets/my-{name}.toml"


def _save(preset: Preset, file: Path | None, path: Path, may_replace: bool) -> Path:
    from benchtui.preset.saving import save_preset

    path = path if path.suffix else path.with_suffix(".toml")
    if path.exists() and not may_replace and not (file and file.exists() and path.samefile(file)):
        raise WouldReplace(f"{path} already exists.")
    save_preset(preset, path, file)
    return path
