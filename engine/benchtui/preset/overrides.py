"""Changes a preset from outside its file: axis flags, `--set`, and the app's form."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from benchtui.errors import InputError
from benchtui.preset.cases import interpreter, unmatched_excludes
from benchtui.preset.mistakes import BadValue
from benchtui.preset.models import absolute, locate_model, rebased, rebased_data
from benchtui.preset.problems import Problems, known_key
from benchtui.preset.schema import TUNED, Preset, Tune
from benchtui.preset.validation import TOP_LEVEL, validate
from benchtui.preset.values import how_to_sweep, parse, toml_value, typed_value
from benchtui.spec.axes import AXES
from benchtui.spec.kinds import AUTO
from benchtui.spec.phrases import flag

_TEXT_KEYS = ("name", "description")


def override(
    preset: Preset | None, axes: Mapping[str, Sequence[Any]], settings: Sequence[str] = ()
) -> Preset:
    """The preset with some axes replaced and some `key=value` settings applied.

    Paths among the new values are relative to the current folder.
    """
    folder = preset.folder if preset and _names_paths(preset) else Path.cwd()
    if preset and any(setting.startswith("tune") for setting in settings):
        preset = replace(preset, tune=preset.tune or Tune())  # so that its open axes stay open
    table = preset.to_table() if preset else {"matrix": {}}
    for name, values in axes.items():
        _replace_axis(table, name, list(values), folder)
    # The compared axis first, so that it cannot discard a baseline that is set beside it.
    for setting in sorted(settings, key=lambda setting: "compare.axis" not in setting.lower()):
        _apply(table, setting, folder)
    if preset:
        _drop_idle_comparison(table, preset)
    changed = validate(table, folder, Problems())
    # An exclude that the new values have left idle is not the user's mistake.
    idle = set(unmatched_excludes(changed))
    active = tuple(row for index, row in enumerate(changed.exclude) if index not in idle)
    still_open = (preset.open_axes if preset else frozenset(TUNED)) - {*axes}
    still_open -= {axis for setting in settings for axis in _axis_path(setting)[:1]}
    return replace(changed, exclude=active, open_axes=still_open)


def repeats(axes: Mapping[str, Sequence[Any]], settings: Sequence[str]) -> Iterator[str]:
    """A repeated flag makes a sweep, so a user may expect that of a repeated --set too."""
    given: dict[tuple[str, ...], str] = {}
    for setting in settings:
        path, text = _axis_path(setting), setting.partition("=")[2]
        is_repeat = given.setdefault(path, text) != text
        if len(path) == 1 and (is_repeat or path[0] in axes):
            advice = f"To sweep it, give {flag(path[0])} once for each value."
        elif len(path) > 1 and path[0] == "options" and is_repeat:
            advice = how_to_sweep(".".join(path[1:]))
        else:
            continue
        yield f"{'.'.join(path)} is given twice, and only the last --set runs. {advice}"


def flag_values(axis: str, text: str) -> list[Any]:
    """The values in a flag's text: `1,8`, or a TOML list."""
    parsed = toml_value(text)
    if isinstance(parsed, list):
        return parsed
    if axis == "options":
        tables = toml_value(f"[{text}]")
        return tables if isinstance(tables, list) and tables else [text]
    if isinstance(parsed, str) and parsed != text:
        return [parsed]
    return [text] if axis == "data_column" else text.split(",")  # whose comma makes a pair


def _axis_path(setting: str) -> tuple[str, ...]:
    """The axis that a setting names, and any keys inside it. Empty for any other setting."""
    path = setting.partition("=")[0].strip().split(".")
    if known_key(path[0], ["matrix"]) and len(path) > 1:
        path = path[1:]
    return (axis, *path[1:]) if (axis := known_key(path[0], AXES)) else ()


def _names_paths(preset: Preset) -> bool:
    """If it does not, it can move to the current folder, and new paths stay as they were typed."""
    if preset.tune and preset.tune.save:
        return True
    rows = [preset.matrix, *({axis: [v] for axis, v in row.items()} for row in preset.include)]
    sources = (locate_model(m, preset.folder).source for row in rows for m in row.get("model", ()))
    return any("file" in source or "folder" in source for source in sources) or any(
        value != AXES[axis].default
        for row in rows
        for axis in ("python", "data")
        for value in row.get(axis, ())
    )


def _replace_axis(table: dict[str, Any], name: str, values: list[Any], folder: Path) -> None:
    table["matrix"][name] = [_from_here(name, value, folder) for value in values]
    chosen = [_parsed(name, value) for value in table["matrix"][name]]
    rows = table.get("include", [])
    if name == "model":
        # An include of another model was about that model.
        table["include"] = [row for row in rows if name not in row or row[name] in chosen]
    else:
        trimmed = ({axis: value for axis, value in row.items() if axis != name} for row in rows)
        table["include"] = [row for row in trimmed if row]
    compare = table.get("compare", {})
    # A baseline that is no longer among the values gives way to the first of them.
    if compare.get("axis") == name == "revision":
        compare.pop("neighbours", None)  # which a range sets again
    if compare.get("axis") == name and compare.get("baseline") not in chosen:
        compare.pop("baseline", None)


def _drop_idle_comparison(table: dict[str, Any], preset: Preset) -> None:
    """Narrowing the compared axis to one value asks for that value alone, unless it is a gate."""
    compare = table.get("compare")
    if preset.compare is None or not isinstance(compare, dict):
        return
    if compare.get("fail_on_slower") or compare.get("fail_on"):
        return
    axis = preset.compare.axis
    values = table["matrix"].get(axis, [])
    included = [row[axis] for row in table["include"] if axis in row and row[axis] not in values]
    if compare.get("axis") == axis and len(values) == 1 and not included:
        del table["compare"]
        table["profile"] = {**asdict(preset.profile), "verify": False}


def _parsed(name: str, value: Any) -> Any:
    try:
        return parse(AXES[name].kind, value)
    except BadValue:
        return value  # validation reports it, along with any other problem


def _from_here(name: str, value: Any, folder: Path) -> Any:
    if name not in ("model", "python", "data") or folder == Path.cwd():
        return value
    try:
        parsed = parse(AXES[name].kind, value)
    except BadValue:
        return value
    if name == "model":
        return rebased(parsed, Path.cwd(), folder)
    if name == "data":
        return rebased_data(parsed, Path.cwd(), folder)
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
            if "," in text and toml_value(text) == text:
                raise InputError(
                    f"--set {key}: An option takes one value. Write a list as [1,2], and a "
                    f"sweep as --options {path[-1]}=1 --options {path[-1]}=2."
                )
            _set_option(table, path[1:], typed_value(text), setting)
        else:
            raise InputError(f"--set {setting}: {axis} is not a table. Write {axis}=value.")
        return
    top = known_key(path[0], TOP_LEVEL) or path[0]
    if top == "compare" and known_key(path[-1], ["axis"]):
        compare = table.get("compare", {})
        # Its baseline is a value of the old axis.
        if isinstance(compare, dict) and not known_key(text, [str(compare.get("axis"))]):
            compare.pop("baseline", None)
            compare.pop("neighbours", None)
    if (top, path[-1]) == ("tune", "save") and text:
        _set(
            table,
            path,
            absolute(str(toml_value(text) if text[0] == '"' else text), Path.cwd()),
            setting,
        )
        return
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
    if len(path) == 1 and value == {} and not exact and isinstance(table.get(key), dict):
        return  # which only asks that the table be there
    if len(path) == 1:
        table[key] = value
    else:
        _set(table.setdefault(key, {}), path[1:], value, setting, exact=exact)
