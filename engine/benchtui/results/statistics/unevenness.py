"""Tells steps that differ by design from those that a busy machine has merely scattered."""

import math
from collections.abc import Sequence
from statistics import fmean, median, median_low

from benchtui.results.session.case import Level

# A shared machine can halve its speed for a while, so a slow step is one beyond that.
SLOW_FACTOR = 2.5
UNEVEN_SHARE = 0.15  # of the time, in slow steps that follow no pattern
NOTABLE_SHARE = 0.03  # below which a machine's stalls give as much

FEWEST_STEPS = 4
_FEWEST_FOR_A_PERIOD = 9
_REPEATS = 3
_LIKENESS = 0.55  # three slow steps at equal gaps give 2/3, and any two give 1/2
_HIGHER_LEVEL = 1.25
_JITTER = 4
_PATTERN_SHARE = 0.02  # of the time, below which a pattern changes nothing


def quick_step_s(samples: Sequence[float]) -> float:
    """The lower quartile, which is a quick step also where most are slow."""
    return sorted(samples)[len(samples) // 4]


def slow_share(samples: Sequence[float], factor: float = SLOW_FACTOR) -> float:
    """The share of the time that slow steps add to what quick ones would have taken."""
    if len(samples) < FEWEST_STEPS:
        return 0.0
    quick = quick_step_s(samples)
    return sum(step - quick for step in samples if step > factor * quick) / sum(samples)


def find_period(samples: Sequence[float]) -> int | None:
    """After how many steps their times repeat, if they do so three times and it matters."""
    if len(samples) < _FEWEST_FOR_A_PERIOD or max(samples) < _HIGHER_LEVEL * min(samples):
        return None
    import numpy as np  # slow to import, and `show` never needs it

    # The changes from step to step, in which a drift leaves no trace.
    changes = np.diff(np.log(samples))
    spectrum = np.fft.rfft(changes, 2 * len(changes))
    likeness = np.fft.irfft(np.abs(spectrum) ** 2)[: len(samples) // _REPEATS + 1]
    likeness /= likeness[0]
    best = likeness[2:].max()
    if best < _LIKENESS:
        return None
    period = 2 + int(np.argmax(likeness[2:] >= 0.9 * best))
    return period if has_period(samples, period) else None


def has_period(samples: Sequence[float], period: int) -> bool:
    """Whether some places in the period are slower than others, by enough to matter."""
    phases = [median(samples[phase::period]) for phase in range(min(period, len(samples)))]
    return slow_share(phases * 2, _HIGHER_LEVEL) >= _PATTERN_SHARE


def rare_steps(samples: Sequence[float], period: int | None, factor: float) -> dict[int, float]:
    """The slow steps that a period does not explain: by position, the time that each added.

    Among short steps there is always jitter, so those far below the largest are left out.
    """
    usual = [quick_step_s(samples)]
    if period and len(samples) >= period:
        usual = [median_low(samples[phase::period]) for phase in range(period)]
    added = {
        at: step - usual[at % len(usual)]
        for at, step in enumerate(samples)
        if step > factor * usual[at % len(usual)]
    }
    # The second largest, as one stall must not hide them all.
    large_s = sorted(added.values())[-2:][0] if added else 0.0
    return {at: added_s for at, added_s in added.items() if added_s > large_s / _JITTER}


def are_uneven(processes: Sequence[Sequence[float]]) -> bool:
    """By the samples alone. A machine's stall is seldom in most of the processes."""
    uneven = sum(slow_share(one) >= UNEVEN_SHARE or bool(find_period(one)) for one in processes)
    if len(processes) == 1:
        return bool(find_period(processes[0]))
    return uneven > len(processes) / 2


def levels_of(samples: Sequence[float]) -> list[Level]:
    """The quick steps and the slow ones. Empty if they are all alike."""
    quick = quick_step_s(samples)
    if not (higher := sorted(step for step in samples if step > _HIGHER_LEVEL * quick)):
        return []
    # The slow step that holds the middle of the extra time, where jitter may be most in number.
    half, so_far = sum(step - quick for step in higher) / 2, 0.0
    slow = next(step for step in higher if (so_far := so_far + step - quick) >= half)
    border = math.sqrt(quick * slow)
    groups = ([s for s in samples if s <= border], [s for s in samples if s > border])
    return [Level(share=len(group) / len(samples), time_s=fmean(group)) for group in groups]
