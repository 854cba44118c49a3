"""Where each mark of a plot goes, in percent of its width or height. The templates draw them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

_LOG_FROM = 30  # times the smallest value, past which a linear axis would crush it
_TICKS = 6


@dataclass(frozen=True)
class Point:
    label: str
    text: str
    value: float
    low: float | None = None
    high: float | None = None
    tone: str = ""


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    is_log: bool
    ticks: Sequence[tuple[float, str]]

    def at(self, value: float) -> float:
        """A value's place on the axis. What lies beyond it is drawn at its edge."""
        value = min(max(value, self.low), self.high)
        if self.is_log:
            return round(100 * math.log(value / self.low) / math.log(self.high / self.low), 2)
        return round(100 * (value - self.low) / (self.high - self.low), 2)


@dataclass(frozen=True)
class Stack:
    label: str
    text: str
    parts: Sequence[tuple[str, float, float, str]]  # name, start, width, and its size in words


def amount_scale(estimates: Sequence[Point], show: Callable[[float], str]) -> Scale:
    values = [estimate.value for estimate in estimates]
    # One wild interval must not squeeze every other mark.
    top = min(max(e.high or e.value for e in estimates), 2 * max(values))
    if max(values) > _LOG_FROM * min(values):
        low, high = min(values) / 1.5, top * 1.2
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        factors = (1, 3) if len(powers) <= _TICKS - 1 else (1,)
        ticks = [
            f * 10.0**power for power in powers for f in factors if low <= f * 10**power <= high
        ]
        ticks = ticks[:: math.ceil(len(ticks) / (_TICKS + 2))]
        return Scale(low, high, True, [(tick, show(tick)) for tick in ticks])
    step = _round_step(top / _TICKS)
    ticks = [step * index for index in range(math.ceil(1.02 * top / step) + 1)]
    return Scale(0, ticks[-1], False, [(tick, show(tick) if tick else "0") for tick in ticks])


def ratio_scale(estimates: Sequence[Point]) -> Scale:
    """A log scale around 1, so that half the time and twice the time lie equally far."""

    def furthest(values: Sequence[float | None]) -> float:
        return max(abs(math.log(value)) for value in values if value)

    points = furthest([e.value for e in estimates])
    ends = furthest([end for e in estimates for end in (e.value, e.low, e.high)])
    reach = math.exp(1.1 * max(0.05, min(ends, 2 * points + 0.3)))
    if reach < 2:
        step = _round_step((reach - 1) / 3)
        ticks = [1 + step * index for index in range(-3, 4)]
    else:
        step = 2 ** math.ceil(math.log2(reach) / 3.99)
        ticks = [float(step) ** index for index in range(-3, 4)]
    inside = [(tick, f"{tick:.3g}x") for tick in ticks if 1 / reach <= tick <= reach]
    return Scale(1 / reach, reach, True, inside)


def sweep_scale(values: Sequence[float]) -> Scale:
    """A log scale for an axis such as the batch size, which people double."""
    shown = values[:: math.ceil(len(values) / 10)]
    return Scale(
        values[0] / 1.15,
        values[-1] * 1.15,
        True,
        [
            (v, f"{v:,}" if isinstance(v, int) else f"{v:.3g}" if v < 100 else f"{v:,.0f}")
            for v in shown
        ],
    )


def stack(
    label: str, text: str, sizes: Mapping[str, float], whole: float, show: Callable[[float], str]
) -> Stack:
    """A bar of parts side by side. `whole` is the size that fills its width."""
    parts, start, total = [], 0.0, sum(sizes.values())
    for name, size in sizes.items():
        width = 100 * size / whole
        parts.append((name, round(start, 2), round(width, 2), f"{show(size)}, {size / total:.1%}"))
        start += width
    return Stack(label, text, parts)


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
