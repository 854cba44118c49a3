"""Sets two saved sessions side by side."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from benchtui.preset.cases import identity
from benchtui.results.session import CaseResult, Comparison, Session
from benchtui.results.verdicts import error_rate, judge_sessions, machine_drift

# These say where a case ran, not what it did. They may differ when that leaves one match.
_CIRCUMSTANCES = ("python", "threads", "attention")
_NOTABLE_DRIFT = 0.05


class Difference(Struct, frozen=True):
    name: str
    baseline: str | None
    candidate: str | None


class Match(Struct, frozen=True):
    baseline: CaseResult
    candidate: CaseResult
    comparison: Comparison | None  # None unless both have a number

    @property
    def now_fails(self) -> bool:
        """Also when it was not reached, so that a run cut short cannot pass a gate."""
        return self.baseline.status == "ok" and self.candidate.status != "ok"


class SessionComparison(Struct, frozen=True):
    differences: list[Difference]
    matches: list[Match]
    only_in_baseline: list[CaseResult]
    only_in_candidate: list[CaseResult]

    @property
    def comparisons(self) -> list[Comparison]:
        return [match.comparison for match in self.matches if match.comparison]


def compare_sessions(
    base: Session, new: Session, threshold: float = 0.02, *, gated: bool = False
) -> SessionComparison:
    pairs, only_base, only_new = _match(base.cases, new.cases, ())
    more, only_base, only_new = _match(only_base, only_new, _CIRCUMSTANCES)
    order = {case.id: index for index, case in enumerate(new.cases)}
    pairs = sorted(pairs + more, key=lambda pair: order[pair[1].id])
    alpha = error_rate(sum(a.status == b.status == "ok" for a, b in pairs), gated)
    matches = []
    for a, b in pairs:
        same_machine = (base.environment.cpu, a.device_name) == (new.environment.cpu, b.device_name)
        found = _judge(a, b, threshold, alpha, same_machine)
        if found and gated and not same_machine:
            note = "The hardware differs, so the change cannot be laid on the code."
            found = replace(found, verdict="unclear", note=note)
        matches.append(Match(a, b, found))
    differences = [*_differences(_facts(base), _facts(new))]
    for a, b in pairs:
        differences += _differences(_case_facts(a), _case_facts(b))
    return SessionComparison(list(dict.fromkeys(differences)), matches, only_base, only_new)


def _match(
    base: list[CaseResult], new: list[CaseResult], ignoring: tuple[str, ...]
) -> tuple[list[tuple[CaseResult, CaseResult]], list[CaseResult], list[CaseResult]]:
    """The pairs whose configs agree, and what is left on each side."""
    base_keys = {case.id: identity(case.config, ignoring) for case in base}
    new_keys = {case.id: identity(case.config, ignoring) for case in new}
    counts = Counter(base_keys.values()), Counter(new_keys.values())
    by_key = {base_keys[case.id]: case for case in base}
    pairs = [
        (by_key[key], case)
        for case in new
        if counts[0][key := new_keys[case.id]] == counts[1][key] == 1
    ]
    pairs += _match_unresolved(_rest(base, pairs, 0), _rest(new, pairs, 1), ignoring)
    return pairs, _rest(base, pairs, 0), _rest(new, pairs, 1)


def _match_unresolved(
    base: list[CaseResult], new: list[CaseResult], ignoring: tuple[str, ...]
) -> list[tuple[CaseResult, CaseResult]]:
    """A case that failed early still has its `auto` values, and the axes it would have dropped."""

    def fits(failed: CaseResult, other: CaseResult) -> bool:
        optional = ("options", "task")
        return failed.status != "ok" and all(
            failed.config.get(axis) in (other.config.get(axis), "auto")
            for axis in {*other.config, *optional} - {*ignoring}
        )

    found = [(a, b) for a in base for b in new if fits(a, b) or fits(b, a)]
    uses = Counter(a.id for a, _ in found), Counter(b.id for _, b in found)
    return [(a, b) for a, b in found if uses[0][a.id] == uses[1][b.id] == 1]


def _rest(
    cases: list[CaseResult], pairs: list[tuple[CaseResult, CaseResult]], side: int
) -> list[CaseResult]:
    taken = {pair[side].id for pair in pairs}
    return [case for case in cases if case.id not in taken]


def _judge(
    base: CaseResult, new: CaseResult, threshold: float, alpha: float, same_machine: bool
) -> Comparison | None:
    if base.latency is None or new.latency is None:
        return None
    comparison = judge_sessions(
        (base.id, new.id), base.latency, new.latency, threshold, alpha, same_machine=same_machine
    )
    moved = machine_drift(base.latency, new.latency) if same_machine else None
    if comparison.ci_low is None:
        return replace(comparison, note="A verdict needs at least two processes on each side.")
    if moved and abs(moved - 1) > _NOTABLE_DRIFT:
        change = f"{abs(moved - 1):.0%} {'slower' if moved > 1 else 'faster'}"
        return replace(comparison, note=f"The machine itself was {change}.")
    return comparison


def _facts(session: Session) -> dict[str, Any]:
    found = session.environment
    return {
        "CPU": found.cpu,
        "cores": found.cores,
        "memory": found.memory_bytes and f"{found.memory_bytes / 2**30:.0f} GiB",
        "GPUs": ", ".join(gpu.name or "unknown" for gpu in found.gpus) or None,
        "driver": found.driver,
        "OS": found.os,
        "python": found.python,
        **found.libraries,
        **found.variables,
        "git commit": found.git_commit and found.git_commit[:12] + "+" * bool(found.git_dirty),
    }


def _case_facts(case: CaseResult) -> dict[str, Any]:
    if case.status != "ok":
        return {}
    settings = {"interpreter" if a == "python" else a: case.config.get(a) for a in _CIRCUMSTANCES}
    shown = ("python", case.config.get("framework"))
    return {**{name: case.versions[name] for name in shown if name in case.versions}, **settings}


def _differences(base: dict[str, Any], new: dict[str, Any]) -> Iterator[Difference]:
    if not (base and new):
        return
    for name in {**base, **new}:
        if (before := base.get(name)) != (after := new.get(name)):
            yield Difference(name, before and str(before), after and str(after))
