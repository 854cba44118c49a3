"""Whether a candidate is faster than its baseline."""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean, median, variance

from benchtui.results.session.case import Latency
from benchtui.results.session.model import Comparison, Verdict
from benchtui.results.statistics.summary import ALPHA, Interval, log_medians, t_quantile

FIRST_LOOK = 3  # rounds
_EARLY_SHARE = 0.4  # of the error allowed, at most, is spent on the looks before the budget ends
_LOOK_DELAY = 6  # the larger, the more of that share is kept for later looks
_TRIM = 0.1  # of the rounds, from each end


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
    ids: tuple[str, str], ratios: Sequence[float], threshold: float, alpha: float, *, last: bool
) -> Comparison:
    """The comparison after some rounds.

    Every look at the data is a chance to be wrong. The looks' error rates add up to `alpha` at
    most, so the interval holds its confidence wherever the run stops.
    """
    logs = [math.log(ratio) for ratio in ratios]
    centre, interval = fmean(logs), None
    if len(logs) >= (2 if last else FIRST_LOOK):
        spent = _spent_by(len(logs) - 1, alpha)
        allowed = (alpha if last else _spent_by(len(logs), alpha)) - spent
        centre, margin = _trimmed_mean(logs, allowed)
        interval = Interval(centre - margin, centre + margin).exp()
    return _comparison(ids, math.exp(centre), interval, threshold, alpha, list(ratios))


def judge_sessions(
    ids: tuple[str, str],
    base: Latency,
    new: Latency,
    threshold: float,
    alpha: float,
    *,
    same_machine: bool,
) -> Comparison:
    """Two cases that were not interleaved, so that the machine may have changed in between."""
    ratio = new.median_s / base.median_s
    interval = _welch(log_medians(base.samples_s), log_medians(new.samples_s), alpha)
    if interval is not None:
        # The reference says how much the machine moved, but not how much of that reached this
        # model. So the interval covers both none of it and all of it.
        moved = machine_drift(base, new) if same_machine else None
        shift = -math.log(moved or 1)
        low, high = min(interval.low, math.log(ratio)), max(interval.high, math.log(ratio))
        interval = Interval(low + min(0, shift), high + max(0, shift)).exp()
    return _comparison(ids, ratio, interval, threshold, alpha, [])


def machine_drift(base: Latency, new: Latency) -> float | None:
    """How much longer the fixed reference work took beside the new case."""
    if not (base.reference_s and new.reference_s):
        return None
    return median(new.reference_s) / median(base.reference_s)


def _comparison(
    ids: tuple[str, str],
    ratio: float,
    interval: Interval | None,
    threshold: float,
    alpha: float,
    round_ratios: list[float],
) -> Comparison:
    return Comparison(
        baseline=ids[0],
        candidate=ids[1],
        ratio=ratio,
        ci_low=interval.low if interval else None,
        ci_high=interval.high if interval else None,
        confidence=1 - alpha,
        verdict=verdict(ratio, interval, threshold),
        paired=bool(round_ratios),
        round_ratios=round_ratios,
    )


def _spent_by(rounds: int, alpha: float) -> float:
    """The error that the early looks up to this round may use between them."""
    looks = max(0, rounds - FIRST_LOOK + 1)
    return alpha * _EARLY_SHARE * looks / (looks + _LOOK_DELAY)


def _trimmed_mean(values: Sequence[float], alpha: float) -> tuple[float, float]:
    """The mean and its margin (Tukey and McLaughlin), so that one disturbed round cannot rule."""
    count, cut = len(values), int(_TRIM * len(values))
    kept = sorted(values)[cut : count - cut]
    winsorised = [kept[0]] * cut + kept + [kept[-1]] * cut
    error = math.sqrt(variance(winsorised) * (count - 1) / (len(kept) * (len(kept) - 1)))
    return fmean(kept), t_quantile(len(kept) - 1, alpha) * error


def _welch(base: Sequence[float], new: Sequence[float], alpha: float) -> Interval | None:
    if min(len(base), len(new)) < 2:
        return None
    parts = [(variance(side) / len(side), len(side) - 1) for side in (base, new)]
    total = sum(part for part, _ in parts)
    margin = 0.0
    if total > 0:
        degrees = 1 / sum((part / total) ** 2 / freedom for part, freedom in parts)
        margin = t_quantile(degrees, alpha) * math.sqrt(total)
    change = fmean(new) - fmean(base)
    return Interval(change - margin, change + margin)
