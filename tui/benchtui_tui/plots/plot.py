"""A plot with two axes, as data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text

# The terminal's names, which the app maps to its theme.
COLOURS = ("blue", "magenta", "green", "red", "cyan", "yellow")
MARKERS = "●+x▲■◆"  # unlike lines, these differ without colour
Units = Sequence[tuple[str, float]]
TIME_UNITS: Units = (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9))
SIZE_UNITS: Units = (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10))
COUNT_UNITS: Units = (("billions", 1e9), ("millions", 1e6), ("thousands", 1e3), ("", 1))


@dataclass(frozen=True)
class Series:
    label: str
    x: Sequence[float]
    y: Sequence[float]
    marker: str | None = None
    is_joined: bool = True
    is_filled: bool = False

    @property
    def sign(self) -> str:
        """What stands for it in a legend."""
        return self.marker or ("⣿" if self.is_filled else "─")


@dataclass(frozen=True)
class Plot:
    title: str
    series: Sequence[Series]
    low: float
    high: float
    x_unit: str = ""
    x_ticks: Sequence[float] = ()  # without any, round values
    is_x_doubling: bool = False  # x is the base-2 logarithm of what its ticks say

    def legend(self) -> list[Text]:
        return [
            Text.assemble((f"{one.sign} ", colour), one.label)
            for one, colour in zip(self.series, COLOURS, strict=False)
            if one.label
        ]


def unit_for(value: float, units: Units) -> tuple[str, float]:
    return next((unit for unit in units if value >= 2 * unit[1]), units[-1])


def round_ticks(low: float, high: float, most: int, finest: float = 0) -> list[float]:
    least_step = max(finest, (high - low) / max(2, most))
    power = 10.0 ** math.floor(math.log10(least_step))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= least_step)
    return [step * index for index in range(math.ceil(low / step), math.floor(high / step) + 1)]
