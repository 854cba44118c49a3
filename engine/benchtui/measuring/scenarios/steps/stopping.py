"""When warm-up is over, and when enough steps have been timed. Pure rules over times."""

import math
from collections.abc import Sequence
from statistics import median

from benchtui.preset.schema import Measure
from benchtui.results.session.case import StopReason
from benchtui.results.statistics.summary import drift, median_interval, median_uncertainty

SLOW_STEP_S = 0.1

_WARMUP_BLOCK_S = 0.05
_MIN_WARMUP_S = 0.2
_MAX_WARMUP_S = 3.0
_MAX_WARMUP_BLOCKS = 8  # for steps so slow that the time above holds fewer
_STILL_IMPROVING = 0.95

_BLOCK_S = 0.15
_MIN_TIMED_S = 0.3
_MIN_SAMPLES = 5
_MAX_SAMPLES = 20_000  # in one process
_SHORT_STEP_S = 20e-6
_BATCHED_SAMPLE_S = 200e-6


class Warmup:
    """Asks for blocks of steps until they stop getting faster, or for a fixed number."""

    def __init__(self, steps: int | None, first_step_s: float) -> None:
        self._steps = steps
        self._medians = [first_step_s]
        self.samples_s: list[float] = []

    @property
    def step_s(self) -> float:
        """The best guess at a step's time so far."""
        return self._medians[-1]

    @property
    def is_settled(self) -> bool:
        if self._steps is not None:
            return True
        if sum(self.samples_s) < _MIN_WARMUP_S and len(self.samples_s) < _MAX_SAMPLES:
            return False
        *earlier, last = self._medians
        # The cold step counts only while there is nothing else to go by.
        return last >= _STILL_IMPROVING * median(earlier[1:][-3:] or earlier)

    def next_block(self) -> int:
        """The steps to run next, or 0 when warm-up is over."""
        size = block_size(self.step_s, _WARMUP_BLOCK_S)
        if self._steps is not None:
            return min(size, self._steps - len(self.samples_s))
        is_spent = sum(self.samples_s) >= _MAX_WARMUP_S and len(self._medians) > _MAX_WARMUP_BLOCKS
        return 0 if self.is_settled or is_spent else size

    def add(self, block: Sequence[float]) -> None:
        self.samples_s += block
        self._medians.append(median(block))


def warmup_needed(warmup_s: Sequence[float], timed_s: Sequence[float]) -> int | None:
    """For a slow step, how many warm-up steps the first process really needed.

    Finding that out costs whole steps, which later processes can save.
    """
    steady = median(timed_s)
    if steady < SLOW_STEP_S:
        return None
    slow = [n for n, step in enumerate(warmup_s, 1) if step * _STILL_IMPROVING > steady]
    return max(slow, default=0)


def steps_per_sample(step_s: float, measure: Measure) -> int:
    """Steps too short for the clock are timed in batches, unless their number was given."""
    if measure.iterations != "auto" or step_s >= _SHORT_STEP_S:
        return 1
    return math.ceil(_BATCHED_SAMPLE_S / step_s)


class Timing:
    """Asks one process for blocks until its median is known, or its share of the time is spent."""

    def __init__(
        self, measure: Measure, budget_s: float, step_s: float, batch: int, shortest_s: float = 0.0
    ) -> None:
        self._measure = measure
        self._budget_s = budget_s
        self._shortest_s = min(budget_s, max(shortest_s, _MIN_TIMED_S))
        self._sample_s = step_s * batch
        self._batch = batch
        self._samples_s: list[float] = []
        self.spent_s = 0.0

    @property
    def share_done(self) -> float:
        if self._measure.iterations != "auto":
            return len(self._samples_s) / self._measure.iterations
        return min(1.0, self.spent_s / self._budget_s)

    @property
    def has_converged(self) -> bool:
        samples = self._samples_s
        if len(samples) >= _MAX_SAMPLES:
            return True
        if len(samples) < _MIN_SAMPLES or self.spent_s < self._shortest_s:
            return False
        # Half the tolerance, which leaves room for the spread between processes.
        tolerance = self._measure.tolerance
        return median_uncertainty(samples) <= tolerance / 2 and abs(drift(samples)) <= tolerance

    def next_block(self) -> int:
        size = block_size(self._sample_s, _BLOCK_S)
        if self._measure.iterations != "auto":
            return min(size, self._measure.iterations - len(self._samples_s))
        affordable = round((self._budget_s - self.spent_s) / self._sample_s)
        if not self._samples_s:
            return max(1, min(size, affordable))
        return 0 if self.has_converged else max(0, min(size, affordable))

    def add(self, block: Sequence[float]) -> None:
        self._samples_s += block
        self._sample_s = median(block) * self._batch
        self.spent_s += sum(block) * self._batch


def stop_reason(measure: Measure, samples_s: list[list[float]], all_converged: bool) -> StopReason:
    if measure.iterations != "auto":
        return "iterations"
    if not all_converged:
        return "max_time"
    interval = median_interval(samples_s)
    if interval and math.sqrt(interval.high / interval.low) - 1 > measure.tolerance:
        return "process_spread"
    return "tolerance"


def block_size(sample_s: float, block_s: float) -> int:
    return max(1, min(_MAX_SAMPLES // 4, int(block_s / sample_s)))
