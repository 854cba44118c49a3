"""Expands a preset into its cases."""

import itertools
import math
import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from benchtui.errors import InputError
from benchtui.preset.excludes import Excludes
from benchtui.preset.models import absolute, builder_parameters, locate_model
from benchtui.preset.schema import Preset
from benchtui.preset.space import may_run, search_space
from benchtui.spec.axes import AXES, Config, axes_with
from benchtui.spec.config import Axis, AxisTable, Role, Setting
from benchtui.spec.identity import identity, value_of
from benchtui.spec.kinds import AUTO
from benchtui.spec.models import Model
from benchtui.spec.support import is_request
from benchtui.system.limits import usable_cores

_OF_MODEL = axes_with(Role.OF_MODEL)
_WORKED_OUT = [axis for axis in AXES.values() if axis.auto]


@dataclass(frozen=True)
class Case:
    id: str
    config: Config  # the axes that apply. A worker resolves what is still "auto"
    model: Model

    @property
    def serves(self) -> bool:
        return self.config.mode == "serve"

    @classmethod
    def of(cls, case_id: str, config: Config, preset: Preset) -> "Case":
        return cls(case_id, config, locate_model(config.model, preset.folder))


def expand(preset: Preset) -> list[Case]:
    kept = (config for config, excluded_by in _with_excludes(preset) if not excluded_by)
    firsts = {name: values[0] for name, values in {**preset.matrix, **space_of(preset)}.items()}
    added = (settle({**firsts, **row}, preset) for row in preset.include)
    unique = {identity(config.table): config for config in itertools.chain(kept, added)}
    return [Case.of(str(n), config, preset) for n, config in enumerate(unique.values(), 1)]


def planned_cases(preset: Preset) -> list[Case]:
    if not (cases := expand(preset)):
        raise InputError("The excludes leave no case to run. Remove one, or narrow it.")
    return cases


def case_count(preset: Preset) -> int:
    """The most cases that the preset can make, without making them."""
    in_matrix = math.prod(map(len, preset.matrix.values())) if "model" in preset.matrix else 0
    return in_matrix + len(preset.include)


def unmatched_excludes(preset: Preset) -> list[int]:
    if not preset.exclude:
        return []
    matched = 0
    # An exclude may match once a cluster's node has worked out an `auto`.
    for _, excluded_by in _with_excludes(preset, () if preset.runs_here else _WORKED_OUT):
        matched |= excluded_by
    return [index for index in range(len(preset.exclude)) if not matched >> index & 1]


def settle(combination: AxisTable, preset: Preset) -> Config:
    """One value of each axis, less the axes that mean nothing for it, with defaults worked out."""
    setting = _setting(combination["model"], preset)
    if setting.model.is_remote and combination["mode"] == Config.mode.default:
        combination = {**combination, "mode": "serve"}
    config = Config.settled(combination, setting)
    if (parameters := builder_parameters(setting.model)) is None:
        return config
    unseen = {
        name: None
        for name, value in config.table.items()
        if name in _OF_MODEL and name not in parameters and not is_request(AXES[name], value)
    }
    return config.changed(**unseen) if unseen else config


def matches(config: Config, row: AxisTable, preset: Preset) -> bool:
    """Whether the case has one of the row's values on each of the row's axes."""
    return bool(Excludes([row]).matching(partial(_spellings, config, preset)))


def interpreter(python: str, folder: Path) -> str:
    """The program behind a value of the `python` axis: a path, a venv, or a name on PATH."""
    path = absolute(python, folder)
    if os.path.isdir(path):  # noqa: PTH112 (never raises)
        return f"{path}/bin/python"
    return path if "/" in python else shutil.which(python) or path


def _setting(model: str, preset: Preset) -> Setting:
    cores = (preset.cores or usable_cores()) if preset.runs_here else None
    return Setting(locate_model(model, preset.folder), cores)


def _spellings(config: Config, preset: Preset, name: str) -> list[Any]:
    """The case's value, and `auto` too if that would have given it."""
    axis, table = AXES[name], config.table
    own = value_of(table, name) if axis.is_left_out else table.get(name)
    is_auto = axis.auto and own == axis.auto(config, _setting(config.model, preset))
    return [own, AUTO] if is_auto else [own]


def _with_excludes(
    preset: Preset, open_axes: Sequence[Axis[Any]] = ()
) -> Iterator[tuple[Config, int]]:
    """Each case of the matrix, with the excludes that match it. An open `auto` fits any value."""
    excludes = Excludes(preset.exclude)
    for config in _matrix_configs(preset):
        unknown = [axis.name for axis in open_axes if config.is_auto(axis)]
        yield config, excludes.matching(partial(_spellings, config, preset), unknown)


def space_of(preset: Preset) -> dict[str, list[Any]]:
    """What a search tries on the axes that its preset leaves open."""
    if not (preset.tune and preset.matrix.get("model")):
        return {}
    model = locate_model(preset.matrix["model"][0], preset.folder)
    return {} if model.is_remote else search_space(preset, model)


def _matrix_configs(preset: Preset) -> Iterator[Config]:
    if "model" not in preset.matrix:
        return
    matrix, space = preset.matrix, space_of(preset)
    for values in itertools.product(*(space.get(name) or matrix[name] for name in AXES)):
        combination = dict(zip(AXES, values, strict=True))
        config = settle(combination, preset)
        is_asked_for = all(combination[name] == tried[0] for name, tried in space.items())
        if is_asked_for or may_run(config, _setting(config.model, preset).model):
            yield config


def with_only(preset: Preset, config: AxisTable) -> Preset:
    """What would measure this one case, as the preset measures its own."""
    matrix = {name: [config.get(name, axis.default)] for name, axis in AXES.items()}
    return replace(preset, matrix=matrix, include=(), exclude=(), compare=None, tune=None)
