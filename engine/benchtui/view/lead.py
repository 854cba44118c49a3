"""The sentence that a session without a comparison or a search leads with."""

from collections import Counter
from collections.abc import Sequence

from benchtui.results.session.case import CaseResult
from benchtui.results.session.model import Session
from benchtui.view import estimates
from benchtui.view.columns import leading_time
from benchtui.view.labels import GROUP_NAMES, Labels
from benchtui.view.notes import id_ranges
from benchtui.view.terminal.profile import times_by_part
from benchtui.view.text import plain, plural, rounded, seconds, size

_MOST_PARTS = 3


def lead_sentence(session: Session, labels: Labels) -> str | None:
    cases = session.cases
    if session.comparisons or session.tuning:
        return None
    if any(case.estimate for case in cases):
        return _of_estimates(cases)
    if served := [case for case in cases if case.serving]:
        return _of_loads(served, labels)
    if not (timed := [case for case in cases if case.latency]):
        return None
    return " ".join(filter(None, [_of_steps(timed, labels), _of_a_profile(timed, labels)]))


def _whose(case: CaseResult, labels: Labels) -> str:
    return f" (#{plain(case.id)})" if labels.varying else ""


def _of_steps(cases: Sequence[CaseResult], labels: Labels) -> str:
    if len(cases) > 1:
        quickest, slowest = (
            pick(cases, key=lambda case: case.leading_time_s or 0) for pick in (min, max)
        )
        if seconds(quickest.leading_time_s) == seconds(slowest.leading_time_s):
            return f"A step takes {seconds(slowest.leading_time_s)} in each case."
        ends = (f"{_time(case)}{_whose(case, labels)}" for case in (quickest, slowest))
        return "A step takes from {} to {}.".format(*ends)
    (case,) = cases
    rate = case.samples_per_s
    peak = case.memory.peak_bytes if case.memory else None
    more = (f", for {rounded(rate)} samples/s" if rate else "") + (
        f", in {size(peak)}" if peak else ""
    )
    return f"A step{_whose(case, labels)} takes {_time(case)}{more}."


def _time(case: CaseResult) -> str:
    return f"{leading_time(case)} on average" if case.has_uneven_steps else leading_time(case)


def _of_a_profile(cases: Sequence[CaseResult], labels: Labels) -> str | None:
    case = next((case for case in cases if case.breakdown and case.breakdown.groups), None)
    if case is None or case.breakdown is None:
        return None
    times = Counter(times_by_part(case.breakdown))
    if not (total_s := sum(times.values())):
        return None
    parts = (
        f"{GROUP_NAMES.get(name, plain(name))} ({time_s / total_s:.0%})"
        for name, time_s in times.most_common(_MOST_PARTS)
    )
    return f"Its profiled time{_whose(case, labels)} goes to {', '.join(parts)}."


def _of_loads(cases: Sequence[CaseResult], labels: Labels) -> str:
    def rate(case: CaseResult) -> float:
        return case.serving.achieved_per_s if case.serving else 0

    steady = [case for case in cases if case.latency]
    met = [case for case in steady if all(one.verdict == "met" for one in case.requirements)]
    best = max(met or steady or cases, key=rate)
    serves = f"{rounded(rate(best))} requests/s{_whose(best, labels)}"
    if best.latency is None:
        return f"It cannot keep up with the load, and serves {serves}."
    tail = f" and a p99 of {seconds(best.latency.p99_s)}" if best.latency.p99_s else ""
    said = f"It serves {serves}, with a median of {seconds(best.latency.median_s)}{tail}"
    if best.serving and best.serving.errors:
        said += f", and {best.serving.errors:,} of {best.serving.requests:,} requests failed"
    if best.requirements:
        said += ", which meets the requirements" if met else ", not shown to meet the requirements"
    behind = plain(id_ranges([case.id for case in cases if case.is_saturated]))
    return f"{said}. It cannot keep up in #{behind}." if behind else f"{said}."


def _of_estimates(cases: Sequence[CaseResult]) -> str:
    found = [case.estimate for case in cases if case.estimate]
    lacking = len(cases) - len(found)
    unknown = f" There is no estimate for {plural(lacking, 'other')}." if lacking else ""
    if len(found) == 1:
        return estimates.answer(found[0]) + unknown
    ends = (estimates.about(pick(one.peak_bytes for one in found)) for pick in (min, max))
    peaks, fitting = " to ".join(dict.fromkeys(ends)), sum(one.fits for one in found)
    return f"{fitting} of {len(found)} cases should fit. Their peaks are {peaks}.{unknown}"
