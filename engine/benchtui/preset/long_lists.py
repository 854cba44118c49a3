"""Finds a list that is past the limit of cases in a preset's text, which tomllib reads slowly."""

import re
from collections import Counter

from benchtui.preset.problems import Place, Problems, known_key
from benchtui.preset.validation import MAX_CASES
from benchtui.spec.axes import AXES

_ROWS = ("include", "exclude")
_STRING_OR_COMMENT = re.compile(
    r'"""(?:[^"\\]++|\\.|"(?!""))*+"{0,5}|"(?:[^"\\\n]++|\\.)*+"?'
    r"|'''(?:[^']++|'(?!''))*+'{0,5}|'[^'\n]*+'?"
    r"|#[^\n]*+",
    re.DOTALL,
)
_INLINE_TABLE = re.compile(r"\{[^{}]*+\}")
_ROW_HEADER = re.compile(r"(?m)^[ \t]*+\[\[([\w -]++)\]\]")
_HEADER_OR_LONG_LIST = re.compile(
    rf"(?m)^[ \t]*+(?:\[++([\w. \t-]*+)\]|([\w. -]++)=[ \t]*+\[([^\[\]]{{{MAX_CASES},}}+)\])"
)


def refuse_long_lists(text: str, problems: Problems) -> None:
    """A list that is written in an unusual way passes here, and validation refuses it."""
    outline = _INLINE_TABLE.sub("", _STRING_OR_COMMENT.sub("", text))
    message = f"It has more entries than the limit of {MAX_CASES:,} cases. Split the preset."
    for header, count in Counter(_ROW_HEADER.findall(outline)).items():
        if count > MAX_CASES and (name := known_key(header, _ROWS)):
            problems.add((name,), message)
    problems.raise_any()
    table: list[str] = []
    for found in _HEADER_OR_LONG_LIST.finditer(outline):
        if found[1] is not None:
            table = found[1].split(".")
        elif found[3].count(",") > MAX_CASES and (place := _place(*table, *found[2].split("."))):
            problems.add(place, message)
    problems.raise_any()


def _place(*keys: str) -> Place | None:
    """None for a list that makes no cases, such as the value of an option."""
    match keys:
        case [key] if name := known_key(key, _ROWS):
            return (name,)
        case [table, key] if known_key(table, ["matrix"]) and (axis := known_key(key, AXES)):
            return ("matrix", axis)
    return None
