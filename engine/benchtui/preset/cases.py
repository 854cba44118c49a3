"""Expands a preset into its cases."""

import itertools
import json
import math
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchtui.errors import InputError
from benchtui.preset.axes import AXES, Config
from benchtui.preset.models import Model, absolute, builder_parameters, locate_model
from benchtui.preset.schema import Preset
from benchtui.preset.values import AUTO
from benchtui.worker.builder import MODEL_AXES, is_request


@dataclass(frozen=True)
class Case:
    id: str
    config: dict[str, Any]  # the axes that apply. A worker resolves what is still "auto"
    model: Model


def expand(preset: Preset) -> list[Case]:
    kept = (
        config
        for config in _matrix_configs(preset)
        if not any(matches(config, row, preset.folder) for row in preset.exclude)
    )
    firsts = {name: values[0] for name, values in preset.matrix.items()}
    added = (settle({**firsts, **row}, preset.folder) for row in preset.include)
    unique = {identity(config): config for config in itertools.chain(kept, added)}
    return [
        Case(str(number), config, locate_model(config["model"], preset.folder))
        for number, config in enumerate(unique.values(), 1)
    ]


def planned_cases(preset: Preset) -> list[Case]:
    if not (cases := expand(preset)):
        raise InputError("The excludes leave no case to run. Remove one, or narrow it.")
    return cases


def case_count(preset: Preset) -> int:
    """The most cases that the preset can make, without making them."""
    in_matrix = math.prod(map(len, preset.matrix.values())) if "model" in preset.matrix else 0
    return in_matrix + len(preset.include)


def unmatched_excludes(preset: Preset) -> list[int]:
    configs = list(_matrix_configs(preset)) if preset.exclude else []
    return [
        index
        for index, row in enumerate(preset.exclude)
        if not any(matches(config, row, preset.folder) for config in configs)
    ]


def settle(combination: Config, folder: Path) -> dict[str, Any]:
    """One value of each axis, less the axes that mean nothing for it, with defaults worked out."""
    model = locate_model(combination["model"], folder)
    config: dict[str, Any] = {}
    for name, axis in AXES.items():
        if axis.applies(config, model):
            known = {"workers": combination["workers"], **config}
            value = _worked_out(name, combination[name], known, model)
            if value != axis.absent:
                config[name] = value
    if (parameters := builder_parameters(model)) is not None:
        for name in MODEL_AXES:
            if name in config and name not in parameters and not is_request(name, config[name]):
                del config[name]
    return config


def matches(config: Config, row: Config, folder: Path) -> bool:
    """Whether the case has one of the row's values on each of the row's axes."""
    model = locate_model(config["model"], folder)
    return all(
        any(
            config.get(name, AXES[name].absent) == _worked_out(name, value, config, model)
            for value in values
        )
        for name, values in row.items()
    )


def identity(config: Config, without: tuple[str, ...] = ()) -> str:
    """Equal for equal configs, leaving out some axes."""
    return json.dumps({k: v for k, v in config.items() if k not in without}, sort_keys=True)


def interpreter(python: str, folder: Path) -> str:
    """The program behind a value of the `python` axis: a path, a venv, or a name on PATH."""
    path = absolute(python, folder)
    if os.path.isdir(path):  # noqa: PTH112 (never raises)
        return f"{path}/bin/python"
    return path if "/" in python else shutil.which(python) or path


def _worked_out(name: str, value: Any, config: Config, model: Model) -> Any:
    auto = AXES[name].auto
    return auto(config, model) if value == AUTO and auto else value


def _matrix_configs(preset: Preset) -> Iterator[dict[str, Any]]:
    if "model" in preset.matrix:
        for values in itertools.product(*(preset.matrix[name] for name in AXES)):
            yield settle(dict(zip(AXES, values, strict=True)), preset.folder)
