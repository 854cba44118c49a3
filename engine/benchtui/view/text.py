"""Numbers with their units, and users' text made safe for a terminal."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchtui.spec.figures import Unit
from benchtui.spec.phrases import MISSING as MISSING
from benchtui.spec.phrases import rounded as rounded
from benchtui.spec.phrases import seconds as seconds
from benchtui.user_files import user_path

_COLOUR_CODES = re.compile(r"\x1b\[[0-9;]*m")
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object, *, lines: bool = False) -> str:
    """The text with its control characters spelled out, so that it cannot steer a terminal."""
    shown = _COLOUR_CODES.sub("", str(text)).replace("\t", "    ").replace("\r\n", "\n")
    shown = _CONTROLS.sub(lambda match: repr(match[0])[1:-1], shown)
    return shown if lines else shown.replace("\n", " ")


def shortened(text: str, most: int = 40) -> str:
    shown = plain(text)
    return shown if len(shown) <= most else f"{shown[: most - 1]}…"


def from_home(path: Path) -> str:
    """With ~ for the home folder."""
    home = user_path("~")
    is_inside = home != home.parent and path.is_relative_to(home)
    return plain(Path("~", path.relative_to(home)) if is_inside else path)


def size(value: float | None) -> str:
    if value is None:
        return MISSING
    for unit, scale in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if value >= scale:
            return f"{rounded(value / scale)} {unit}"
    return f"{value:.0f} B"


def count(value: int | None) -> str:
    if value is None:
        return MISSING
    for unit, scale in (("B", 1e9), ("M", 1e6), ("K", 1e3)):
        if value >= scale:
            return f"{rounded(value / scale)} {unit}"
    return str(value)


def clock(value: float) -> str:
    minutes, rest = divmod(round(value), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"
    )


def plural(number: int, noun: str, ending: str = "s") -> str:
    return f"{number:,} {noun}{'' if number == 1 else ending}"


def axis_value(value: Any) -> str:
    if value is None:
        return MISSING
    if isinstance(value, dict):
        return plain(" ".join(f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in value.items()))
    return json.dumps(value) if isinstance(value, bool) else plain(value)


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def flops(value: float | None) -> str:
    """A count that "FLOPs" can follow directly: "22.3 G", or "512 "."""
    if value is None:
        return MISSING
    for prefix, scale in (("P", 1e15), ("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if value >= 0.9995 * scale:
            return f"{rounded(value / scale)} {prefix}"
    return f"{value:.0f} "


def in_unit(value: Any, unit: Unit) -> str:
    return MISSING if value is None else _UNITS[unit](value)


_UNITS: dict[Unit, Callable[[Any], str]] = {
    "seconds": seconds,
    "bytes": size,
    "number": rounded,
    "count": count,
    "whole": "{:,}".format,
    "share": percent,
    "flops": lambda total: flops(total).strip(),
    "text": plain,
}
