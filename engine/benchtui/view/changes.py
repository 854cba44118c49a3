"""Two saved sessions side by side, in each format."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from benchtui.results import store
from benchtui.results.matching import Match, SessionComparison
from benchtui.results.session import CaseResult
from benchtui.view.formats import csv_text, markdown_table, markdown_text
from benchtui.view.labels import Labels
from benchtui.view.sentences import VERDICT_STYLES
from benchtui.view.tables import bare_table
from benchtui.view.text import MISSING, plain, seconds

_HEADINGS = ("case", "base", "new", "time", "interval", "memory", "verdict")


def changes_report(found: SessionComparison) -> RenderableType:
    table = bare_table(*_HEADINGS)
    for column in table.columns[1:]:
        column.no_wrap = True
        column.justify = "left" if column.header == "verdict" else "right"
    for *cells, verdict in _rows(found):
        table.add_row(*map(Text, cells), Text(verdict, VERDICT_STYLES.get(verdict, "red")))
    before = [Text(line) for line in _preamble(found)]
    return Group(*before, Text(), table, Text(), *map(Text, _closing(found)))


def _labels(found: SessionComparison) -> Labels:
    matched = [match.candidate for match in found.matches]
    return Labels([c.config for c in matched + found.only_in_baseline + found.only_in_candidate])


def _preamble(found: SessionComparison) -> list[str]:
    differences = [
        plain(f"{item.name} differs: {item.baseline or 'none'} -> {item.candidate or 'none'}")
        for item in found.differences
    ]
    shared = _labels(found).title()
    return [
        *(differences or ["The environments are the same."]),
        *filter(None, [shared]),
    ]


def _rows(found: SessionComparison) -> list[list[str]]:
    labels, rows = _labels(found), []
    for match in found.matches:
        timed = match.comparison
        has_interval = timed and timed.ci_low is not None and timed.ci_high is not None
        rows.append(
            [
                labels.name(match.candidate.config),
                _outcome(match.baseline),
                _outcome(match.candidate),
                _change(timed.ratio if timed else None),
                f"{_change(timed.ci_low, 0)} to {_change(timed.ci_high, 0)}"
                if timed and has_interval
                else MISSING,
                _change(_memory_ratio(match), 0),
                _verdict(match),
            ]
        )
    return rows


def _closing(found: SessionComparison) -> list[str]:
    labels = _labels(found)
    verdicts = Counter(_verdict(match) for match in found.matches)
    lines = [", ".join(f"{n} {word}" for word, n in verdicts.most_common()) or "No case matches."]
    for match in found.matches:
        failure = match.candidate.reason if match.now_fails else None
        if note := match.comparison.note if match.comparison else failure:
            lines.append(plain(f"{labels.name(match.candidate.config)}: {note}"))
    for side, cases in (("base", found.only_in_baseline), ("new", found.only_in_candidate)):
        lines += [f"Only in {side}: {labels.name(case.config)}" for case in cases]
    if verdicts["unclear"]:
        lines.append("For a sharper answer, run both sides in one preset with [compare].")
    return lines


def _verdict(match: Match) -> str:
    if match.comparison:
        return match.comparison.verdict
    if match.now_fails:
        return "not run" if match.candidate.status in ("pending", "cancelled") else "now fails"
    return "now runs" if match.candidate.status == "ok" else "no number"


def _outcome(case: CaseResult) -> str:
    return seconds(case.latency.median_s) if case.latency else case.status.replace("_", " ")


def _change(ratio: float | None, digits: int = 1) -> str:
    return MISSING if ratio is None else f"{ratio - 1:+.{digits}%}" if ratio < 100 else ">100x"


def _memory_ratio(match: Match) -> float | None:
    for name in ("device_allocated_bytes", "host_delta_bytes"):
        base, new = (getattr(c.memory, name, None) for c in (match.baseline, match.candidate))
        if base and new:
            return float(new / base)
    return None


def _data(found: SessionComparison) -> dict[str, Any]:
    return {
        "differences": found.differences,
        "comparisons": [
            {
                **store.to_table(match.comparison),
                "config": match.candidate.config,
                "memory_ratio": _memory_ratio(match),
            }
            for match in found.matches
            if match.comparison
        ],
        "now_failing": [
            {
                "baseline": match.baseline.id,
                "candidate": match.candidate.id,
                "config": match.candidate.config,
                "status": match.candidate.status,
                "reason": match.candidate.reason,
            }
            for match in found.matches
            if match.now_fails
        ],
        "only_in_baseline": [case.id for case in found.only_in_baseline],
        "only_in_candidate": [case.id for case in found.only_in_candidate],
    }


def _csv(found: SessionComparison) -> str:
    return csv_text(
        [
            {
                "baseline": match.baseline.id,
                "candidate": match.candidate.id,
                **match.candidate.config,
                **{
                    key: getattr(match.comparison, key, None)
                    for key in ("ratio", "ci_low", "ci_high")
                },
                "memory_ratio": _memory_ratio(match),
                "verdict": _verdict(match),
            }
            for match in found.matches
        ]
    )


def _markdown(found: SessionComparison) -> str:
    before, after = ([f"- {markdown_text(s)}" for s in f(found)] for f in (_preamble, _closing))
    return "\n".join([*before, "", *markdown_table(_HEADINGS, _rows(found)), "", *after, ""])


FORMATS: dict[str, Callable[[SessionComparison], str]] = {
    "json": lambda found: store.to_json(_data(found)),
    "toml": lambda found: store.to_toml(_data(found)),
    "csv": _csv,
    "markdown": _markdown,
}
