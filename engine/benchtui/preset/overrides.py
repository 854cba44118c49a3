"""Changes a preset from outside its file: axis flags, `--set`, and the app's form."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchtui.errors import InputError
from benchtui.preset.axes import AXES
from benchtui.preset.cases import interpreter, unmatched_excludes
from benchtui.preset.models import rebased
from benchtui.preset.problems import Problems, known_key
from benchtui.preset.schema import Preset
from benchtui.preset.validation import TOP_LEVEL, validate
from benchtui.preset.values import AUTO, BadValue, toml_value

_TEXT_KEYS = ("name", "description")


def override(
    preset: Preset | None, axes: Mapping[str, Sequence[Any]], settings: Sequence[str] = ()
) -> Preset:
    """The preset with some axes replaced and some `key=value` settings applied.

    Paths among the new values are relative to the current folder.
    """
    folder = preset.folder if preset else Path.cwd()
    table = preset.to_table() if preset else {"matrix": {}}
    for name, values in axes.items():
        _replace_axis(table, name, list(values), folder)
    for setting in settings:
        _apply(table, setting, folder)
    changed = validate(table, folder, Problems())
    # An exclude that the new values have left idle is not the user's mistake.
    idle = unmatched_excludes(changed)
    active = tuple(row for index, row in enumerate(changed.exclude) if index not in idle)
    return replace(changed, exclude=active)


def flag_values(axis: str, text: str) -> list[Any]:
    """The values in a flag's text: `1,8`, or a TOML list."""
    parsed = toml_value(text)
    if isinstance(parsed, list):
        return parsed
    if axis == "options":
        tables = toml_value(f"[{text}]")
        return tables if isinstance(tables, list) and tables else [text]
    return [parsed] if isinstance(parsed, str) and parsed != text else text.split(",")


def _replace_axis(table: dict[str, Any], name: str, values: list[Any], folder: Path) -> None:
    table["matrix"][name] = [_from_here(name, value, folder) for value in values]
    rows = ({k: v for k, v in row.items() if k != name} for row in table.get("include", ()))
    table["include"] = [row for row in rows if row]
    compare = table.get("compare", {})
    if compare.get("axis") == name:
        # A baseline that is no longer among the values gives way to the first of them.
        if compare.get("baseline") not in [_parsed(name, v) for v in table["matrix"][name]]:
            compare.pop("baseline", None)
        if len(values) == 1:
            del table["compare"]
            table.pop("profile", None)


def _parsed(name: str, value: Any) -> Any:
    try:
        return AXES[name].kind.parse(value)
    except BadValue:
        return value  # validation reports it, along with any other problem


def _from_here(name: str, value: Any, folder: Path) -> Any:
    if name not in ("model", "python") or folder == Path.cwd():
        return value
    try:
        parsed = AXES[name].kind.parse(value)
    except BadValue:
        return value
    if name == "model":
        return rebased(parsed, Path.cwd(), folder)
    return parsed if parsed == AUTO else interpreter(parsed, Path.cwd())


def _apply(table: dict[str, Any], setting: str, folder: Path) -> None:
    key, equals, text = setting.partition("=")
    path = key.strip().split(".")
    if not equals or not all(path):
        raise InputError(f"--set {setting}: Write it as key=value, such as measure.max_time=2.")
    if known_key(path[0], ["matrix"]) and len(path) > 1:
        path = path[1:]
    if axis := known_key(path[0], AXES):
        if len(path) == 1:
            _replace_axis(table, axis, flag_values(axis, text), folder)
        elif axis == "options":
            _set_option(table, path[1:], toml_value(text), setting)
        else:
            raise InputError(f"--set {setting}: {axis} is not a table. Write {axis}=value.")
        return
    top = known_key(path[0], TOP_LEVEL) or path[0]
    if top == "compare" and known_key(path[-1], ["axis"]):
        table.get("compare", {}).pop("baseline", None)
    _set(table, [top, *path[1:]], text if top in _TEXT_KEYS else toml_value(text), setting)


def _set_option(table: dict[str, Any], path: list[str], value: Any, setting: str) -> None:
    tables = [_parsed("options", given) for given in table["matrix"].get("options", [{}])]
    tables = table["matrix"]["options"] = copy.deepcopy(tables)
    tables = tables + [row["options"] for row in table.get("include", ()) if "options" in row]
    compare = table.get("compare", {})
    if compare.get("axis") == "options" and "baseline" in compare:
        tables.append(compare["baseline"])
    for options in tables:
        _set(options, path, value, setting, exact=True)


def _set(table: Any, path: list[str], value: Any, setting: str, *, exact: bool = False) -> None:
    if not isinstance(table, dict):
        raise InputError(f"--set {setting}: {path[0]} is not inside a table.")
    key = path[0] if exact else known_key(path[0], table) or path[0]
    if len(path) == 1:
        table[key] = value
    else:
        _set(table.setdefault(key, {}), path[1:], value, setting, exact=exact)
