"""Sets two saved sessions side by side."""

import itertools
from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from benchtui.results.comparison import partial_matching
from benchtui.results.comparison.moved import explained
from benchtui.results.comparison.partial_matching import Pair
from benchtui.results.session.case import CaseResult, Statistic
from benchtui.results.session.environment import facts_of
from benchtui.results.session.model import Comparison, Gate, Session
from benchtui.results.statistics.machine_drift import MachineDrift, drift_between
from benchtui.results.statistics.unevenness import are_uneven
from benchtui.results.statistics.verdicts import (
    Sides,
    error_rate,
    judge_sessions,
    with_note,
)
from benchtui.spec import code_hashes
from benchtui.spec.axes import AXES, axes_with
from benchtui.spec.config import Role
from benchtui.spec.identity import identity, value_of
from benchtui.spec.kinds import AUTO

_CIRCUMSTANCES = axes_with(Role.CIRCUMSTANCE)
_LOOSE_FOR_IMPORTS = (*_CIRCUMSTANCES, "weights")
_LIKE_ANSWERS = 1.05
_MOST_EXAMINED = 10_000  # pairs, in looking for a reason why none matched


class Difference(Struct, frozen=True):
    name: str
    baseline: str | None
    candidate: str | None


class Match(Struct, frozen=True):
    baseline: CaseResult
    candidate: CaseResult
    comparison: Comparison | None  # None unless both have a time

    @property
    def now_fails(self) -> bool:
        """Also when it was not reached, so that a run cut short cannot pass a gate."""
        base, new = (
            c.status == "ok" and not c.is_saturated for c in (self.baseline, self.candidate)
        )
        return base and not new

    @property
    def times_s(self) -> list[float | None]:
        """The two times that the ratio is of."""
        if self.comparison and (change := self.comparison.figures.get(self.comparison.basis)):
            return [change.baseline, change.candidate]
        return [time_s for time_s, _ in compared_times(self.baseline, self.candidate)]

    @property
    def flops_ratio(self) -> float | None:
        base, new = self.baseline.flops, self.candidate.flops
        if not (base and new and base.total) or base.mean_of_steps or new.mean_of_steps:
            return None  # two estimates of one model differ by chance
        return new.total / base.total


class SessionComparison(Struct, frozen=True):
    differences: list[Difference]
    matches: list[Match]
    only_in_baseline: list[CaseResult]
    only_in_candidate: list[CaseResult]
    is_partial: bool = False  # a side is imported, and so knows only some facts
    unchecked: list[str] = []  # axes that an imported side does not know
    advice: str | None = None  # why cases of one model found no match
    commits: tuple[str | None, str | None] = (None, None)
    gate: Gate | None = None

    @property
    def comparisons(self) -> list[Comparison]:
        return [match.comparison for match in self.matches if match.comparison]


def compare_sessions(
    base: Session, new: Session, threshold: float = 0.02, *, gated: bool = False
) -> SessionComparison:
    is_partial = bool(base.source or new.source)
    match = _match_partial if is_partial else _match
    pairs = match(base.cases, new.cases, ())
    loose = _LOOSE_FOR_IMPORTS if is_partial else _CIRCUMSTANCES
    pairs += match(_rest(base.cases, pairs, 0), _rest(new.cases, pairs, 1), loose)
    order = {case.id: index for index, case in enumerate(new.cases)}
    pairs = sorted(pairs, key=lambda pair: order[pair[1].id])
    alpha = error_rate(sum(a.status == b.status == "ok" for a, b in pairs), gated)
    matches = []
    for a, b in pairs:
        same_machine = _hardware(base, a) == _hardware(new, b)
        found = _judge(a, b, threshold, alpha, same_machine)
        if found and gated and not same_machine and not is_partial:
            note = "The hardware differs, so the change cannot be laid on the code."
            found = replace(found, verdict="unclear", note=note)
        if found and not is_partial:
            found = explained(found, a, b, threshold)
        matches.append(Match(a, b, found))
    facts = [(_facts(base), _facts(new)), *((_case_facts(a), _case_facts(b)) for a, b in pairs)]
    differences = [
        difference
        for sides in facts
        for difference in _differences(*sides)
        # What an imported file leaves out is unknown, not different.
        if not is_partial or None not in (difference.baseline, difference.candidate)
    ]
    for a, b in pairs:
        differences += (Difference(*c) for c in code_hashes.changes(a.code_hashes, b.code_hashes))
        differences += filter(None, [_changed_data(a, b)])
    only_base, only_new = _rest(base.cases, pairs, 0), _rest(new.cases, pairs, 1)
    return SessionComparison(
        differences=list(dict.fromkeys(differences)),
        matches=matches,
        only_in_baseline=only_base,
        only_in_candidate=only_new,
        is_partial=is_partial,
        unchecked=partial_matching.unchecked(pairs) if is_partial else [],
        advice=_advice(only_base, only_new, loose) if is_partial or not pairs else None,
        commits=(_commit(base, [a for a, _ in pairs]), _commit(new, [b for _, b in pairs])),
    )


