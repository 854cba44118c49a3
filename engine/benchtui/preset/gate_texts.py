"""Reads `fail_on` and `require` where no preset holds them: as flags, and as arguments."""

import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from benchtui.errors import InputError
from benchtui.preset.problems import Problems
from benchtui.preset.schema import Compare, Gated, Require, keys_of
from benchtui.preset.validation import validate
from benchtui.preset.values import parse_argument


def figures_in(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\s,]+", ",".join(texts)))


def limits_in(texts: Iterable[str]) -> dict[str, str]:
    limits = {}
    for text in (part for given in texts for part in re.split(r",(?=\s*\w+=)", given)):
        key, equals, limit = map(str.strip, text.partition("="))
        if not (equals and re.fullmatch(r"[\w-]+", key)):
            raise InputError(f"--require {text}: Write it as key=limit, such as p99=50ms.")
        limits[key] = limit
    return limits


def gated_figures(given: Collection[str]) -> tuple[Gated, ...]:
    kind = keys_of(Compare)["fail_on"]
    assert kind is not None
    figures: tuple[Gated, ...] = parse_argument(
        "fail_on", kind, given if isinstance(given, str) else [*given]
    )
    return figures


def required(given: Mapping[str, Any]) -> Require:
    table = {"matrix": {"model": "bert-tiny"}, "require": dict(given)}
    return validate(table, Path(), Problems(), check_paths=False).require
