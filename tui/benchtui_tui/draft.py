"""What the Setup screen edits: a preset, and the fields that the form has changed in it."""

import copy
import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from benchtui.opening import open_preset
from benchtui.preset.cases import interpreter
from benchtui.preset.files import find_preset
from benchtui.preset.models import rebased, rebased_data
from benchtui.preset.overrides import override
from benchtui.preset.schema import Preset
from benchtui.results.session import store
from benchtui.spec.axes import AXES
from benchtui.spec.kinds import AUTO
from benchtui_tui.command import as_settings, command_for, spelled_out_command
from benchtui_tui.fields import FIELDS, OPTIONAL_TABLES, as_rows
from benchtui_tui.questions import (
    BASELINE,
    COMPARE,
    COMPARED,
    LOAD,
    LOADS,
    SHIP,
    SPEED,
    SWITCHED_OFF,
    Question,
    Values,
    asked_by,
    implied_by,
)

FIRST_MODEL = "bert-tiny"  # quick on any machine, and needs no network


@dataclass
class Draft:
    base: Preset | None = None
    source: str | None = None  # what `benchtui run` takes to find `base`
    changes: dict[str, Any] = field(default_factory=dict)  # by the key of a field
    file: Path | None = None  # the preset file, whose comments a save keeps
    question: Question = SPEED
    has_first_model: bool = False  # which nobody chose, so it gives way to the first choice
    # What a search would try on the axes that are left open.
    space: dict[str, list[Any]] = field(default_factory=dict, compare=False)
    _set_aside: dict[Question, dict[str, Any]] = field(default_factory=dict, compare=False)
    _switched_off: set[str] = field(default_factory=set, compare=False)  # and not by the user
    _set_before_search: set[str] = field(default_factory=set, compare=False)
    _narrowed: dict[str, Any] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        if self.question is SPEED:
            self.question = asked_by(self._own)

    @classmethod
    def for_newcomer(cls) -> "Draft":
        return cls(changes={"model": [FIRST_MODEL]}, has_first_model=True)

    @classmethod
    def open(cls, name_or_path: str, *, check_paths: bool = True) -> "Draft":
        """A preset, or the one in a session. Raises `InputError`."""
        path = find_preset(name_or_path)
        file = path if path.is_file() and not store.is_session(path) else None
        # A pipe cannot be read again.
        source = name_or_path if path.is_file() else None
        return cls(open_preset(name_or_path, check_paths=check_paths), source, file=file)

    def copy(self) -> "Draft":
        twin = copy.copy(self)
        twin.changes = dict(self.changes)
        return twin

    def ask(self, question: Question) -> None:
        """What only the last question needed is set aside, and comes back with it."""
        last, self.question, space, self.space = self.question, question, self.space, {}
        # What is left of a search's space would be a sweep of cases that cannot run.
        if last is SHIP:
            narrowed = space.keys() & self.changes.keys() - self._set_before_search
            self._narrowed = {axis: self.changes.pop(axis) for axis in narrowed}
        if question is SHIP:
            self._set_before_search = {*self.changes}
            self.changes = self._narrowed | self.changes
        self._set_aside[last] = {key: self._own(key) for key in SWITCHED_OFF}
        for key, off in last.switched_off.items():
            if key != "mode" or "serve" in self._own(key):
                self.change(key, off)
                self._switched_off.add(key)
        for key, value in self._set_aside.pop(question, {}).items():
            is_due = key in question.switched_off or key in self._switched_off
            if is_due and self._own(key) == SWITCHED_OFF[key] != value:
                self.change(key, value)

    @property
    def edits(self) -> dict[str, Any]:
        """The user's changes, and those that the question implies."""
        swept = self._swept(self._own) if self.question is COMPARE else []
        return self.changes | dict(implied_by(self.question, self._own, self._is_set, swept))

    def value(self, key: str) -> Any:
        edits = self.edits
        return edits[key] if key in edits else self._original(key)

    def kept_beside(self, axis: str, ticked: Any) -> list[Any]:
        """A first choice replaces the values that nobody chose, except a comparison's baseline."""
        values: list[Any] = self.value(axis)
        if self._is_set(axis) or axis in self.space:
            return values
        if self.question is not COMPARE:
            return []
        return values if ticked in values else values[:1]

    def _own(self, key: str) -> Any:
        return self.changes[key] if key in self.changes else self._original(key)

    def _is_set(self, key: str) -> bool:
        return key in self.changes or (
            key not in self.space and self._original(key) != FIELDS[key].default
        )

    def change(self, key: str, value: Any) -> None:
        original, edited = self._original(key), FIELDS[key]
        # Ticking a value off and on again moves it, which is no edit. Typed order is meant.
        is_ticked = key == "model" or (edited.is_axis and not edited.is_typed)
        is_same = set(value) == set(original) if is_ticked else value == original
        overrules = self.question is LOAD and key in LOADS and "serve" not in self._own("mode")
        self._switched_off.discard(key)
        if is_same and not overrules and not (key == BASELINE and COMPARED in self.changes):
            self.changes.pop(key, None)
        else:
            self.changes[key] = value
        is_compared = key == self.value(COMPARED)
        if key == COMPARED or (is_compared and self.changes.get(BASELINE) not in value):
            self.changes.pop(BASELINE, None)

    def shows(self, key: str) -> bool:
        """Whether a key has a field. Those of a table that the preset is without have none."""
        table, dot, _ = key.partition(".")
        return not dot or key == COMPARED or self._has(table)

    def comparable_axes(self) -> list[str]:
        return self._swept(self.value)

    @staticmethod
    def _swept(value: Values) -> list[str]:
        rows = value("include")
        return [
            axis
            for axis in AXES
            if len(values := value(axis)) > 1
            or any(row[axis] not in values for row in rows if axis in row)
        ]

    def most_cases(self) -> int:
        return math.prod(len(self.value(axis)) for axis in AXES) + len(self.value("include"))

    def preset(self) -> Preset:
        """The draft as a preset. Raises `InputError` if it is not a valid one."""
        base, axes, settings = self._as_arguments()
        if base is not None and base is self.base and not (axes or settings):
            return base
        return override(base, axes, as_settings(settings))

    def command(self, preset: Preset) -> str:
        """The `benchtui run` line for what `preset()` gave."""
        base, axes, settings = self._as_arguments()
        if base is None or (base is self.base and self.source is not None):
            return command_for(self.source, axes, settings)
        return spelled_out_command(preset)

    def _has(self, table: str) -> bool:
        if table not in OPTIONAL_TABLES:
            return True
        return bool(self.value(COMPARED if table == "compare" else table))

    def _as_arguments(self) -> tuple[Preset | None, dict[str, Any], dict[str, Any]]:
        """The base, axes and settings. No flag can remove a table, so the base loses it."""
        base, edits = self.base, self.edits
        axes = {axis: edits[axis] for axis in AXES if axis in edits}
        settings = {}
        for key in (key for key in FIELDS if key in edits and key not in AXES):
            table = key.partition(".")[0]
            if not self._has(table):
                if base and getattr(base, table):
                    without: dict[str, Any] = {table: None}
                    base = replace(base, **without)
            else:
                settings[key] = {} if key in OPTIONAL_TABLES else edits[key]
        # An axis's flag would take that axis out of the includes, which the form still shows.
        if any(axis in row for axis in axes for row in self.value("include")):
            settings["include"] = self.value("include")
        return base, axes, settings

    def _original(self, key: str) -> Any:
        if key in self.space:
            return self.space[key]
        if (base := self.base) is None:
            return FIELDS[key].default
        if key in AXES:
            return [_from_here(key, value, base.folder) for value in base.matrix.get(key, ())]
        if key in ("include", "exclude"):
            return as_rows(getattr(base, key))
        if key in OPTIONAL_TABLES:
            return getattr(base, key) is not None
        table, _, name = key.rpartition(".")
        return getattr(getattr(base, table) if table else base, name, FIELDS[key].default)


def _from_here(axis: str, value: Any, folder: Path) -> Any:
    """A value with its path starting at the current folder, as the form's and a flag's do."""
    if axis == "model":
        return rebased(value, folder, Path.cwd())
    if axis == "data":
        return rebased_data(value, folder, Path.cwd())
    is_moved = axis == "python" and value != AUTO and folder != Path.cwd()
    return interpreter(value, folder) if is_moved else value
