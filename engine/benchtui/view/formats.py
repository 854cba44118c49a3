"""A session as text for other programs. A new format is a function and a line in `FORMATS`."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from benchtui.results import store
from benchtui.results.session import CaseResult, Session
from benchtui.view.columns import columns_for
from benchtui.view.labels import Labels
from benchtui.view.sentences import comparison_sentence, tally
from benchtui.view.text import plain

_PARTS = ("latency", "setup", "throughput", "generation", "loading", "memory")


def record(case: CaseResult) -> dict[str, Any]:
    """One flat row: the axes, the status, and every single figure."""
    table = store.to_table(case)
    row = {"id": case.id, **case.config, "status": case.status}
    for part in _PARTS:
        row.update((k, v) for k, v in table.get(part, {}).items() if not isinstance(v, list))
    row.update((k, table[k]) for k in ("parameters", "output_error", "reason") if k in table)
    return {**row, "warnings": " ".join(warning.code for warning in case.warnings)}


def csv_text(rows: Sequence[dict[str, Any]]) -> str:
    out = io.StringIO()
    keys = list(dict.fromkeys(key for row in rows for key in row))
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(_spreadsheet_cell, keys))
    writer.writerows([_spreadsheet_cell(row.get(key)) for key in keys] for row in rows)
    return out.getvalue()


def markdown_table(headings: Sequence[str], rows: Iterable[Iterable[str]]) -> list[str]:
    head, *body = ("| " + " | ".join(map(markdown_text, row)) + " |" for row in (headings, *rows))
    return [head, "|" + "---|" * len(headings), *body]


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~@$])", r"\\\1", plain(text))


def _session_markdown(session: Session) -> str:
    labels = Labels([case.config for case in session.cases])
    columns = columns_for(session.cases, labels)
    notes = [comparison_sentence(session, found, labels) for found in session.comparisons]
    for case in session.cases:
        said = [f"{case.reason} {case.hint or ''}"] * bool(case.reason)
        notes += [f"Case {case.id}: {s}" for s in said + [w.message for w in case.warnings]]
    lines = [
        f"### {markdown_text(session.name)}: {tally(session.cases)}",
        "",
        markdown_text(labels.title()),
        "",
        *markdown_table(
            [column.heading for column in columns],
            ([column.cell(case) for column in columns] for case in session.cases),
        ),
        "",
        *(f"- {markdown_text(note)}" for note in notes),
    ]
    return "\n".join(lines).rstrip() + "\n"


def _spreadsheet_cell(value: object) -> object:
    if isinstance(value, dict):
        value = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str):
        return value
    # A spreadsheet would run text that starts like a formula.
    text = plain(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


FORMATS: dict[str, Callable[[Session], str]] = {
    "json": store.to_json,
    "toml": store.to_toml,
    "csv": lambda session: csv_text([record(case) for case in session.cases]),
    "markdown": _session_markdown,
}
