"""Whether a session, or a comparison of two, passes `fail_on` and `[require]`."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from benchtui.preset.cases import expand
from benchtui.preset.pairs import find_pairs, lines_of
from benchtui.preset.schema import Gated, Preset
from benchtui.results.comparison.matching import SessionComparison, unlike_loads
from benchtui.results.comparison.spans import innermost, narrowed
from benchtui.results.session.case import FAULTS, CaseResult
from benchtui.results.session.model import Comparison, Gate, Session
from benchtui.results.statistics.requirements import with_requirements
from benchtui.spec.warnings import Warn

Finding = tuple[Literal["unclear", "unjudged", "failed"], str]

_NO_INTERVAL = "One process gives no interval"
_NAMES = {"memory": "memory", "flops": "FLOPs"}
_WORST_FIRST = ("failed", "unjudged", "unclear")
_TOO_WIDE = 10
_DOUBTS: dict[str, Finding] = {
    Warn.INSTALLED_COPY.code: ("unjudged", "ran an installed copy, and not its own code"),
    Warn.NOT_REBUILT.code: ("unjudged", "has compiled sources that were not built"),
    Warn.BORROWED_CODE.code: ("unclear", "ran some files of the working tree"),
    Warn.OWN_WEIGHTS_DIFFER.code: ("unclear", "gives the same output only with other weights"),
}


@dataclass(frozen=True)
class _Asked:
    fail_on: Collection[Gated]
    threshold: float
    needs_output: bool


def gate_from(findings: Iterable[Finding]) -> Gate:
    ordered = sorted(dict.fromkeys(findings), key=lambda one: _WORST_FIRST.index(one[0]))
    verdict = ordered[0][0] if ordered else None
    return Gate(verdict=verdict or "passed", reasons=[reason for _, reason in ordered])


def session_gate(session: Session, preset: Preset) -> Gate | None:
    """None if the preset sets none."""
    limits = preset.require.limits
    if session.tuning and session.tuning.outcome == "none":
        return Gate(verdict="failed", reasons=["No candidate qualifies"])
    if not (preset.fail_on or limits):
        return None
    cases, findings = {case.id: case for case in session.cases}, list[Finding]()
    if session.tuning and session.tuning.outcome == "racing":
        return Gate(verdict="unjudged", reasons=["The search did not finish"])
    if session.state != "complete":
        findings.append(("unjudged", "The run did not finish"))
    held = _held(session, preset)
    findings += _lost(held if limits or preset.is_history else faults(session, preset))
    if preset.compare and preset.fail_on:
        findings += _of_pairs(session, preset)
        # `fail_on_slower` passes sides that cannot be checked, such as two shapes.
        asked = _Asked(preset.fail_on, preset.compare.threshold, "output" in preset.compare.fail_on)
        made = session.comparisons
        for found in (*narrowed(made), *innermost(made)) if preset.is_history else made:
            findings += _of_comparison(found, cases[found.baseline], cases[found.candidate], asked)
    return gate_from([*findings, *_of_requirements(held, limits)])


def gated_by(
    found: SessionComparison,
    fail_on: Collection[Gated],
    limits: Mapping[str, float],
    threshold: float,
    *,
    is_strict: bool,
) -> SessionComparison:
    """The limits are for the new session. If `is_strict`, none of its cases may have failed."""
    findings: list[Finding] = []
    has_no_interval = all(one.ci_low is None for one in found.comparisons)
    if fail_on and (has_no_interval if "time" in fail_on else not found.comparisons):
        findings.append(("unjudged", "No case could be judged"))
    if fail_on and (absent := sum(case.status == "ok" for case in found.only_in_baseline)):
        findings.append(("unclear", f"The new session lacks {absent:,} of the base's cases"))
    asked = _Asked(fail_on, threshold, needs_output=True)
    for match in found.matches:
        if match.now_fails:
            findings.append(("unjudged", f"{_name(match.candidate)} did not run"))
        elif match.comparison:
            for verdict, why in _of_comparison(
                match.comparison, match.baseline, match.candidate, asked
            ):
                # Among cases that were judged, one of a single process does not stop the rest.
                findings.append(("unclear" if why == _NO_INTERVAL else verdict, why))
    matches = [replace(m, candidate=with_requirements(m.candidate, limits)) for m in found.matches]
    unmatched = [with_requirements(case, limits) for case in found.only_in_candidate]
    cases = [*(match.candidate for match in matches), *unmatched]
    if is_strict:
        findings += _lost(case for case in cases if limits or case.status in FAULTS)
    findings += _of_requirements(cases, limits)
    return replace(found, matches=matches, only_in_candidate=unmatched, gate=gate_from(findings))


def faults(session: Session, preset: Preset) -> list[CaseResult]:
    """A history steps round a commit that does not run, unless that is its last.

    A candidate of a search costs only itself.
    """
    cases = _held(session, preset) if preset.is_history or preset.tune else session.cases
    return [case for case in cases if case.status in FAULTS]


def _name(case: CaseResult) -> str:
    return f"#{case.id} ({case.revision.commit[:8]})" if case.revision else f"#{case.id}"


def _lost(cases: Iterable[CaseResult]) -> Iterator[Finding]:
    return (
        ("unjudged", f"{_name(c)} did not run") for c in cases if c.status not in ("ok", "pruned")
    )


def _of_comparison(
    found: Comparison, baseline: CaseResult, candidate: CaseResult, asked: _Asked
) -> Iterator[Finding]:
    new, base = _name(candidate), _name(baseline) if found.paired else "its base"
    for case in (side for side in (baseline, candidate) if side.revision):
        for doubt in filter(None, (_DOUBTS.get(warning.code) for warning in case.warnings)):
            yield doubt[0], f"{_name(case)} {doubt[1]}"
    if "time" in asked.fail_on:
        if found.verdict == "slower":
            yield "failed", f"{new} is {found.ratio:.2f}x slower than {base}"
        elif found.output_differs:
            yield "unjudged", f"The time of {new} says nothing, as its output differs"
        elif found.ci_high is None:
            yield "unjudged", _NO_INTERVAL
        elif doubt_of_loads := unlike_loads(baseline, candidate):
            yield "unjudged", f"{new} against {base}: {doubt_of_loads.removesuffix('.')}"
        elif found.verdict == "unclear" and (found.ci_high > 1 + asked.threshold or found.note):
            most = f"up to {found.ci_high:.2f}x" if found.ci_high < _TOO_WIDE else "many times"
            yield "unclear", f"{new} may take {most} the time of {base}"
    for name, said in _NAMES.items():
        if name not in asked.fail_on:
            continue
        if (change := found.figures.get(name)) is None:
            yield "unjudged", f"{new} and {base} have no like figures for {said}"
        elif change.verdict == "larger":
            yield "failed", f"{new} needs {change.ratio:.2f}x the {change.of or said} of {base}"
        elif change.verdict == "unclear" and change.ratio > 1:
            yield "unclear", f"{new} may need {change.ratio:.2f}x the {change.of} of {base}"
    if "output" not in asked.fail_on:
        return
    if found.output_differs:
        yield "failed", f"{new} gives another output than {base}"
    elif found.output_check_failed:
        yield "unjudged", "The check of the outputs failed"
    elif not found.paired and candidate.output and candidate.output.differs:
        yield "failed", f"{new} gives another output than its original"
    elif not found.paired:
        yield "unjudged", "Saved sessions hold no outputs: compare them in one run"
    elif not found.output_checked:
        said = f"The outputs of {new} and {base} were not compared"
        yield "unjudged" if asked.needs_output else "unclear", said


def _of_requirements(cases: Sequence[CaseResult], limits: Collection[str]) -> Iterator[Finding]:
    for name in limits:
        judged = [(_name(c), one) for c in cases for one in c.requirements if one.name == name]
        if not judged:
            yield "unjudged", f"No case has a figure for {name}"
        for case, one in judged:
            if one.verdict == "missed":
                yield "failed", f"{case} misses the limit on {name}"
            elif one.verdict == "unclear":
                yield "unjudged", f"{case} may or may not meet the limit on {name}"


def _of_pairs(session: Session, preset: Preset) -> Iterator[Finding]:
    if not session.comparisons:
        yield "unjudged", "No two cases could be compared"
    cases = {case.id: case for case in session.cases}
    made = {(found.baseline, found.candidate) for found in session.comparisons}
    if preset.is_history:
        ends = (i for line in lines_of(preset, expand(preset)) for i in (line[0], line[-1]))
        unmade = [i for i in ends if i in cases and not any(i in pair for pair in made)]
    else:
        pairs = (pair for pair in find_pairs(preset, expand(preset)) if pair not in made)
        unmade = [
            new
            for base, new in pairs
            if new in cases and base in cases and cases[base].status == "ok"
        ]
    for case in map(cases.__getitem__, unmade):
        yield (
            "unjudged",
            f"{_name(case)} {'could not be compared' if case.status == 'ok' else 'did not run'}",
        )


def _held(session: Session, preset: Preset) -> list[CaseResult]:
    """The cases that must meet the requirements. A baseline is what is being left behind."""
    if preset.tune:
        chosen = session.tuning and (session.tuning.winner or session.tuning.plain)
        return [case for case in session.cases if case.id == chosen]
    if preset.compare is None:
        return session.cases
    if preset.is_history:
        lasts = {line[-1] for line in lines_of(preset, expand(preset))}
        return [case for case in session.cases if case.id in lasts]
    baselines = {pair.baseline for pair in find_pairs(preset, expand(preset))}
    return [case for case in session.cases if case.id not in baselines]
