"""Writes reference.md from the declarations in the engine. `make reference` runs it."""

from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path

from benchtui.preset.mistakes import quoted
from benchtui.preset.schema import Preset
from benchtui.preset.validation import TABLES
from benchtui.spec.axes import AXES
from benchtui.spec.kinds import Kind
from benchtui.spec.warnings import Warn

PAGE = Path(__file__).with_name("reference.md")
_HEADER = ("| Key | Default | Takes | Meaning |", "|---|---|---|---|")


def page() -> str:
    lines = [
        "# Reference",
        "",
        "<!-- Written by make_reference.py. Edit the declarations, then run `make reference`. -->",
        "",
        "## Axes",
        "",
        "Each is a key of `[matrix]`, `[[include]]` and `[[exclude]]`, and a flag of `run`.",
        "",
        *_HEADER,
        *(_row(axis.name, axis.default, axis.kind, axis.help) for axis in AXES.values()),
    ]
    for title, table in {**{f"`[{n}]`": t for n, t in TABLES.items()}, "Top level": Preset}.items():
        lines += ["", f"## {title}", "", *_HEADER, *_rows(table)]
    lines += ["", "## Warnings", "", "Each warning's message says what to do.", ""]
    lines += ["| Code | Raised when |", "|---|---|", *(f"| `{w.code}` | {w.when} |" for w in Warn)]
    return "\n".join(lines) + "\n"


def _rows(table: type) -> Iterator[str]:
    for key in fields(table):
        if key.metadata:
            yield _row(key.name, key.default, key.metadata["kind"], key.metadata["help"])


def _row(name: str, default: object, kind: Kind | None, meaning: str) -> str:
    shown = "" if default in (None, "") else f"`{quoted(default)}`"
    return f"| `{name}` | {shown} | {kind.describe() if kind else ''} | {meaning} |"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