def _match(base: list[CaseResult], new: list[CaseResult], ignoring: tuple[str, ...]) -> list[Pair]:
    """The pairs whose configs agree."""
    base_keys = {case.id: identity(case.config, ignoring) for case in base}
    new_keys = {case.id: identity(case.config, ignoring) for case in new}
    counts = Counter(base_keys.values()), Counter(new_keys.values())
    by_key = {base_keys[case.id]: case for case in base}
    pairs = [
        (by_key[key], case)
        for case in new
        if counts[0][key := new_keys[case.id]] == counts[1][key] == 1
    ]
    return pairs + _match_unresolved(_rest(base, pairs, 0), _rest(new, pairs, 1), ignoring)


def _match_partial(
    base: list[CaseResult], new: list[CaseResult], ignoring: tuple[str, ...]
) -> list[Pair]:
    # What one side leaves out also fits a sibling that names it, so equal configs go first.
    equal = _match(base, new, ignoring)
    fitting = partial_matching.fitting(_rest(base, equal, 0), _rest(new, equal, 1), ignoring)
    return equal + partial_matching.unambiguous(fitting)


def _match_unresolved(
    base: list[CaseResult], new: list[CaseResult], ignoring: tuple[str, ...]
) -> list[Pair]:
    """A case that failed early still has its `auto` values, and the axes it would have dropped."""

    def fits(failed: CaseResult, other: CaseResult) -> bool:
        optional = (name for name, axis in AXES.items() if axis.is_left_out)
        return failed.status != "ok" and all(
            failed.config.get(axis) == AUTO
            or value_of(failed.config, axis) == value_of(other.config, axis)
            for axis in {*other.config, *optional} - {*ignoring}
        )

    pairs = partial_matching.namesakes(base, new)
    return partial_matching.unambiguous([(a, b) for a, b in pairs if fits(a, b) or fits(b, a)])


def _advice(base: list[CaseResult], new: list[CaseResult], loose: tuple[str, ...]) -> str | None:
    pairs = itertools.islice(partial_matching.namesakes(base, new), _MOST_EXAMINED)
    gaps = [partial_matching.disagreements(*pair) - {*loose} for pair in pairs]
    if not gaps:
        return None
    if nearest := min(gaps, key=len):
        return f"The nearest unmatched cases differ in {', '.join(sorted(nearest))}."
    return (
        "Some cases fit more than one on the other side, so they are matched with none. "
        "If a side is imported, give `benchtui import` the axes that its files leave out."
    )


def _rest(cases: list[CaseResult], pairs: list[Pair], side: int) -> list[CaseResult]:
    taken = {pair[side].id for pair in pairs}
    return [case for case in cases if case.id not in taken]


def _hardware(session: Session, case: CaseResult) -> tuple[str | None, str | None]:
    """On a cluster of unlike nodes, the session's own environment names no hardware."""
    return (case.node.environment if case.node else session.environment).cpu, case.device_name


