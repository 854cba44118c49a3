"""The command line that does what the Setup screen would."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from benchtui.preset.cases import expand
from benchtui.preset.overrides import flag_values
from benchtui.preset.schema import TUNED, Preset
from benchtui.preset.validation import TABLES
from benchtui.preset.values import toml_value
from benchtui.spec.axes import AXES, Config
from benchtui.spec.kinds import Table
from benchtui.spec.phrases import flag


def command_for(
    source: str | None, axes: Mapping[str, Sequence[Any]], settings: Mapping[str, Any]
) -> str:
    named = [f"./{source}" if source.startswith("-") else source] if source else []
    verb = next((table for table in ("fit", "tune") if table in settings), "run")
    words = (word for key in settings if key != verb for word in _words(verb, key, settings[key]))
    return shlex.join(["benchtui", verb, *named, *_flags(axes), *words])


def _words(verb: str, key: str, value: Any) -> list[str]:
    """A setting's own flag, if the command has one."""
    (setting,) = as_settings({key: value})
    table, _, name = key.partition(".")
    is_plain = isinstance(value, str) and setting == f"{key}={value}" and value[:1] not in "-"
    if is_plain and table == verb:
        return [f"--{name}", value]
    if is_plain and table == "require" and verb != "fit":
        return ["--require", f"{name}={value}"]
    if verb == "run" and is_plain and key == "compare.axis":
        return ["--compare", value]
    return (
        ["--profile"]
        if (verb, key, value) == ("run", "profile.layers", True)
        else ["--set", setting]
    )


def spelled_out_command(preset: Preset) -> str:
    """The command for a preset with no file to name."""
    axes = {
        name: got
        for name, got in preset.matrix.items()
        if got != [AXES[name].default] or (preset.tune and name in {*TUNED} - preset.open_axes)
    }
    rows = {"include": preset.include, "exclude": preset.exclude}
    settings = dict(_changed_keys(preset)) | {key: found for key, found in rows.items() if found}
    settings.pop("description", None)
    command = command_for(None, axes, settings)
    if preset.folder != Path.cwd() and _has_paths(preset):
        return f"(cd {shlex.quote(str(preset.folder))} && {command})"
    return command


def as_settings(settings: Mapping[str, Any]) -> list[str]:
    """Settings as `--set` takes them."""

    def spelled(key: str, value: Any) -> str:
        is_bare = isinstance(value, str) and toml_value(value) == value
        return str(value) if is_bare or key in ("name", "description") else inline_toml(value)

    return [f"{key}={spelled(key, value)}" for key, value in settings.items()]


def as_typed(value: Any) -> str:
    return inline_toml(value) if isinstance(value, bool) else str(value)


def inline_toml(value: Any) -> str:
    if isinstance(value, Mapping):
        keys = (
            key if re.fullmatch(r"[\w-]+", key, re.ASCII) else inline_toml(key) for key in value
        )
        pairs = zip(keys, map(inline_toml, value.values()), strict=True)
        return "{" + ", ".join(f"{key} = {item}" for key, item in pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(inline_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)


def _changed_keys(preset: Preset) -> Iterator[tuple[str, Any]]:
    yield from _off_default(preset).items()
    for name in TABLES:
        if (table := getattr(preset, name)) is not None:
            changed = _off_default(table)
            yield from ((f"{name}.{key}", value) for key, value in changed.items())
            if not changed and getattr(Preset, name) is None:
                yield name, {}


def _off_default(table: Any) -> dict[str, Any]:
    values = ((key, getattr(table, key.name)) for key in fields(table) if key.metadata)
    return {key.name: value for key, value in values if value != key.default}


def _flags(axes: Mapping[str, Sequence[Any]]) -> Iterator[str]:
    for axis, values in axes.items():
        listed = ",".join(map(as_typed, values))
        is_table = isinstance(AXES[axis].kind, Table)
        reads_back = not is_table and flag_values(axis, listed) == list(map(as_typed, values))
        yield flag(axis)
        yield listed if reads_back and listed.isprintable() else inline_toml(values)


def _has_paths(preset: Preset) -> bool:
    return any(
        case.config.has(Config.python)
        or case.config.has(Config.data)
        or "file" in case.model.source
        or "folder" in case.model.source
        for case in expand(preset)
    )
