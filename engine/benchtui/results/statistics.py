"""From samples to a latency. Steps within a process are correlated, so processes are the unit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median, stdev, variance

from benchtui.results.session import Latency, StopReason

ALPHA = 0.05
_TAIL_SAMPLES = 2  # that must lie beyond a percentile before it is shown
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
    return Latency(
        median_s=median(pooled),
        ci_low_s=interval.low if interval else None,
        ci_high_s=interval.high if interval else None,
        min_s=pooled[0],
        max_s=pooled[-1],
        mean_s=fmean(pooled),
        stdev_s=stdev(pooled) if len(pooled) > 1 else None,
        iqr_s=quantile(pooled, 0.75) - quantile(pooled, 0.25) if len(pooled) > 3 else None,
        p90_s=_supported_percentile(pooled, 90),
        p99_s=_supported_percentile(pooled, 99),
        outliers=sum(map(count_outliers, samples_s)),
        stop_reason=stop_reason,
        samples_s=samples_s,
    )


def median_interval(samples_s: Sequence[Sequence[float]]) -> Interval | None:
    """Student's 95% interval over the logs of the processes' medians. One process gives none."""
    if len(samples_s) < 2:
        return None
    logs = log_medians(samples_s)
    margin = t_quantile(len(logs) - 1, ALPHA) * math.sqrt(variance(logs) / len(logs))
    interval = Interval(fmean(logs) - margin, fmean(logs) + margin).exp()
    pooled = median(sample for process in samples_s for sample in process)
    return Interval(min(interval.low, pooled), max(interval.high, pooled))


def log_medians(samples_s: Sequence[Sequence[float]]) -> list[float]:
    return [math.log(median(process)) for process in samples_s]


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
    position = share * (len(ordered) - 1)
    below, above = ordered[math.floor(position)], ordered[math.ceil(position)]
    return below + (above - below) * (position % 1)


def t_quantile(degrees: float, alpha: float) -> float:
    """The multiple of the standard error that a two-sided interval reaches."""
    from scipy.special import stdtrit  # slow to import, and `show` never needs it

    return float(stdtrit(degrees, 1 - alpha / 2))


def _supported_percentile(ordered: Sequence[float], percent: int) -> float | None:
    enough = len(ordered) * (100 - percent) >= _TAIL_SAMPLES * 100
    return quantile(ordered, percent / 100) if enough else None
