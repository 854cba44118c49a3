"""Fills the templates. They escape every value, so a user's text stays text."""

import base64
import hashlib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup
from rich.console import Console, RenderableType

from benchtui import __version__
from benchtui.results.comparison.matching import (
    SessionComparison,
    environment_facts,
)
from benchtui.results.session import store
from benchtui.results.session.case import CaseResult
from benchtui.results.session.model import Comparison, Gate, Session
from benchtui.view import changes
from benchtui.view.columns import columns_for
from benchtui.view.gates import gate_sentence
from benchtui.view.history import history_summary, listed_cases, told_comparisons
from benchtui.view.html import session_plots
from benchtui.view.html.plots import Point, ratio_scale
from benchtui.view.labels import Labels
from benchtui.view.lead import lead_sentence
from benchtui.view.moved import moved_table
from benchtui.view.notes import id_ranges, keys_of, warning_notes
from benchtui.view.sentences import comparison_sentence, summary
from benchtui.view.terminal.details import detail_lines
from benchtui.view.terminal.profile import sections
from benchtui.view.text import plain
from benchtui.view.tuning import answer_of, race_notes

_FOLDER = Path(__file__).parent
_PROFILE_WIDTH = 110
_MOST_PROFILES = 100  # each takes 20 ms to draw, and 5 kB
_TONES = {
    "good": ("ok", "faster", "now runs", "passed"),
    "doubt": ("unclear", "unsupported", "cancelled", "not run"),
    "plain": ("same", "estimated", "pruned", "pending", "no verdict", "no time", "no number"),
}


@dataclass(frozen=True)
class _Cell:
    text: str
    is_number: bool = False
    key: float | None = None  # what it sorts by, if not its text
    tone: str = ""
    link: str = ""


def session_page(session: Session) -> str:
    labels, cases = Labels([case.config for case in session.cases]), listed_cases(session)
    # The status comes early, since many axes would push it out of sight.
    id_column, *figure_columns, status_column = columns_for(cases, labels)
    columns = [id_column, status_column, *figure_columns]
    names = {case.id: session_plots.case_name(case, labels) for case in cases}
    rows = []
    for number, case in enumerate(cases, 1):
        first, status, *rest = (
            _Cell(c.cell(case), c.is_number, c.value(case) if c.value else None) for c in columns
        )
        tone = "doubt" if case.warnings and case.status == "ok" else _tone(case.status)
        first = _Cell(first.text, True, number, link=f"case-{number}")
        rows.append([first, _Cell(status.text, tone=tone), *rest])
    return _render(
        "session.html",
        title=session.name,
        session=session,
        summary=summary(session),
        shared=labels.title(),
        verdicts=[
            (comparison_sentence(session, found, labels), _tone(found.verdict), moved_table(found))
            for found in told_comparisons(session)
        ],
        lead=lead_sentence(session, labels),
        searched=history_summary(session),
        answer=session.tuning
        and [answer_of(session, session.tuning, labels), *race_notes(session.tuning)],
        frontiers=list(session_plots.frontiers(session, labels)),
        gate=_gate(session.gate),
        ratios=_ratios(
            [(f"{names.get(c.candidate)} against #{c.baseline}", c) for c in session.comparisons]
        ),
        headings=[_Cell(column.heading, column.is_number) for column in columns],
        rows=rows,
        keys=keys_of(cases),
        times=session_plots.times(cases, labels),
        sweeps=[*session_plots.loads(cases), *session_plots.sweeps(cases, labels)],
        is_load=any(case.serving for case in cases),
        flops=session_plots.flops_by_part(cases, labels),
        time_parts=session_plots.time_by_part(cases, labels),
        memory=session_plots.memory_by_part(cases, labels),
        failures=[(names[c.id], _tone(c.status), c) for c in cases if c.reason and not c.latency],
        warnings=[(id_ranges(ids), said) for said, ids in warning_notes(cases).items()],
        details=[
            (names[case.id], *_details(case, with_profile=place < _MOST_PROFILES))
            for place, case in enumerate(cases)
        ],
        most_profiles=_MOST_PROFILES,
        environment=environment_facts(session),
        preset=store.to_toml(session.preset) if session.preset else None,
    )


def comparison_page(found: SessionComparison, title: str, base: Session, new: Session) -> str:
    shown, rows, named = changes.changes_of(found), [], []
    for match, (name, *cells, verdict) in zip(found.matches, shown.rows, strict=True):
        timed = match.comparison
        keys = [
            *match.times_s,
            timed.ratio if timed else None,
            timed.ci_low if timed else None,
            changes.memory_ratio(match),
            match.flops_ratio,
        ]
        numbers = (_Cell(cell, True, key) for cell, key in zip(cells, keys, strict=True))
        rows.append([_Cell(name), *numbers, _Cell(verdict, tone=_tone(verdict))])
        named += [(name, timed)] if timed else []
    summary, *notes = shown.closing
    return _render(
        "comparison.html",
        title=title,
        summary=summary,
        context=shown.preamble,
        ratios=_ratios(named),
        headings=[_Cell(text, text not in ("case", "verdict")) for text in changes.HEADINGS],
        rows=rows,
        notes=notes,
        moved=[(name, moved_table(one)) for name, one in shown.moved],
        gate=_gate(found.gate),
        environments=[environment_facts(base), environment_facts(new)],
    )


def _gate(gate: Gate | None) -> tuple[str, str] | None:
    return (gate_sentence(gate), _tone(gate.verdict)) if gate else None


def _tone(word: str) -> str:
    return next((tone for tone, words in _TONES.items() if word in words), "bad")


def _ratios(named: Sequence[tuple[str, Comparison]]) -> session_plots.Intervals | None:
    rows = [
        Point(
            name,
            f"{c.verdict if c.ci_low else 'no verdict'}: {c.ratio:.2f}x the time",
            c.ratio,
            c.ci_low,
            c.ci_high,
            _tone(c.verdict) if c.ci_low else "plain",
        )
        for name, c in named
        if c.ratio > 0
    ]
    shown = rows[: session_plots.MOST_ROWS]
    return (
        session_plots.Intervals(shown, ratio_scale(shown), len(rows) - len(shown)) if rows else None
    )


def _details(
    case: CaseResult, *, with_profile: bool
) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    lines = [(label, line) for label, line in detail_lines(case) if line and label != "log"]
    parts = sections(case) if with_profile else []
    return lines, [(title, _as_text(part)) for title, part in parts]


def _as_text(part: RenderableType) -> str:
    out = io.StringIO()
    Console(file=out, width=_PROFILE_WIDTH, color_system=None, force_jupyter=False).print(part)
    return "\n".join(line.rstrip() for line in out.getvalue().splitlines())


def _render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=_without_controls,
    )
    style, script = ((_FOLDER / name).read_text("utf-8") for name in ("page.css", "sorting.js"))
    return environment.get_template(template).render(
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
        **values,
    )


def _without_controls(value: object) -> object:
    """Spells out control characters, which could reorder the text around them."""
    return plain(value, lines=True) if type(value) is str else value
