"""The `benchtui run` line that does what the Setup screen would."""

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from benchtui.preset.axes import AXES
from benchtui.preset.cases import expand
from benchtui.preset.overrides import flag_values
from benchtui.preset.schema import Preset
from benchtui.preset.values import toml_value


def command_for(source: str | None, axes: Mapping[str, Sequence[Any]]) -> str:
    named = [f"./{source}" if source.startswith("-") else source] if source else []
    return shlex.join(["benchtui", "run", *named, *_flags(axes)])


def spelled_out_command(preset: Preset) -> str:
    """For a preset with no file to name."""
    axes = {name: got for name, got in preset.matrix.items() if got != [AXES[name].default]}
    rows = {"include": preset.include, "exclude": preset.exclude}
    settings = changed_settings(preset) | {key: found for key, found in rows.items() if found}
    settings.pop("description", None)
    words = ["benchtui", "run", *_flags(axes)]
    for key, value in settings.items():
        is_bare = key == "name" or (isinstance(value, str) and toml_value(value) == value)
        words += ["--set", f"{key}={value if is_bare else _toml(value)}"]
    if preset.folder != Path.cwd() and _has_paths(preset):
        return f"(cd {shlex.quote(str(preset.folder))} && {shlex.join(words)})"
    return shlex.join(words)


def changed_settings(preset: Preset) -> dict[str, Any]:
    """The keys outside the matrix that are not at their defaults, as `--set` names them."""
    tables: dict[str, Any] = {
        "": preset,
        "measure.": preset.measure,
        "compare.": preset.compare,
        "profile.": preset.profile,
    }
    return {
        prefix + key.name: getattr(table, key.name)
        for prefix, table in tables.items()
        if table is not None
        for key in fields(table)
        if key.metadata and getattr(table, key.name) != key.default
    }


def _flags(axes: Mapping[str, Sequence[Any]]) -> Iterator[str]:
    for axis, values in axes.items():
        listed = ",".join(map(str, values))
        reads_back = axis != "options" and flag_values(axis, listed) == list(map(str, values))
        yield f"--{axis.replace('_', '-')}"
        yield listed if reads_back and listed.isprintable() else _toml(values)


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def _has_paths(preset: Preset) -> bool:
    return any(
        "python" in case.config or "file" in case.model.source or "folder" in case.model.source
        for case in expand(preset)
    )
