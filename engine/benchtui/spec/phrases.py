"""Small pieces of sentences."""

import math
from collections.abc import Iterable
from difflib import get_close_matches

MISSING = "-"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence, with a trailing space, that offers the nearest known name. May be empty."""
    nearest = get_close_matches(name, list(known), n=1)
    return f"Did you mean {nearest[0]}? " if nearest else ""


def either(names: Iterable[str]) -> str:
    *rest, last = names
    return f"{', '.join(rest)} or {last}" if rest else last


def flag(name: str) -> str:
    """An axis or an argument, as the command line spells it."""
    return f"--{name.replace('_', '-')}"


def rounded(value: float | None) -> str:
    """A number with three significant digits, or all its whole ones."""
    if value is None:
        return MISSING
    if value <= 0:
        return "0"
    three_digits = float(f"{value:.3g}")
    return f"{value:,.{max(0, 2 - math.floor(math.log10(three_digits)))}f}"


def seconds(value: float | None) -> str:
    if value is None:
        return MISSING
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if value >= 0.9995 * size:
            return f"{rounded(value / size)} {unit}"
    return f"{rounded(value * 1e9)} ns"
