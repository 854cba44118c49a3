"""From samples to a latency. Steps within a process are correlated, so processes are the unit."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, repeat
from statistics import fmean, median, stdev

from benchtui.results.session.case import Latency, StopReason

ALPHA = 0.05
# Neighbouring processes meet the same machine, so their spread understates how far it wanders.
# That part does not shrink with their number.
_DRIFT_VARIANCE = 0.25  # as a share of the variance between processes
# Unlike steps read a little too alike in every round, which no spread can show.
_BIAS_OF_TURNS = 0.01  # of the ratio's logarithm: twice what was measured
_TAIL_SAMPLES = 2  # that must lie beyond a percentile before it is shown
P99_SAMPLES = 100 * _TAIL_SAMPLES
_FAR_OUT = 3  # interquartile ranges beyond a quartile, after Tukey


@dataclass(frozen=True)
class Interval:
    low: float
    high: float

    def exp(self) -> "Interval":
        return Interval(math.exp(max(self.low, -700)), math.exp(min(self.high, 700)))


def summarise(samples_s: list[list[float]], stop_reason: StopReason) -> Latency:
    pooled = sorted(sample for process in samples_s for sample in process)
    interval = median_interval(samples_s)
    means = [fmean(process) for process in samples_s]
    of_mean = time_interval(means, mean_s := balanced_mean(samples_s))

    def at(share: float, needed: int) -> float | None:
        return balanced_quantile(samples_s, share) if len(pooled) >= needed else None

    lower, upper = at(0.25, 4), at(0.75, 4)
    return Latency(
        median_s=balanced_quantile(samples_s, 0.5),
        ci_low_s=interval.low if interval else None,
        ci_high_s=interval.high if interval else None,
        min_s=pooled[0],
        max_s=pooled[-1],
        mean_s=mean_s,
        mean_ci_low_s=of_mean.low if of_mean else None,
        mean_ci_high_s=of_mean.high if of_mean else None,
        stdev_s=stdev(pooled) if len(pooled) > 1 else None,
        iqr_s=upper - lower if lower and upper else None,
        p90_s=at(0.9, 10 * _TAIL_SAMPLES),
        p99_s=at(0.99, P99_SAMPLES),
        outliers=sum(map(count_outliers, samples_s)),
        stop_reason=stop_reason,
        samples_s=samples_s,
    )


def median_interval(samples_s: Sequence[Sequence[float]]) -> Interval | None:
    return time_interval([median(one) for one in samples_s], balanced_quantile(samples_s, 0.5))


def time_interval(times_s: Sequence[float], estimate_s: float) -> Interval | None:
    """The 95% interval of a time, from one for each process. It allows for drift."""
    logs = [math.log(time_s) for time_s in times_s]
    if len(logs) < 2:
        return None
    return _interval(fmean(logs), _margin(logs, drifting_variance(logs)), estimate_s)


def ratio_interval(ratios: Sequence[float], estimate: float) -> Interval | None:
    """The 95% interval of a ratio, from one for each round. Drift has cancelled in those."""
    logs = [math.log(ratio) for ratio in ratios]
    if len(logs) < 2:
        return None
    centre, margin = fmean(logs), _margin(logs, variance(logs) / len(logs))
    return _interval(centre, with_bias_of_turns(margin, centre), estimate)


def with_bias_of_turns(margin: float, log_ratio: float) -> float:
    return math.hypot(margin, _BIAS_OF_TURNS * log_ratio)


def variance(values: Sequence[float]) -> float:
    """The standard library's works in fractions, which is slow for thousands of cases."""
    shifted = [value - values[0] for value in values]  # so that equal values give exactly 0
    mean = fmean(shifted)
    return math.fsum((value - mean) ** 2 for value in shifted) / (len(values) - 1)


def drifting_variance(logs: Sequence[float]) -> float:
    """Of the mean of some processes' log times."""
    return variance(logs) * (1 / len(logs) + _DRIFT_VARIANCE)


def _margin(logs: Sequence[float], variance_of_mean: float) -> float:
    return t_quantile(len(logs) - 1, ALPHA) * math.sqrt(variance_of_mean)


def _interval(centre: float, margin: float, estimate: float) -> Interval:
    interval = Interval(centre - margin, centre + margin).exp()
    return Interval(min(interval.low, estimate), max(interval.high, estimate))


def _weights(samples: Sequence[Sequence[float]]) -> list[float]:
    """A disturbed process runs longest, and one that a slow step cut short says little."""
    usual = median(map(len, samples))
    return [min(len(process), usual) for process in samples]


def balanced_mean(samples: Sequence[Sequence[float]]) -> float:
    return fmean([fmean(process) for process in samples], _weights(samples))


def balanced_quantile(samples: Sequence[Sequence[float]], share: float) -> float:
    if len(set(map(len, samples))) == 1:
        pooled = sorted(chain.from_iterable(samples))
        return median(pooled) if share == 0.5 else quantile(pooled, share)
    wholes = _weights(samples)
    by_process = zip(samples, wholes, strict=True)
    weighted = sorted(chain(*(zip(one, repeat(whole / len(one))) for one, whole in by_process)))
    values, weights = zip(*weighted, strict=True)
    ends = [*accumulate(weights)]

    def centre(place: int) -> float:
        return float(ends[place] - weights[place] / 2)

    wanted = min(max(share * sum(wholes), centre(0)), centre(-1))
    above = max(1, bisect_left(range(len(values)), wanted, key=centre))
    between = (wanted - centre(above - 1)) / (centre(above) - centre(above - 1))
    return quantile(values, (above - 1 + between) / (len(values) - 1))


def median_uncertainty(samples: Sequence[float]) -> float:
    """Half the width of the order-statistic 95% interval for a median, as a share of it."""
    ordered = sorted(samples)
    reach = 0.98 / math.sqrt(len(ordered))
    spread = quantile(ordered, min(1, 0.5 + reach)) - quantile(ordered, max(0, 0.5 - reach))
    return spread / 2 / median(ordered)


def drift(samples: Sequence[float]) -> float:
    """How much slower the later half of the samples is than the earlier, as a share."""
    half = len(samples) // 2
    return median(samples[-half:]) / median(samples[:half]) - 1 if half else 0.0


def count_outliers(samples: Sequence[float]) -> int:
    if len(samples) < 4:
        return 0
    ordered = sorted(samples)
    low, high = quantile(ordered, 0.25), quantile(ordered, 0.75)
    # With very even samples, a step that is off by a hair would count as far out.
    reach = max(_FAR_OUT * (high - low), 0.05 * high)
    return sum(not low - reach <= sample <= high + reach for sample in ordered)


def quantile(ordered: Sequence[float], share: float) -> float:
    position = min(share, 1) * (len(ordered) - 1)
    below, above = ordered[math.floor(position)], ordered[math.ceil(position)]
    return below + (above - below) * (position % 1)


def t_quantile(degrees: float, alpha: float) -> float:
    """The multiple of the standard error that a two-sided interval reaches."""
    from scipy.special import stdtrit  # slow to import, and `show` never needs it

    return float(stdtrit(degrees, 1 - alpha / 2))