def _judge(
    base: CaseResult, new: CaseResult, threshold: float, alpha: float, same_machine: bool
) -> Comparison | None:
    if base.imported or new.imported:
        return _ratio_alone(base, new)
    if base.latency is None or new.latency is None:
        return None
    times = base.latency, new.latency
    # A release before `levels` left the pattern to be found in the samples.
    is_uneven = any(not one.mean_ci_low_s and are_uneven(one.samples_s) for one in times)
    is_uneven |= base.has_uneven_steps or new.has_uneven_steps
    sides = Sides((base.id, new.id), base.latency.samples_s, new.latency.samples_s, is_uneven)
    on_cpu = new.config.get("device") == "cpu"
    moved = drift_between(*times, on_cpu=on_cpu) if same_machine else MachineDrift()
    comparison = judge_sessions(sides, moved, threshold, alpha)
    if changed := _changed_data(base, new):
        note = f"{changed.name} is not the same on both sides, so they did other work."
        return replace(comparison, verdict="unclear", note=note)
    if doubt := unlike_loads(base, new):
        return replace(comparison, verdict="unclear", note=doubt)
    if comparison.ci_low is None:
        return replace(comparison, note="A verdict needs at least two processes on each side.")
    return with_note(comparison, moved.note) if moved.note else comparison


def unlike_loads(base: CaseResult, new: CaseResult) -> str | None:
    """Why the latencies of two loads cannot be set against each other."""
    if not (base.serving and new.serving):
        return None
    sides = base.serving, new.serving
    if any(side.errors for side in sides):
        return "Some requests failed, and the times are only of the rest."
    if any(side.probes for side in sides):
        rates = " and ".join(f"{side.achieved_per_s:.3g}" for side in sides)
        return f"Each ran at its own highest rate: {rates} requests a second."
    fewer, more = sorted(side.new_tokens or 0 for side in sides)
    if more > _LIKE_ANSWERS * fewer and base.config.get("new_tokens") == new.config.get(
        "new_tokens"
    ):
        return f"One side's answers had {fewer:.0f} tokens, and the other's {more:.0f}."
    return None


def _changed_data(base: CaseResult, new: CaseResult) -> Difference | None:
    before, after = (case.data.hash if case.data else None for case in (base, new))
    is_changed = before and after and before != after
    return Difference(str(new.config["data"]), before, after) if is_changed else None


def compared_times(
    base: CaseResult, new: CaseResult
) -> list[tuple[float | None, Statistic | None]]:
    """Each side's time and what it is: a mean against a mean, where that is all that one has."""
    wants_mean = "mean" in (base.statistic, new.statistic)
    return [
        (case.latency.mean_s, "mean")
        if wants_mean and case.latency
        else (case.time_s, case.statistic)
        for case in (base, new)
    ]


def _ratio_alone(base: CaseResult, new: CaseResult) -> Comparison | None:
    (before, its_kind), (after, kind) = compared_times(base, new)
    if not (before and after):
        return None
    what = f"{kind}s" if kind == its_kind else f"a {kind} over a {its_kind}"
    return Comparison(
        baseline=base.id,
        candidate=new.id,
        ratio=after / before,
        verdict="unclear",
        paired=False,
        note=f"A ratio of {what.replace('_', ' ')}. A verdict needs samples from several "
        "processes, which an imported file does not hold.",
    )


def environment_facts(session: Session) -> dict[str, Any]:
    return facts_of(session.environment)


def _commit(session: Session, cases: list[CaseResult]) -> str | None:
    own = {case.revision.commit[:12] + "+" * case.revision.dirty for case in cases if case.revision}
    return " and ".join(sorted(own)[:2]) or _facts(session).get("git commit")


def _facts(session: Session) -> dict[str, Any]:
    return {"source": session.source or "benchtui", **environment_facts(session)}


def _case_facts(case: CaseResult) -> dict[str, Any]:
    if case.status != "ok":
        return {}
    settings = {
        "interpreter" if axis == "python" else axis: case.config.get(axis)
        for axis in _LOOSE_FOR_IMPORTS
    }
    settings["commit"] = case.revision and case.revision.commit[:12]
    settings["recipe"] = case.quantized and case.quantized.recipe
    settings["products"] = case.ran_as and case.ran_as.precision
    shown = ("python", case.config.get("framework"))
    return {**{name: case.versions[name] for name in shown if name in case.versions}, **settings}


def _differences(base: dict[str, Any], new: dict[str, Any]) -> Iterator[Difference]:
    if not (base and new):
        return
    for name in {**base, **new}:
        if (before := base.get(name)) != (after := new.get(name)):
            yield Difference(name, before and str(before), after and str(after))
