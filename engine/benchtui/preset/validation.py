"""Turns the tables of a preset into a `Preset`, or lists everything that is wrong with them."""

import json
import os
import shutil
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchtui.preset.cases import case_count, interpreter, unmatched_excludes
from benchtui.preset.mistakes import BadValue, quoted
from benchtui.preset.models import absolute, locate_model, missing_path
from benchtui.preset.problems import Place, Problems, known_key
from benchtui.preset.revisions import is_range, repository_of, spelled_out
from benchtui.preset.schema import (
    TUNED,
    Compare,
    Fit,
    Measure,
    Preset,
    Profile,
    Require,
    Slurm,
    Tune,
    keys_of,
)
from benchtui.preset.values import check_unicode, parse
from benchtui.spec.axes import AXES, RANDOM_DATA
from benchtui.spec.config import AxisTable
from benchtui.spec.kinds import AUTO, NONE, WORKING_TREE, Kind
from benchtui.spec.phrases import either, suggestion
from benchtui.spec.runtimes import OF_THE_LOAD

MAX_CASES = 10_000

TABLES = {
    "measure": Measure,
    "profile": Profile,
    "compare": Compare,
    "require": Require,
    "fit": Fit,
    "tune": Tune,
    "slurm": Slurm,
}
TOP_LEVEL = (*keys_of(Preset), "matrix", "include", "exclude", *TABLES)


def validate(
    table: Mapping[str, Any],
    folder: Path,
    problems: Problems,
    *,
    check_paths: bool = True,
    as_written: bool = False,
    pinned: Collection[str] = (),
) -> Preset:
    """`as_written` is for a preset that nothing has overridden: each exclude must then match.

    `pinned` are the revisions whose commits are known, though their branches may have gone.
    """
    preset = _Validation(folder, problems, check_paths, pinned).preset(table)
    if as_written and not (problems.any_at("matrix") or problems.any_at("exclude")):
        check_excludes(preset, problems)
    problems.raise_any()
    return preset


