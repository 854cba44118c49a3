"""What the Setup screen edits: a preset, and the axes that the form has changed in it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchtui.preset.axes import AXES
from benchtui.preset.cases import Case, planned_cases
from benchtui.preset.models import rebased
from benchtui.preset.overrides import override
from benchtui.preset.schema import Preset
from benchtui.preset.support import known_obstacle
from benchtui.view.text import axis_value, plural
from benchtui.worker.refusal import Unsupported
from benchtui_tui.command import changed_settings, command_for, spelled_out_command

CHOICE_AXES = ("framework", "device", "mode", "precision")
TYPED_AXES = ("batch_size", "sequence_length")
FORM_AXES = ("model", *CHOICE_AXES, *TYPED_AXES)
FIRST_MODEL = "bert-tiny"  # quick on any machine, and needs no network


@dataclass(frozen=True)
class Plan:
    preset: Preset
    cases: list[Case]
    obstacles: dict[str, Unsupported]  # by case id
    command: str
    kept: list[str]  # what the preset says and the form does not show
    dropped: list[str]  # such things that the form's changes have made void


@dataclass
class Draft:
    base: Preset | None = None
    source: str | None = None  # what `benchtui run` takes to find `base`
    changes: dict[str, list[Any]] = field(default_factory=dict)

    @classmethod
    def for_newcomer(cls) -> "Draft":
        return cls(changes={"model": [FIRST_MODEL]})

    def values(self, axis: str) -> list[Any]:
        return self.changes.get(axis, self._original(axis))

    def change(self, axis: str, values: list[Any]) -> None:
        # Ticking a value off and on again moves it, which is no edit. Typed order is meant.
        original = self._original(axis)
        if values == original or (axis not in TYPED_AXES and set(values) == set(original)):
            self.changes.pop(axis, None)
        else:
            self.changes[axis] = values

    def plan(self) -> Plan:
        """Raises `InputError` if the draft cannot run."""
        changes = {axis: self.changes[axis] for axis in AXES if axis in self.changes}
        preset = override(self.base, changes) if changes or not self.base else self.base
        cases = planned_cases(preset)
        is_nameable = self.base is None or self.source is not None
        return Plan(
            preset,
            cases,
            obstacles={case.id: found for case in cases if (found := known_obstacle(case))},
            command=command_for(self.source, changes)
            if is_nameable
            else spelled_out_command(preset),
            kept=list(_beyond_the_form(preset)),
            dropped=list(_dropped(self.base, preset)) if self.base else [],
        )

    def _original(self, axis: str) -> list[Any]:
        if self.base is None:
            return [] if axis == "model" else [AXES[axis].default]
        values = list(self.base.matrix.get(axis, ()))
        if axis == "model":  # the form's paths, like a flag's, start at the current folder
            return [rebased(name, self.base.folder, Path.cwd()) for name in values]
        return values


def _beyond_the_form(preset: Preset) -> Iterator[str]:
    for name, values in preset.matrix.items():
        if name not in FORM_AXES and values != [AXES[name].default]:
            yield f"{name} = {', '.join(map(axis_value, values))}"
    for name, rows in (("include", preset.include), ("exclude", preset.exclude)):
        if rows:
            yield plural(len(rows), name)
    for key, value in changed_settings(preset).items():
        if key not in ("name", "description"):
            yield f"{key} = {str(value).lower() if isinstance(value, bool) else axis_value(value)}"


def _dropped(base: Preset, edited: Preset) -> Iterator[str]:
    if base.compare and not edited.compare:
        yield f"the comparison by {base.compare.axis}"
    if lost := len(base.exclude) - len(edited.exclude):
        yield plural(lost, "exclude")
    if lost := len(base.include) - len(edited.include):
        yield plural(lost, "include")
    overridden = {axis for row in base.include for axis in row} - {
        axis for row in edited.include for axis in row
    }
    if overridden and edited.include:
        yield f"the includes' own {' and '.join(sorted(overridden))}"
