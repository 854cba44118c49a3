"""Whether a candidate is faster than its baseline."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from statistics import fmean, median

from msgspec.structs import replace

from benchtui.results.session.model import Change, Comparison, TimeFigure, Verdict
from benchtui.results.statistics.machine_drift import MachineDrift
from benchtui.results.statistics.summary import (
    ALPHA,
    Interval,
    drifting_variance,
    t_quantile,
    variance,
    with_bias_of_turns,
)
from benchtui.results.statistics.time_figures import Processes, figure_of, known_figures

FIRST_LOOK = 3  # rounds
_EARLY_SHARE = 0.4  # of the error allowed, at most, is spent on the looks before the budget ends
_LOOK_DELAY = 6  # the larger, the more of that share is kept for later looks
_TRIM = 0.2  # of the rounds, from each end
_FEWEST_TO_TRIM = 8  # or too few would be left for a narrow interval
_SIDE_SHARE = 0.1  # of the error allowed goes to each of the two figures beside the main one
_TAIL_THRESHOLD = 0.1
_SUSPECT_MEAN = 1.05
_SUSPECT_TAIL = 1.5
_AT_ODDS = 1.15

Estimate = tuple[float, Interval | None]  # a ratio


@dataclass(frozen=True)
class Sides:
    """The samples of a baseline's and a candidate's processes."""

    ids: tuple[str, str]
    baseline: Processes
    candidate: Processes
    is_uneven: bool = False

    @cached_property
    def times_s(self) -> dict[TimeFigure, tuple[float, float]]:
        return {
            name: (figure_of(name, self.baseline), figure_of(name, self.candidate))
            for name in known_figures(self.baseline, self.candidate)
        }

    def ratio(self, name: TimeFigure) -> float:
        base, new = self.times_s[name]
        return new / base


def verdict(ratio: float, interval: Interval | None, threshold: float) -> Verdict:
    if interval is None:
        return "unclear"
    if interval.low > 1 and ratio > 1 + threshold:
        return "slower"
    if interval.high < 1 and ratio < 1 / (1 + threshold):
        return "faster"
    inside = 1 / (1 + threshold) <= interval.low and interval.high <= 1 + threshold
    return "same" if inside else "unclear"


def error_rate(comparisons: int, gated: bool) -> float:
    """A gate fails on any one comparison, so they must share the 5% (Bonferroni)."""
    return ALPHA / max(1, comparisons) if gated else ALPHA


def round_ratio(blocks: Sequence[tuple[Sequence[float], Sequence[float]]]) -> float:
    """One round's ratio, from its (baseline, candidate) blocks that ran side by side."""
    logs = [math.log(median(new) / median(base)) for base, new in blocks]
    # Neighbours ran in opposite orders, so their mean is free of whatever the order does.
    return math.exp(median([(a + b) / 2 for a, b in pairwise(logs)] or logs))


def judge_rounds(
    sides: Sides, paired: Sequence[float], threshold: float, alpha: float, *, last: bool
) -> Comparison:
    """The comparison after some rounds. `paired` has each round's ratio of neighbouring turns."""

    def ratios(name: TimeFigure) -> list[float]:
        rounds = zip(sides.baseline, sides.candidate, strict=True)
        whole = [figure_of(name, [new]) / figure_of(name, [base]) for base, new in rounds]
        return list(paired) if name == "median" else whole

    def estimate(name: TimeFigure, alpha: float) -> Estimate:
        centre, interval = sequential_estimate(ratios(name), alpha, last=last)
        if name != "mean":
            return centre, interval
        ratio = sides.ratio(name)
        if not sides.is_uneven and 1 / _SUSPECT_MEAN < ratio / centre < _SUSPECT_MEAN:
            return centre, interval
        # A round with slow steps may be no disturbance, and must count in full.
        centre, interval = sequential_estimate(ratios(name), alpha, last=last, trim=0)
        shift = ratio / centre
        return ratio, interval and Interval(interval.low * shift, interval.high * shift)

    found = _judge(sides, estimate, threshold, alpha)
    return replace(found, paired=True, round_ratios=ratios(found.basis))


def sequential_estimate(
    ratios: Sequence[float], alpha: float, *, last: bool, trim: float = _TRIM
) -> Estimate:
    """Every look at the data is a chance to be wrong.

    The looks' error rates add up to `alpha` at most, so the interval holds its confidence
    wherever the run stops.
    """
    logs = [math.log(ratio) for ratio in ratios]
    if len(logs) < (2 if last else FIRST_LOOK):
        return math.exp(fmean(logs)), None
    spent = _spent_by(len(logs) - 1, alpha)
    allowed = (alpha if last else _spent_by(len(logs), alpha)) - spent
    centre, margin = _trimmed_mean(logs, allowed, trim)
    margin = with_bias_of_turns(margin, centre)
    return math.exp(centre), Interval(centre - margin, centre + margin).exp()


