"""Screen 1: choose what to measure."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Input

from benchtui.errors import InputError
from benchtui.preset.files import find_preset, list_presets, read_preset
from benchtui.results import store
from benchtui_tui.draft import Draft, Plan
from benchtui_tui.screens.open_file import Offer, OpenScreen
from benchtui_tui.screens.page import Page
from benchtui_tui.widgets.model_picker import ModelPicker
from benchtui_tui.widgets.plan_panel import PlanPanel
from benchtui_tui.widgets.settings_form import AxisField, SettingsForm


class SetupScreen(Page):
    MODE = "setup"
    AUTO_FOCUS = "ModelPicker OptionList"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "leave_field", "leave the field"),
        Binding("tab", "app.focus_next", "next"),
        # Priority, so that letters typed right behind it reach the field and are not taken as keys.
        Binding("slash", "find_model", "find", priority=True),
        Binding("o", "open_preset", "preset"),
        Binding("y", "copy_command", "copy"),
    ]

    def compose_panels(self) -> ComposeResult:
        with Horizontal(id="form"):
            yield ModelPicker()
            yield SettingsForm()
        yield PlanPanel()

    def on_mount(self) -> None:
        self._load(self.workbench.draft)

    def subject(self) -> str:
        draft = self.workbench.draft
        return f"preset {draft.base.name}{' (edited)' * bool(draft.changes)}" if draft.base else ""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        is_typing = isinstance(self.focused, Input)
        return {"leave_field": is_typing, "find_model": not is_typing}.get(action, True)

    def replan(self) -> Plan | None:
        """Shows the plan for the form as it stands, or what keeps it from having one."""
        draft, panel = self.workbench.draft, self.query_one(PlanPanel)
        self.update_tab_bar()
        problems = self.query_one(SettingsForm).problems()
        if not draft.values("model") and (draft.base is None or "model" in draft.changes):
            problems.insert(0, "Pick a model with space, or type one after /.")
        if not problems:
            try:
                plan = draft.plan()
            except InputError as error:
                problems = [str(error)]
            else:
                panel.show(plan)
                return plan
        panel.show_problems(problems)
        return None

    def on_model_picker_changed(self, event: ModelPicker.Changed) -> None:
        self.workbench.draft.change("model", event.models)
        self.replan()

    def on_axis_field_changed(self, event: AxisField.Changed) -> None:
        if event.values is not None:
            self.workbench.draft.change(event.axis, event.values)
        self.replan()

    def on_input_submitted(self) -> None:
        self.action_leave_field()

    def action_leave_field(self) -> None:
        self.query_one(ModelPicker).action_focus_list()

    def action_find_model(self) -> None:
        self.query_one(ModelPicker).focus_field()

    def action_copy_command(self) -> None:
        if plan := self.replan():
            self.app.copy_to_clipboard(plan.command)
            self.workbench.tell("The command was sent to the terminal's clipboard.")

    def action_open_preset(self) -> None:
        offers = [Offer(found.name, found.name, found.origin) for found in list_presets()]
        self.app.push_screen(OpenScreen("preset", offers, _read_draft), self._load)

    def _load(self, draft: Draft | None) -> None:
        if draft is not None:
            self.workbench.draft = draft
            self.query_one(ModelPicker).load(draft.values("model"))
            self.query_one(SettingsForm).load(draft)
            self.replan()


def _read_draft(name_or_path: str) -> Draft:
    path = find_preset(name_or_path)
    if store.is_session(path):
        raise InputError(f"{path} is a session. Open it from the Results screen.")
    return Draft(read_preset(path), name_or_path)
