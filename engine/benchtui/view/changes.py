"""Two saved sessions side by side: the rows, and the lines around them, that every format shows."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from benchtui.results.comparison.matching import Match, SessionComparison
from benchtui.results.session.case import CaseResult
from benchtui.results.session.model import Comparison
from benchtui.spec.warnings import Notice
from benchtui.view.answers import answers_line
from benchtui.view.gates import requirement_notes
from benchtui.view.labels import Labels
from benchtui.view.notes import gist
from benchtui.view.sentences import moved_figures
from benchtui.view.text import MISSING, plain, plural, seconds

HEADINGS = ("case", "base", "new", "time", "interval", "memory", "FLOPs", "verdict")

_NO_KNOWN_DIFFERENCE = "The environments agree in what both sides record."
_NOT_RUN = ("pending", "cancelled", "estimated", "pruned")
_MOST_LISTED = 10  # an imported file may have a thousand cases that the other side lacks


@dataclass(frozen=True)
class Changes:
    preamble: list[str]
    rows: list[list[str]]  # one for each match, under `HEADINGS`
    closing: list[str]  # the count of the verdicts, and then the notes
    moved: list[tuple[str, Comparison]]  # those that say which parts moved, by their case's name


def changes_of(found: SessionComparison) -> Changes:
    labels = _labels(found)
    named = [(labels.name(match.candidate.config), match) for match in found.matches]
    moved = [
        (name, one)
        for name, match in named
        if (one := match.comparison) and (one.layers or one.operators)
    ]
    rows = [_row(name, match) for name, match in named]
    return Changes(_preamble(found, labels), rows, _closing(found, named, labels), moved)


def _preamble(found: SessionComparison, labels: Labels) -> list[str]:
    lines = [
        plain(f"{item.name} differs: {item.baseline or 'none'} -> {item.candidate or 'none'}")
        for item in found.differences
    ]
    if not lines:
        lines.append(_NO_KNOWN_DIFFERENCE if found.is_partial else "The environments are the same.")
    if found.unchecked:
        lines.append(f"Not checked, as only one side gives them: {', '.join(found.unchecked)}")
    title = labels.title(over=[match.candidate.config for match in found.matches])
    return [*lines, *filter(None, [title])]


def _row(name: str, match: Match) -> list[str]:
    timed = match.comparison
    has_interval = timed and timed.ci_low is not None and timed.ci_high is not None
    return [
        name,
        *map(_outcome, (match.baseline, match.candidate), match.times_s),
        _change(timed.ratio if timed else None),
        f"{_change(timed.ci_low, 0)} to {_change(timed.ci_high, 0)}"
        if timed and has_interval
        else MISSING,
        _change(memory_ratio(match), 0),
        _change(match.flops_ratio),
        verdict_word(match),
    ]


def _closing(found: SessionComparison, named: list[tuple[str, Match]], labels: Labels) -> list[str]:
    verdicts = Counter(verdict_word(match) for match in found.matches)
    lines = [", ".join(f"{n} {word}" for word, n in verdicts.most_common()) or "No case matches."]
    notes: dict[str, dict[str, str]] = defaultdict(dict)  # by gist, each case's own wording
    for name, match in named:
        for note in _notes(match):
            notes[note][name] = note
        for side, warnings in warnings_of(match).items():
            for warning in warnings:
                notes[side + gist(warning)][name] = f"! In {side}: {warning.message}"
    for wordings in notes.values():
        whose = plural(len(wordings), "case") if len(wordings) > 3 else "; ".join(wordings)
        first, note = next(iter(wordings.items()))
        example = f" (Figures of {first}.)" if len({*wordings.values()}) > 1 else ""
        lines.append(plain(f"{whose}: {note}{example}"))
    for side, cases in (("base", found.only_in_baseline), ("new", found.only_in_candidate)):
        if len(cases) > _MOST_LISTED:
            lines.append(f"Only in {side}: {len(cases):,} cases. --format json lists them.")
        else:
            lines += [f"Only in {side}: {labels.name(case.config)}" for case in cases]
    lines += requirement_notes([*(m.candidate for m in found.matches), *found.only_in_candidate])
    if found.advice:
        lines.append(plain(found.advice))
    if verdicts["unclear"]:
        lines.append("For a sharper answer, run both sides in one preset with [compare].")
    return lines


def memory_ratio(match: Match) -> float | None:
    """New memory over base memory, of the first kind that both sides have."""
    sides = match.baseline, match.candidate
    kinds = [("memory", "device_allocated_bytes"), ("memory", "host_delta_bytes")]
    if any(case.imported for case in sides):
        kinds += [("memory", "host_peak_bytes"), ("imported", "memory_bytes")]
    for part, name in kinds:
        base, new = (getattr(getattr(case, part), name, None) for case in sides)
        if base and new:
            return float(new / base)
    return None


def verdict_word(match: Match) -> str:
    if timed := match.comparison:
        return "no verdict" if timed.ci_low is None else timed.verdict
    if match.now_fails and match.candidate.is_saturated:
        return "now saturated"
    if match.now_fails:
        return "not run" if match.candidate.status in _NOT_RUN else "now fails"
    if match.baseline.status == "ok":
        return "no time"
    has_failed = match.baseline.status not in _NOT_RUN
    return "now runs" if has_failed and match.candidate.status == "ok" else "no number"


def warnings_of(match: Match) -> dict[str, list[Notice]]:
    return {"base": match.baseline.warnings, "new": match.candidate.warnings}


def _notes(match: Match) -> Iterator[str]:
    sides = {"base": match.baseline, "new": match.candidate}
    answers = {side: answers_line(case.output) for side, case in sides.items() if case.output}
    if answers.get("base", "") == answers.get("new"):
        answers = {"both": answers["new"]}
    for side, line in answers.items():
        yield f"In {side}, against the original: {line}."
    if timed := match.comparison:
        moved = ", ".join(moved_figures(timed))
        if timed.basis != "median":
            yield f"The times are of the {timed.basis}." + (f" Besides: {moved}." if moved else "")
        elif moved:
            yield f"Besides the median: {moved}."
        if timed.note:
            yield timed.note
    elif match.now_fails and match.candidate.reason:
        yield match.candidate.reason


def _labels(found: SessionComparison) -> Labels:
    matched = [match.candidate for match in found.matches]
    unmatched = (found.only_in_baseline, found.only_in_candidate)
    # With no match, the names must say how the two sides differ.
    named = (cases for cases in unmatched if len(cases) <= _MOST_LISTED or not matched)
    listed = [case for cases in named for case in cases]
    return Labels([case.config for case in matched + listed])


def _outcome(case: CaseResult, time_s: float | None) -> str:
    return seconds(time_s) if case.status == "ok" else case.status.replace("_", " ")


def _change(ratio: float | None, digits: int = 1) -> str:
    return MISSING if ratio is None else f"{ratio - 1:+.{digits}%}" if ratio < 100 else ">100x"