def judge_sessions(sides: Sides, moved: MachineDrift, threshold: float, alpha: float) -> Comparison:
    """Two cases that were not interleaved. `moved` is the machine's own drift in between."""

    def estimate(name: TimeFigure, alpha: float) -> Estimate:
        both, ratio = (sides.baseline, sides.candidate), sides.ratio(name)
        base, new = ([math.log(figure_of(name, [one])) for one in side] for side in both)
        if (interval := _welch(base, new, alpha)) is None:
            return ratio, None
        low, high = min(interval.low, math.log(ratio)), max(interval.high, math.log(ratio))
        return ratio, moved.widened(Interval(low, high)).exp()

    return _judge(sides, estimate, threshold, alpha)


def with_note(comparison: Comparison, note: str) -> Comparison:
    return replace(comparison, note=f"{comparison.note} {note}" if comparison.note else note)


def _judge(
    sides: Sides, estimate: Callable[[TimeFigure, float], Estimate], threshold: float, alpha: float
) -> Comparison:
    # The median resists a machine's stalls, and hides the work of steps that are slow by design.
    main: TimeFigure = "mean" if sides.is_uneven else "median"
    figures: dict[str, Change] = {}
    verdicts: dict[str, Verdict] = {}
    for name, (base, new) in sides.times_s.items():
        ratio, interval = estimate(
            name, alpha * (1 - 2 * _SIDE_SHARE if name == main else _SIDE_SHARE)
        )
        said = verdict(
            ratio, interval, max(threshold, _TAIL_THRESHOLD) if name == "p99" else threshold
        )
        is_at_odds = said in ("faster", "slower") and (new > base) != (said == "slower")
        verdicts[name] = "unclear" if is_at_odds else said
        figures[name] = Change(
            ratio=ratio,
            ci_low=interval.low if interval else None,
            ci_high=interval.high if interval else None,
            verdict=verdicts[name],
            baseline=base,
            candidate=new,
        )
    basis = _basis(main, figures)
    chosen, doubt = figures[basis], _doubt(figures[basis], figures)
    return Comparison(
        baseline=sides.ids[0],
        candidate=sides.ids[1],
        ratio=chosen.ratio,
        ci_low=chosen.ci_low,
        ci_high=chosen.ci_high,
        confidence=1 - alpha,
        verdict="unclear" if doubt else verdicts[basis],
        paired=False,
        note=doubt,
        basis=basis,
        figures=figures,
    )


def _basis(main: TimeFigure, figures: dict[str, Change]) -> TimeFigure:
    """The total time overrules the median, and a worse tail overrules no clear change."""
    mean, said = figures["mean"].verdict, figures[main].verdict
    if mean in ("faster", "slower") and mean != said:
        return "mean"
    is_blurred = main == "mean" and mean == "unclear" and figures["mean"].ratio > _AT_ODDS
    if is_blurred and figures["median"].verdict == "slower":
        return "median"  # stalls have blurred the mean, which points the same way
    chosen = figures[main]
    if not 1 / _AT_ODDS < chosen.ratio * chosen.baseline / chosen.candidate < _AT_ODDS:
        return "mean"  # neighbouring turns and all the steps tell of different medians
    has_worse_tail = "p99" in figures and figures["p99"].verdict == "slower"
    return "p99" if has_worse_tail and said in ("same", "unclear") else main


def _doubt(chosen: Change, figures: dict[str, Change]) -> str | None:
    """Why a candidate cannot be passed as faster or the same, though one figure says so."""
    mean, tail = figures["mean"], figures.get("p99")
    if chosen.verdict == "faster" and mean.candidate >= mean.baseline:
        return "Its median step was quicker, but its steps took longer in all."
    if chosen.verdict != "same":
        return None
    if mean.verdict == "unclear" and mean.ratio > _SUSPECT_MEAN * chosen.ratio:
        return "Its median step is the same, but its steps may take longer in all."
    if tail and tail.verdict == "unclear" and tail.ratio > _SUSPECT_TAIL:
        return "Most steps are the same, but its slowest may be slower."
    return None


def _spent_by(rounds: int, alpha: float) -> float:
    """The error that the early looks up to this round may use between them."""
    looks = max(0, rounds - FIRST_LOOK + 1)
    return alpha * _EARLY_SHARE * looks / (looks + _LOOK_DELAY)


def _trimmed_mean(values: Sequence[float], alpha: float, trim: float) -> tuple[float, float]:
    """The mean and its margin (Tukey and McLaughlin), so that one disturbed round cannot rule."""
    count = len(values)
    cut = int(trim * count) if count >= _FEWEST_TO_TRIM else 0
    kept = sorted(values)[cut : count - cut]
    winsorised = [kept[0]] * cut + kept + [kept[-1]] * cut
    error = math.sqrt(variance(winsorised) * (count - 1) / (len(kept) * (len(kept) - 1)))
    return fmean(kept), t_quantile(len(kept) - 1, alpha) * error


def _welch(base: Sequence[float], new: Sequence[float], alpha: float) -> Interval | None:
    if min(len(base), len(new)) < 2:
        return None
    parts = [(drifting_variance(side), len(side) - 1) for side in (base, new)]
    total = sum(part for part, _ in parts)
    margin = 0.0
    if total > 0:
        degrees = 1 / sum((part / total) ** 2 / freedom for part, freedom in parts)
        margin = t_quantile(degrees, alpha) * math.sqrt(total)
    change = fmean(new) - fmean(base)
    return Interval(change - margin, change + margin)
