"""How far the machine itself moved between two sessions, by the fixed work timed in each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from benchtui.results.session.case import Latency
from benchtui.results.statistics.summary import Interval

# That work only waits for the cache, and a model also computes. One followed it by 0.38.
_CACHE_SHARE = 0.5  # of the move's logarithm
_NOTABLE_SHIFT = 0.05  # of the logarithm


@dataclass(frozen=True)
class MachineDrift:
    """How many times longer the work took beside the new case."""

    core: float = 1.0
    cache: float = 1.0

    def widened(self, logs: Interval) -> Interval:
        """How much of the moves reached this model is unknown, so it covers none and all."""
        core, cache = self._shifts
        return Interval(
            logs.low + min(0, core, cache, core + cache),
            logs.high + max(0, core, cache, core + cache),
        )

    @property
    def note(self) -> str | None:
        """Names the move that widens the interval more."""
        core, cache = map(abs, self._shifts)
        if core + cache <= _NOTABLE_SHIFT:
            return None
        if cache > core:
            return f"The machine's shared cache was {_change(self.cache)}."
        return f"The machine itself was {_change(self.core)}."

    @property
    def _shifts(self) -> tuple[float, float]:
        return -math.log(self.core), -_CACHE_SHARE * math.log(self.cache)


def drift_between(base: Latency, new: Latency, *, on_cpu: bool) -> MachineDrift:
    cache = _move(base.cache_reference_s, new.cache_reference_s) if on_cpu else 1.0
    return MachineDrift(_move(base.reference_s, new.reference_s), cache)


def _move(base_s: Sequence[float], new_s: Sequence[float]) -> float:
    return median(new_s) / median(base_s) if base_s and new_s else 1.0


def _change(ratio: float) -> str:
    return f"{abs(ratio - 1):.0%} {'slower' if ratio > 1 else 'faster'}"
