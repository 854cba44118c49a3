"""Comparisons and tallies, in words."""

from collections import Counter
from collections.abc import Sequence

from benchtui.results.session.case import CaseResult
from benchtui.results.session.model import Comparison, Session
from benchtui.view.labels import Labels, phrase
from benchtui.view.text import plain

VERDICT_STYLES = {"faster": "green", "slower": "red", "same": "", "unclear": "yellow"}


def tally(cases: Sequence[CaseResult]) -> str:
    counts = Counter(case.status.replace("_", " ") for case in cases)
    return ", ".join(f"{number} {status}" for status, number in counts.most_common())


def summary(session: Session) -> str:
    """How a session's cases ended, such as "3 ok, 1 failed (interrupted)"."""
    state = f" ({session.state})" if session.state != "complete" else ""
    source = f", imported from {plain(session.source)}" if session.source else ""
    return f"{tally(session.cases) or 'no cases'}{state}{source}"


def comparison_sentence(session: Session, comparison: Comparison, labels: Labels) -> str:
    """A comparison in words, such as "compile is 1.31x faster than eager (1.27-1.35)"."""
    cases = {case.id: case for case in session.cases}
    sides = [cases.get(i) for i in (comparison.baseline, comparison.candidate)]
    base, new = (side.config if side else {} for side in sides)
    axis = str(session.preset.get("compare", {}).get("axis", "model"))
    sentence = verdict_sentence(
        comparison, phrase(axis, new.get(axis)), phrase(axis, base.get(axis))
    )
    sentence += _work_clause(*sides)
    context = labels.name({k: v for k, v in new.items() if base.get(k) == v}, without=axis)
    note = f". {plain(comparison.note)}" if comparison.note else ""
    return f"{context}: {sentence}{note}" if context else sentence + note


def verdict_sentence(comparison: Comparison, candidate: str, baseline: str) -> str:
    ratio, low, high = comparison.ratio, comparison.ci_low, comparison.ci_high
    if low is None or high is None:
        return f"unclear: {candidate} took {ratio:.2f}x the time of {baseline}, with no interval"
    if comparison.verdict == "faster":
        return f"{candidate} is {1 / ratio:.2f}x faster than {baseline} {_range(1 / high, 1 / low)}"
    if comparison.verdict == "slower":
        return f"{candidate} is {ratio:.2f}x slower than {baseline} {_range(low, high)}"
    if comparison.verdict == "same":
        return f"{candidate} is as fast as {baseline}: {ratio:.2f}x the time {_range(low, high)}"
    return f"unclear: {candidate} took {ratio:.2f}x the time of {baseline} {_range(low, high)}"


def _work_clause(baseline: CaseResult | None, candidate: CaseResult | None) -> str:
    counts = [side.flops for side in (baseline, candidate) if side and side.flops]
    if len(counts) < 2 or any(counted.uncounted or not counted.total for counted in counts):
        return ""
    fewer, more = sorted(counted.total for counted in counts)
    if more < 1.005 * fewer:
        return ""
    return f", with {more / fewer:.2f}x {'fewer' if counts[1].total == fewer else 'more'} FLOPs"


def _range(low: float, high: float) -> str:
    return f"({low:.2f}-{high:.2f})" if high < 1000 else "(interval too wide to show)"
