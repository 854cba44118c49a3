"""The three figures by which times are compared."""

from collections.abc import Sequence
from typing import Literal

from benchtui.results.session.case import Relative
from benchtui.results.session.model import TimeFigure
from benchtui.results.statistics.summary import (
    P99_SAMPLES,
    balanced_mean,
    balanced_quantile,
    ratio_interval,
)

Processes = Sequence[Sequence[float]]


def figure_of(name: TimeFigure, processes: Processes) -> float:
    """As a case's result gives it."""
    match name:
        case "median":
            return balanced_quantile(processes, 0.5)
        case "mean":
            return balanced_mean(processes)
        case "p99":
            return balanced_quantile(processes, 0.99)


def known_figures(*sides: Processes) -> list[TimeFigure]:
    has_tail = all(sum(map(len, side)) >= P99_SAMPLES for side in sides)
    return ["median", "mean", "p99"] if has_tail else ["median", "mean"]


def relative_time(
    reference_id: str,
    reference: dict[int, list[float]],
    own: dict[int, list[float]],
    *,
    by_mean: bool,
) -> Relative:
    """Takes each one's samples by round. The ratio is that of the two times in the table."""
    name: Literal["median", "mean"] = "mean" if by_mean else "median"
    ratio = figure_of(name, [*own.values()]) / figure_of(name, [*reference.values()])
    shared = (number for number in own if number in reference)
    ratios = [figure_of(name, [own[n]]) / figure_of(name, [reference[n]]) for n in shared]
    interval = ratio_interval(ratios, ratio)
    return Relative(
        reference=reference_id,
        ratio=ratio,
        ci_low=interval.low if interval else None,
        ci_high=interval.high if interval else None,
        statistic=name,
    )
