"""The cases that no other beats in speed, latency, memory and answers at once."""

import math
from collections.abc import Iterable

from benchtui.results.session.case import CaseResult
from benchtui.results.session.tuning import SIZES
from benchtui.spec.identity import identity

_ALIKE = 1.1  # a race's figures are rough
_ROUNDING = 1e-3  # an error that is no reason to choose


def error_of(case: CaseResult, plain: CaseResult | None) -> float | None:
    """None where its answers were not checked, which must not pass for exact."""
    if case.output_error is not None or plain is None:
        return case.output_error
    return 0.0 if identity(case.config, SIZES) == identity(plain.config, SIZES) else None


def frontier_of(cases: Iterable[CaseResult], plain: CaseResult | None) -> list[str]:
    """Quickest first. Of those that are alike in all, only the first is given."""
    costs = {
        case.id: _costs(case, error_of(case, plain))
        for case in cases
        if case.latency and not (case.output and case.output.differs)
    }
    kept: list[str] = []
    for case_id in sorted(costs, key=costs.__getitem__):
        pairs = (zip(costs[other], costs[case_id], strict=True) for other in kept)
        if not any(all(theirs <= _ALIKE * own for theirs, own in pair) for pair in pairs):
            kept.append(case_id)
    return kept


def _costs(case: CaseResult, error: float | None) -> tuple[float, ...]:
    assert case.latency is not None
    memory_bytes = case.memory.peak_bytes if case.memory else None
    return (
        1 / case.samples_per_s if case.samples_per_s else case.latency.mean_s,
        case.latency.median_s,
        memory_bytes or math.inf,
        math.inf if error is None else max(error, _ROUNDING),
    )