def without_unknown_settings(table: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """A session's preset less the keys of a newer benchtui, and those keys. Axes all stay."""
    known = {key: value for key, value in table.items() if key in TOP_LEVEL}
    unknown = [key for key in table if key not in known]
    for name, schema in TABLES.items():
        if isinstance(settings := known.get(name), Mapping):
            known[name] = {key: value for key, value in settings.items() if key in keys_of(schema)}
            unknown += [f"{name}.{key}" for key in settings if key not in known[name]]
    return known, unknown


def check_excludes(preset: Preset, problems: Problems) -> None:
    for index in unmatched_excludes(preset):
        problems.add(("exclude", index), "This matches no case. Check it against the matrix.")
    problems.raise_any()


class _Validation:
    def __init__(
        self, folder: Path, problems: Problems, check_paths: bool, pinned: Collection[str]
    ) -> None:
        self._pinned = pinned
        self._folder = folder
        self._problems = problems
        self._check_paths = check_paths

    def preset(self, table: Mapping[str, Any]) -> Preset:
        top = self._table((), table, TOP_LEVEL)
        given = self._table(("matrix",), top.get("matrix", {}), AXES)
        matrix = {name: [axis.default] for name, axis in AXES.items() if name != "model"}
        chosen = {name: self._axis(("matrix", name), value) for name, value in given.items()}
        preset = Preset(
            matrix={"model": [], **matrix, **chosen},
            folder=self._folder,
            include=self._includes(top.get("include", []), "model" in given),
            exclude=self._excludes(top.get("exclude", [])),
            measure=Measure(**self._settings("measure", top.get("measure", {}))),
            profile=Profile(**self._settings("profile", top.get("profile", {}))),
            open_axes=frozenset(TUNED) - given.keys(),
            require=Require(**self._settings("require", top.get("require", {}))),
            slurm=Slurm(**self._settings("slurm", top["slurm"])) if "slurm" in top else None,
            **self._values((), top, keys_of(Preset)),
        )
        if "model" not in given and not preset.include:
            self._problems.add(("matrix",), 'It needs a model, such as model = "bert-base".')
        if not preset.matrix["model"]:
            preset = replace(preset, matrix={**matrix, **chosen})
        typed = preset.matrix["revision"]
        preset = replace(preset, matrix={**preset.matrix, "revision": self._revisions(preset)})
        if len(preset.matrix["revision"]) > 1 and any(map(is_range, typed)):
            top["compare"] = _for_a_range(top.get("compare", {}))
        if "fit" in top:
            # Any preset can be estimated, here and with nothing compared.
            preset = replace(preset, fit=Fit(**self._settings("fit", top["fit"])), slurm=None)
            unverified = replace(preset.profile, verify=False)
            preset = replace(preset, profile=unverified, require=Require())
        elif "tune" in top:
            preset = replace(preset, tune=Tune(**self._settings("tune", top["tune"])), slurm=None)
            preset = replace(preset, profile=Profile(flops=False))
            for axis in (one for one in ("rate", "concurrency") if len(preset.matrix[one]) > 1):
                self._problems.add(("matrix", axis), "A search is under one load. Give one value.")
        elif "compare" in top:
            preset = replace(preset, compare=self._compare(top["compare"], preset))
            if "output" in preset.fail_on:
                preset = replace(preset, profile=replace(preset.profile, verify=True))
        elif preset.profile.verify:
            self._problems.add(("profile", "verify"), "It checks compared cases. Add [compare].")
        if not self._problems.any_at("matrix") and (problem := _problem_with_the_load(preset)):
            self._problems.add(("matrix", problem[0]), problem[1])
        if (count := case_count(preset)) > MAX_CASES:
            message = f"It makes {count:,} cases, and the limit is {MAX_CASES:,}. Split the preset."
            self._problems.add(("matrix",), message)
        return preset

    def _table(self, place: Place, table: object, known: Iterable[str]) -> dict[str, Any]:
        """The table with its keys spelled our way."""
        if not isinstance(table, Mapping):
            self._problems.add(place, f"This must be a table, and it is {quoted(table)}.")
            return {}
        clean: dict[str, Any] = {}
        for key, value in table.items():
            if (name := known_key(key, known)) is None:
                self._problems.add((*place, key), f"Unknown key. {_advice(key, known)}")
            elif name in clean:
                self._problems.add((*place, key), f"{name} is given twice. Keep one.")
            else:
                clean[name] = value
        return clean

    def _value(self, place: Place, kind: Kind, value: object) -> list[Any]:
        """The parsed value in a list, which is empty if the value is bad."""
        try:
            check_unicode(value)
            return [parse(kind, value)]
        except BadValue as error:
            self._problems.add(place, str(error))
            return []

    def _values(
        self, place: Place, table: Mapping[str, Any], kinds: Mapping[str, Kind | None]
    ) -> dict[str, Any]:
        return {
            key: parsed
            for key, kind in kinds.items()
            if key in table
            for parsed in (self._value((*place, key), kind, table[key]) if kind else [table[key]])
        }

    def _settings(self, name: str, table: object) -> dict[str, Any]:
        kinds = keys_of(TABLES[name])
        given = self._table((name,), table, kinds)
        if name == "require":  # from which a flag or the form may take a limit away
            given = {key: value for key, value in given.items() if value not in ("none", "null")}
        return self._values((name,), given, kinds)

    def _revisions(self, preset: Preset) -> list[str]:
        """With each range spelled out."""
        given: list[str] = preset.matrix["revision"]
        added = [row["revision"] for row in preset.include if "revision" in row]
        is_known = not (self._check_paths or any(map(is_range, given)))
        if (
            is_known
            or {*given, *added} <= {WORKING_TREE, *self._pinned}
            or self._problems.any_at("matrix")
        ):
            return given
        names = [
            *preset.matrix.get("model", ()),
            *(r["model"] for r in preset.include if "model" in r),
        ]
        try:
            trees = {repository_of(locate_model(name, self._folder)) for name in names}
            return spelled_out(given, added, [tree for tree in trees if tree])
        except BadValue as error:
            self._problems.add(("matrix", "revision"), str(error))
            return given

    def _axis(self, place: Place, given: object) -> list[Any]:
        name = str(place[-1])
        if given == []:
            self._problems.add(place, "The list is empty. Give a value, or remove the key.")
        elif isinstance(given, list) and len(given) > MAX_CASES:
            message = f"It has {len(given):,} values, and the limit is {MAX_CASES:,} cases."
            self._problems.add(place, f"{message} Split the preset.")
            return []
        values = [
            parsed
            for value in (given if isinstance(given, list) else [given])
            for parsed in self._value(place, AXES[name].kind, value)
        ]
        values = list({json.dumps(value, sort_keys=True): value for value in values}.values())
        if self._check_paths and place[0] != "exclude":
            for problem in filter(None, (self._missing(name, value) for value in values)):
                self._problems.add(place, problem)
        return values

    def _missing(self, axis: str, value: Any) -> str | None:
        if axis == "model" and (problem := missing_path(locate_model(value, self._folder))):
            return f"{problem} A path in a preset is relative to that preset."
        if axis == "data" and value != RANDOM_DATA:
            path = absolute(value, self._folder)
            hint = "A path in a preset is relative to that preset."
            is_there = os.path.exists(path)  # noqa: PTH110 (never raises)
            return None if is_there else f"There is no file or folder {path}. {hint}"
        if axis == "python" and value != AUTO:
            path = interpreter(value, self._folder)
            return None if shutil.which(path) else f"There is no interpreter at {path}."
        return None

    def _rows(self, name: str, rows: object) -> list[dict[str, list[Any]]]:
        found: list[dict[str, list[Any]]] = []
        if isinstance(rows, list) and len(rows) > MAX_CASES:
            message = f"There are {len(rows):,}, and the limit is {MAX_CASES:,} cases."
            self._problems.add((name,), f"{message} Split the preset.")
            return found
        for index, row in enumerate(rows if isinstance(rows, list) else [rows]):
            if row == {}:
                self._problems.add((name, index), "It is empty. Name some axes, or remove it.")
            given = self._table((name, index), row, AXES)
            found.append({axis: self._axis((name, index, axis), v) for axis, v in given.items()})
        return found

    def _includes(self, given: object, matrix_has_model: bool) -> tuple[AxisTable, ...]:
        rows = self._rows("include", given)
        for index, row in enumerate(rows):
            if "model" not in row and not matrix_has_model:
                self._problems.add(("include", index), "It needs a model, as the matrix has none.")
            for axis in (axis for axis, values in row.items() if len(values) > 1):
                message = "An include adds one case. Give one value, or add another [[include]]."
                self._problems.add(("include", index, axis), message)
        return tuple({axis: values[0] for axis, values in row.items() if values} for row in rows)

    def _excludes(self, given: object) -> tuple[AxisTable, ...]:
        return tuple(self._rows("exclude", given))

    def _compare(self, given: object, preset: Preset) -> Compare | None:
        settings = self._settings("compare", given)
        typed = settings.get("axis")
        if (axis := known_key(str(typed), AXES)) is None:
            unknown = f"{quoted(typed)} is not an axis. {suggestion(str(typed), AXES)}"
            message = f"{unknown if typed else ''}Name the axis to compare, such as execution."
            self._problems.add(("compare", "axis"), message)
            return None
        if self._problems.any_at("matrix", axis):
            return None
        values = preset.matrix.get(axis, []) + [row[axis] for row in preset.include if axis in row]
        if len({json.dumps(value, sort_keys=True) for value in values}) < 2:
            self._problems.add(("compare", "axis"), f"Give {axis} at least two values to compare.")
            return None
        place = ("compare", "baseline")
        for baseline in self._value(place, AXES[axis].kind, settings.get("baseline", values[0])):
            if baseline in values:
                return Compare(**{**settings, "axis": axis, "baseline": baseline})
            message = f"{quoted(baseline)} is not a value of {axis}."
            self._problems.add(place, f"{message} Use {either(map(quoted, values))}.")
        return None


def _problem_with_the_load(preset: Preset) -> tuple[str, str] | None:
    """An axis that no case can use would be dropped, and the user would get another figure."""
    given = {
        name: {*preset.matrix.get(name, ()), *(row[name] for row in preset.include if name in row)}
        for name in ("model", "mode", "url", *OF_THE_LOAD)
    }
    has_server = any(locate_model(name, preset.folder).is_remote for name in given["model"])
    chosen = [name for name in ("url", *OF_THE_LOAD) if given[name] - {AXES[name].default}]
    if has_server != ("url" in chosen):
        return "url", f"It goes with an openai: model, and is {AXES['url'].kind.describe()}."
    if chosen and not (has_server or "serve" in given["mode"]):
        return chosen[0], 'It needs mode = "serve".'
    if "concurrency" in chosen and NONE not in given["rate"]:
        return (
            "concurrency",
            f'Give it or a rate. For cases of each kind, add "{NONE}" to the rates.',
        )
    return None


def _for_a_range(compare: object) -> object:
    """A range asks where things changed, unless another axis is compared."""
    if isinstance(compare, Mapping) and known_key(
        str(compare.get("axis", "revision")), ["revision"]
    ):
        return {"axis": "revision", "neighbours": True, **compare}
    return compare


def _advice(key: str, known: Iterable[str]) -> str:
    homes = {"matrix": list(AXES), **{name: list(keys_of(t)) for name, t in TABLES.items()}}
    for home, keys in homes.items():
        if known_key(key, keys):
            return f"It belongs under [{home}]."
    if known_key(key, keys_of(Preset)):
        return "It belongs at the top of the file, above any table."
    return suggestion(key.lower(), known).strip() or f"Use {either(known)}."
