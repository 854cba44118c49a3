"""How a candidate stands to the requirements, as far as a few short laps can tell."""

from collections.abc import Mapping
from typing import NamedTuple

from benchtui.results.session.case import CaseResult
from benchtui.results.statistics.requirements import AT_LEAST, OF_ANSWERS, with_requirements
from benchtui.results.statistics.summary import quantile

_EXACT = ("memory", *OF_ANSWERS)
_NOISE, _TAIL = 1.2, 1.4  # by which a lap may be off, and a p99 lie past a p90
_NEVER_NEAR = 10  # one that keeps up with the load is the nearer miss


class Strain(NamedTuple):
    """The tightest requirement. Past 1, its limit is broken."""

    name: str = ""
    share: float = 0.0
    is_missed: bool = False
    is_safe: bool = True

    @property
    def is_in_doubt(self) -> bool:
        """The figure is within the limit, and its interval is not."""
        return not self.is_safe and not self.is_missed and self.share < 1


def strain_of(result: CaseResult, limits: Mapping[str, float]) -> Strain:
    if result.is_saturated:
        return _overload(result)
    strains = []
    for one in with_requirements(result, limits).requirements:
        if one.name in ("p90", "p99") and result.latency:
            ordered = sorted(sample for process in result.latency.samples_s for sample in process)
            # One process's slowest steps may be the machine's.
            least_s = quantile(ordered, 0.8 if len(result.latency.samples_s) > 1 else 0.5)
            share = quantile(ordered, 0.9) / one.limit
            strains.append(Strain(one.name, share, least_s > _NOISE * one.limit, _TAIL * share < 1))
        elif one.value is not None:
            over, under = (one.limit, one.value) if one.name in AT_LEAST else (one.value, one.limit)
            share, noise = over / max(under, 1e-12), 1.0 if one.name in _EXACT else _NOISE
            strains.append(Strain(one.name, share, share > noise, share * noise <= 1))
    return max(
        strains, key=lambda one: (one.is_missed, not one.is_safe, one.share), default=Strain()
    )


def gives_other_answers(result: CaseResult, limits: Mapping[str, float], *, differs: bool) -> bool:
    """A requirement on the answers takes the place of the usual tolerance, where it can be told."""
    own = {name: limit for name, limit in limits.items() if name in OF_ANSWERS}
    if any(one.value is not None for one in with_requirements(result, own).requirements):
        # Agreement is with a case's own original, which says nothing of the plain model.
        return strain_of(result, own).is_missed or (differs and "output_error" not in own)
    return differs or bool(result.output and result.output.differs)


def unmet(result: CaseResult, limits: Mapping[str, float]) -> Strain | None:
    """Of a case that was measured in full. Its answers have been judged already."""
    times = {name: limit for name, limit in limits.items() if name not in OF_ANSWERS}
    failed = [one for one in with_requirements(result, times).requirements if one.verdict != "met"]
    if result.is_saturated and not failed:
        return _overload(result)
    strains = (
        Strain(
            one.name,
            ((one.value or one.limit) / one.limit) ** (-1 if one.name in AT_LEAST else 1),
            one.verdict == "missed",
            False,
        )
        for one in failed
    )
    return max(strains, key=lambda one: one.share, default=None)


def _overload(result: CaseResult) -> Strain:
    assert result.serving is not None
    times = (result.serving.offered_per_s or 0) / max(result.serving.achieved_per_s, 1e-12)
    return Strain("the rate", _NEVER_NEAR * max(1.0, times), is_missed=True, is_safe=False)
