"""Another tool's settings that benchtui has no axis for, as a case's options."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from benchtui.preset.secret_names import is_secret_option
from benchtui.preset.secrets import Secrets
from benchtui.results.session.case import CaseResult
from benchtui.spec.axes import AXES

# Across these, a tool fills in other defaults, and a difference tells nothing more.
_KIND_OF_RUN = ("model", "framework", "device", "mode", "workers")


def flattened(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """By dotted names, without what is unset, and without credentials."""
    flat: dict[str, Any] = {}
    for name, value in table.items():
        if isinstance(value, Mapping):
            flat |= flattened(value, f"{prefix}{name}.")
        elif value is not None and not _is_credential(name, value):
            flat[prefix + name] = value
    return flat


def as_options(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Flat and without nulls, so that a TOML session holds them."""
    return {
        name: value if isinstance(value, str | int | float) else json.dumps(value)
        for name, value in Secrets(settings).hide(settings).items()
    }


def told_apart(
    cases: Sequence[CaseResult], settings: Sequence[Mapping[str, Any]]
) -> list[CaseResult]:
    """Gives each case, as options, those of its settings that vary among runs of its kind."""
    kinds: dict[str, list[int]] = defaultdict(list)
    for index, case in enumerate(cases):
        kinds[repr([case.config.get(axis) for axis in _KIND_OF_RUN])].append(index)
    found = list(cases)
    for first, *others in kinds.values():
        varying = {
            name
            for other in others
            for name in settings[first].keys() | settings[other].keys()
            if settings[first].get(name) != settings[other].get(name)
        }
        for index in (first, *others):
            if own := {name: value for name, value in settings[index].items() if name in varying}:
                found[index] = _with_options(cases[index], as_options(own))
    return found


def _with_options(case: CaseResult, options: dict[str, Any]) -> CaseResult:
    config = case.config | {"options": case.config.get("options", {}) | options}
    return replace(case, config={axis: config[axis] for axis in AXES if axis in config})


def _is_credential(name: str, value: object) -> bool:
    return name in ("token", "use_auth_token") or is_secret_option(name, value)
