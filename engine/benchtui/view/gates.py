"""A gate and a case's requirements, in words."""

from collections.abc import Callable, Iterator, Sequence

from benchtui.results.session.case import CaseResult, Requirement
from benchtui.results.session.model import Gate
from benchtui.results.statistics.requirements import AT_LEAST
from benchtui.view.text import MISSING, percent, plain, rounded, seconds, size

GATE_STYLES = {"passed": "green", "unclear": "yellow", "unjudged": "red", "failed": "red"}

_LEADS = {
    "passed": "The gate passed",
    "unclear": "The gate found no regression, and could not rule one out",
    "unjudged": "The gate could not judge, so it cannot pass",
    "failed": "The gate failed",
}
_UNITS: dict[str, Callable[[float], str]] = {
    "memory": size,
    "agreement": percent,
    "output_error": "{:.2g}".format,
    "samples_per_s": rounded,
}
_MOST_REASONS, _MOST_LINES = 5, 12


def gate_sentence(gate: Gate) -> str:
    more = len(gate.reasons) - _MOST_REASONS
    reasons = [*gate.reasons[:_MOST_REASONS], *([f"And {more:,} more"] if more > 0 else [])]
    return plain(". ".join([_LEADS[gate.verdict], *reasons]) + ".")


def requirements_cell(case: CaseResult) -> str:
    for verdict in ("missed", "unclear"):
        if names := [one.name for one in case.requirements if one.verdict == verdict]:
            return plain(f"{verdict}: {', '.join(names)}")
    return "met" if case.requirements else MISSING


def requirement_line(one: Requirement) -> str:
    def shown(value: float | None) -> str:
        return "?" if value is None else _UNITS.get(one.name, seconds)(value)

    limit = f"{'at least' if one.name in AT_LEAST else 'at most'} {shown(one.limit)}"
    found = "" if one.value is None else f", at {shown(one.value)}"
    if one.value is None and one.verdict == "missed" and one.ci_low:
        found = f", at {shown(one.ci_low)} or more"
    if one.ci_low != one.ci_high and None not in (one.ci_low, one.ci_high):
        found += f" ({shown(one.ci_low)} to {shown(one.ci_high)})"
    return plain(
        f"{one.name} {limit}: {one.verdict}{found}{f', as {one.note}' if one.note else ''}"
    )


def requirement_notes(cases: Sequence[CaseResult]) -> Iterator[str]:
    """Each that is not met, and all of a single case's."""
    lines = [
        f"#{plain(case.id)} {requirement_line(one)}"
        for case in cases
        for one in case.requirements
        if one.verdict != "met" or len(cases) == 1
    ]
    yield from lines[:_MOST_LINES]
    if any(one.verdict == "unclear" and not one.note for c in cases for one in c.requirements):
        yield "To narrow an interval that spans its limit, raise measure.iterations or processes."
