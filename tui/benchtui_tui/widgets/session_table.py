"""Saved sessions as rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from benchtui.results.session.listing import Listed
from benchtui.view.columns import kept_within, span
from benchtui.view.text import plain
from benchtui_tui.widgets.row_table import Cell, Heading, RowTable, widest

_HEADINGS = (
    Heading("", 1),
    Heading("started", 16),
    Heading("name", 24),
    Heading("cases", 40),
    Heading("device", 22, priority=2),
    Heading("models", 44, priority=1),
    Heading("file", 50, priority=3),
)
_SHORTEST_NAME = 12


def row_texts(listed: Listed) -> list[str]:
    when = f"{listed.when:%Y-%m-%d %H:%M}"
    if listed.problem:
        return [when, plain(listed.path.name), "unreadable", "", "", plain(listed.path.name)]
    devices = ", ".join(name.removeprefix("NVIDIA ") for name in listed.devices)
    texts = listed.name, _cases(listed), devices, ", ".join(listed.models), listed.path.name
    return [when, *map(plain, texts)]


class SessionTable(RowTable):
    def __init__(self) -> None:
        super().__init__()
        self.listed: Sequence[Listed] = ()
        self.marks: Mapping[str, Path] = {}
        self.wanted: Path | None = None  # where the cursor goes once that is listed
        self._texts: Sequence[list[str]] = ()

    @property
    def highlighted(self) -> Listed | None:
        return self.listed[self.cursor] if self.listed else None

    def show(self, listed: Sequence[Listed], texts: Sequence[list[str]]) -> None:
        """Lists sessions. The cursor stays on its own, if that is still there."""
        target = self.highlighted.path if self.highlighted else None
        if any(one.path == self.wanted for one in listed):
            target, self.wanted = self.wanted, None
        self.listed, self._texts = listed, texts
        self._fit()
        rows = (row for row, one in enumerate(listed) if one.path == target)
        self.move_to(next(rows, self.cursor))

    def on_resize(self) -> None:
        self._fit()

    def _fit(self) -> None:
        headings = [_HEADINGS[0]] + [
            replace(one, width=min(one.width, widest(one.text, [row[i] for row in self._texts])))
            for i, one in enumerate(_HEADINGS[1:])
        ]
        # The models may run to the edge, so they need little room of their own.
        tight = [replace(h, width=min(h.width, 10)) if h.text == "models" else h for h in headings]
        kept = kept_within(self.room, [one.width for one in tight], [one.priority for one in tight])
        if span(one.width for one in headings) > self.room:
            kept = [index for index in kept if headings[index].text != "file"]
        if (excess := span(tight[index].width for index in kept) - self.room) > 0:
            headings[2] = replace(
                headings[2], width=max(_SHORTEST_NAME, headings[2].width - excess)
            )

        def cells(row: int) -> list[Cell]:
            listed = self.listed[row]
            mark = next((m for m, path in self.marks.items() if path == listed.path), "")
            styles = ("bold magenta", "", "bold", _style(listed), "", "", "dim")
            texts = [mark, *self._texts[row]]
            return [(texts[index], styles[index]) for index in kept]

        self.show_rows([headings[index] for index in kept], len(self.listed), cells)


def _cases(listed: Listed) -> str:
    counts = listed.statuses
    if listed.state != "complete":
        done = counts.total() - listed.unfinished
        word = "stopped" if listed.state == "interrupted" else "cut off"
        word = "running" if listed.is_in_use else word
        return f"{done} of {counts.total()}, {word}"
    faults = listed.faults
    parts = {
        "ok": counts["ok"],
        "estimated": counts["estimated"],
        "failed": faults,
        "not run": counts.total() - counts["ok"] - counts["estimated"] - counts["pruned"] - faults,
    }
    said = ", ".join(f"{number} {word}" for word, number in parts.items() if number) or "none"
    return f"{said}, imported" if listed.source else said


def _style(listed: Listed) -> str:
    if listed.problem or listed.faults:
        return "red"
    return "green" if listed.state == "complete" and listed.statuses["ok"] else "yellow"
