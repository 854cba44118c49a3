"""Writes a preset, keeping the comments and the spelling of the file that it came from."""

import contextlib
import os
import shutil
from collections.abc import Mapping, MutableMapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import AoT, Array

from benchtui.errors import InputError
from benchtui.preset.files import MAX_BYTES, parse_toml, preset_from_table
from benchtui.preset.models import absolute, dotted, locate_model, with_path
from benchtui.preset.problems import known_key
from benchtui.preset.schema import TUNED, Preset, keys_of
from benchtui.preset.validation import TABLES
from benchtui.session_locks import check_not_in_use
from benchtui.spec.axes import AXES, RANDOM_DATA
from benchtui.user_files import read_text

Table = MutableMapping[str, Any]


def save_preset(preset: Preset, path: Path, template: Path | None = None) -> None:
    """Only what differs from `template` is rewritten. Raises `InputError`, with nothing written."""
    if path.suffix.lower() != ".toml":
        raise InputError(f"A preset is saved as .toml, and {path} is not.")
    check_not_in_use(path)
    text, before = "", None
    if template is not None:
        with contextlib.suppress(InputError):  # it has gone, or has been broken since
            found = read_text(template, MAX_BYTES, "a preset")
            text, before = found, _read(template, found)
    document = tomlkit.parse(text)
    old = _as_table(before, before.folder) if before else _defaults()
    if preset.tune:  # where an axis at its default is not the same as none
        unset = before.open_axes if before else TUNED
        old["matrix"] = {name: got for name, got in old["matrix"].items() if name not in unset}
    new = _as_table(preset, path.absolute().parent)

    # Unless it has a name of its own, a preset goes by its file's.
    is_unnamed = new["name"] in (Preset.name, path.stem, template and template.stem)
    if is_unnamed and _spelling(document, "name") not in document:
        old["name"] = new["name"]
    _update(document, *({key: table[key] for key in keys_of(Preset)} for table in (old, new)))
    _update(_table(document, "matrix"), old["matrix"], new["matrix"], are_axes=True)
    for name in ("exclude", "include"):
        _update_rows(document, name, old[name], new[name])
    for name, kind in TABLES.items():
        if name not in new:
            document.pop(_spelling(document, name), None)
        elif new[name] != old.get(name):
            _update(_table(document, name), old.get(name, asdict(kind())), new[name])

    text = tomlkit.dumps(document)
    _read(path, text)
    _write(path, text)


def _read(path: Path, text: str) -> Preset:
    return preset_from_table(parse_toml(path, text), path, text, check_paths=False)


def _defaults() -> dict[str, Any]:
    matrix = {name: [axis.default] for name, axis in AXES.items() if name != "model"}
    return Preset(matrix, Path()).to_table()


def _as_table(preset: Preset, folder: Path) -> dict[str, Any]:
    """With its paths starting at `folder`."""

    def moved(axis: str, value: Any) -> Any:
        if isinstance(value, list):
            return [moved(axis, item) for item in value]
        return value if folder == preset.folder else _moved(axis, value, preset.folder, folder)

    def moved_row(row: Mapping[str, Any]) -> dict[str, Any]:
        return {axis: moved(axis, row[axis]) for axis in AXES if axis in row}

    compare, tune = preset.compare, preset.tune
    return replace(
        preset,
        matrix=moved_row(preset.matrix),
        include=tuple(map(moved_row, preset.include)),
        exclude=tuple(map(moved_row, preset.exclude)),
        compare=compare and replace(compare, baseline=moved(compare.axis, compare.baseline)),
        tune=tune and replace(tune, save=moved("save", tune.save)),
    ).to_table()


def _moved(axis: str, value: Any, old: Path, new: Path) -> Any:
    def relative(path: str) -> str:
        if path.startswith(("/", "~")):
            return path
        # The old name may have been the only way through a link, so `..` must not cross one.
        return os.path.relpath(absolute(path, old.resolve()), new.resolve())

    if axis == "python" and ("/" in value or (old / value).is_dir()):
        return dotted(relative(value))
    if (axis == "data" and value != RANDOM_DATA) or (axis == "save" and value):
        return relative(value)
    if axis != "model":
        return value
    source = locate_model(value, old).source
    if "module" in source:
        top = source["module"].partition(".")[0]
        if (old / top).is_dir() or (old / f"{top}.py").is_file():
            raise InputError(f"{value} is imported from {old}. Save the preset in that folder.")
    return with_path(value, old, relative)


def _spelling(table: Table, name: str) -> str:
    return known_key(name, table) or name


def _table(document: Table, name: str) -> Table:
    key = _spelling(document, name)
    if key not in document:
        document[key] = tomlkit.table()
    table: Table = document[key]
    return table


def _update(
    table: Table, old: Mapping[str, Any], new: Mapping[str, Any], *, are_axes: bool = False
) -> None:
    for name in {**old, **new}:
        key, value = _spelling(table, name), new.get(name)
        if value == old.get(name):
            continue
        if value is None:
            table.pop(key, None)
        elif are_axes and isinstance(table.get(key), Array) and len(table[key]) == len(old[name]):
            _update_list(table[key], old[name], value)
        else:
            if isinstance(table.get(key), AoT | tomlkit.items.Table):
                del table[key]  # a value cannot stand where a [header] stood
            table[key] = _item(value[0] if are_axes and len(value) == 1 else value)


def _update_list(array: Array, old: list[Any], new: list[Any]) -> None:
    """Item by item, as each may have a comment on its line."""
    kept = [value for value in old if value in new]
    if kept != [value for value in new if value in old]:
        kept = []
    for index in reversed(range(len(old))):
        if old[index] not in kept:
            del array[index]
    for index, value in enumerate(new):
        if value not in kept:
            array.insert(index, _item(value))


def _update_rows(document: Table, name: str, old: list[Any], new: list[Any]) -> None:
    if new == old:
        return
    key = _spelling(document, name)
    rows = document.get(key)
    are_axes = name == "exclude"
    if not isinstance(rows, AoT):
        document.pop(key, None)
        rows, old = tomlkit.aot(), []
    # A row that was edited stays where it is, under its comment.
    gone = [index for index, row in enumerate(old) if row not in new]
    added = [row for row in new if row not in old]
    for index, row in zip(gone, added, strict=False):
        _update(rows[index], old[index], row, are_axes=are_axes)
    for index in reversed(gone[len(added) :]):
        del rows[index]
    for row in added[len(gone) :]:
        table = tomlkit.table()
        _update(table, {}, row, are_axes=are_axes)
        rows.append(table)
    if not new:
        document.pop(key, None)
    elif key not in document:
        document[key] = rows


def _item(value: Any) -> Any:
    if isinstance(value, Mapping):
        table = tomlkit.inline_table()
        table.update({key: _item(item) for key, item in value.items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_item, value))
        return array
    return value


def _write(path: Path, text: str) -> None:
    target = path.resolve()
    draft = target.with_name(f".benchtui-{os.getpid()}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(text, encoding="utf-8")
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
