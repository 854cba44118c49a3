"""When warm-up is over, and when enough steps have been timed. Pure rules over times."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, median

from benchtui.preset.schema import Measure
from benchtui.results.session.case import StopReason
from benchtui.results.statistics.summary import (
    P99_SAMPLES,
    drift,
    median_interval,
    median_uncertainty,
)

SLOW_STEP_S = 0.1
STEPS_IN_A_ROW = 20  # for a first process, if it can, to meet work that comes now and then
BURST_STEPS = 8  # a loader's workers deliver together

WARMUP_BLOCK_S = 0.05
_MIN_WARMUP_S = 0.2
_MAX_WARMUP_S = 3.0
_MAX_WARMUP_BLOCKS = 8  # for steps so slow that the time above holds fewer
_STILL_IMPROVING = 0.95
_NOISE = 1.25  # at most, in a slow step

BLOCK_S = 0.15
_MIN_TIMED_S = 0.3
_MIN_SAMPLES = 5
_OVERDUE = 10  # times as long as a number of steps should take, so the steps have changed
_MAX_SAMPLES = 20_000  # in one process
TAIL_TIMES = 12  # `max_time`, at most, go on the samples that p99 needs
_FEWEST_BATCHES, _ENOUGH_BATCHES = 3, 16
_SHORT_STEP_S = 20e-6
_BATCHED_SAMPLE_S = 200e-6


@dataclass(frozen=True)
class Rhythm:
    """What a case's steps are like, as far as that changes how they must be timed."""

    is_uneven: bool = False
    period: int | None = None
    gap: int | None = None  # the mean number of steps between slow ones that have no period
    minds_pauses: bool = False  # so it must not be frozen
    mean_s: float = field(default=0.0, compare=False)  # of a sample, where they are uneven
    slowest_s: float = field(default=0.0, compare=False)
    steps: int | None = None  # of each process, where batches of data make the steps uneven


EVEN = Rhythm()


class Warmup:
    """Asks for blocks of steps until they stop getting faster, or for a fixed number."""

    def __init__(self, steps: int | None, first_step_s: float) -> None:
        self._steps = steps
        self._medians = [first_step_s]
        self._spent_s = 0.0
        self.samples_s: list[float] = []

    @property
    def step_s(self) -> float:
        """The best guess at a step's time so far."""
        return self._medians[-1]

    @property
    def is_settled(self) -> bool:
        if self._steps is not None:
            return True
        if self._spent_s < _MIN_WARMUP_S and len(self.samples_s) < _MAX_SAMPLES:
            return False
        *earlier, last = self._medians
        # The cold step counts only while there is nothing else to go by.
        return last >= _STILL_IMPROVING * median(earlier[1:][-3:] or earlier)

    def next_block(self) -> int:
        """The steps to run next, or 0 when warm-up is over."""
        size = block_size(self.step_s, WARMUP_BLOCK_S)
        if self._steps is not None:
            return min(size, self._steps - len(self.samples_s))
        is_spent = self._spent_s >= _MAX_WARMUP_S and len(self._medians) > _MAX_WARMUP_BLOCKS
        return 0 if self.is_settled or is_spent else size

    def add(self, block: Sequence[float], reset_s: float = 0.0) -> None:
        self._spent_s += sum(block) + reset_s
        self.samples_s += block
        self._medians.append(median(block))


def warmup_needed(warmup_s: Sequence[float], timed_s: Sequence[float]) -> int | None:
    """For a slow step, how many warm-up steps the first process really needed.

    Finding that out costs whole steps, which later processes can save.
    """
    steady = median(timed_s)
    if steady < SLOW_STEP_S:
        return None
    # One that is no slower than some timed step shows only the machine's noise.
    usual_s = max(steady / _STILL_IMPROVING, min(max(timed_s), _NOISE * steady))
    slow = [n for n, step in enumerate(warmup_s, 1) if step > usual_s]
    return max(slow, default=0)


def steps_per_sample(step_s: float, measure: Measure) -> int:
    """Steps too short for the clock are timed in batches, unless their number was given."""
    if measure.iterations != "auto" or step_s >= _SHORT_STEP_S:
        return 1
    return math.ceil(_BATCHED_SAMPLE_S / step_s)


@dataclass(frozen=True)
class Allowance:
    """The time for one process's timed steps."""

    budget_s: float
    shortest_s: float = 0.0  # also when its median is known sooner
    least_samples: int = 0  # also past the budget


def tail_samples(measure: Measure, sample_s: float) -> int:
    """Each process's share of those that p99 needs, or 0 if they would take too long."""
    is_affordable = P99_SAMPLES * sample_s <= TAIL_TIMES * measure.max_time
    return math.ceil(P99_SAMPLES / measure.least_processes) if is_affordable else 0


def steps_over_data(step_s: float, budget_s: float, most_s: float) -> int:
    """Up to `most_s` goes on enough batches to stand for all."""
    enough = min(_ENOUGH_BATCHES, int(most_s / step_s))
    return max(_FEWEST_BATCHES, enough, int(budget_s / step_s))


class Timing:
    """Asks one process for blocks until its median is known, or its allowance is spent.

    Steps that follow a pattern are timed in whole periods, or its phase would bias the mean. Other
    uneven steps are timed to a number, since a limit of time would fall most often on a slow one.
    """

    def __init__(
        self,
        measure: Measure,
        allowance: Allowance,
        sample_s: float,
        batch: int = 1,
        rhythm: Rhythm = EVEN,
    ) -> None:
        self.sample_s = sample_s
        self.spent_s = 0.0
        self._measure = measure
        self._budget_s = max(allowance.budget_s, allowance.least_samples * rhythm.mean_s * batch)
        self._shortest_s = min(allowance.budget_s, max(allowance.shortest_s, _MIN_TIMED_S))
        self._batch = batch
        self._rhythm = rhythm
        self._samples_s: list[float] = []
        self._checked = (0, False)
        self._least = _MIN_SAMPLES if _MIN_SAMPLES * sample_s <= self._budget_s else 1
        self._least = max(self._least, allowance.least_samples)
        self._number = rhythm.steps if measure.iterations == "auto" else measure.iterations
        if rhythm.gap:
            gaps = round(self._budget_s / (rhythm.gap * rhythm.mean_s * batch))
            self._number = rhythm.gap * max(gaps, math.ceil(self._least / rhythm.gap))
        self._overdue_s = _OVERDUE * (self._number or 0) * rhythm.mean_s * batch

    @property
    def share_done(self) -> float:
        if self._number:
            return len(self._samples_s) / self._number
        return min(1.0, self.spent_s / self._budget_s)

    @property
    def has_converged(self) -> bool:
        samples = self._samples_s
        if len(samples) >= _MAX_SAMPLES:
            return True
        if len(samples) < _MIN_SAMPLES or self.spent_s < self._shortest_s:
            return False
        if self._rhythm.is_uneven:
            return self._rhythm.period is not None
        # Sorting them after each short turn would cost more than the turn.
        if len(samples) > 1.05 * self._checked[0]:
            # Half the tolerance, which leaves room for the spread between processes.
            tolerance = self._measure.tolerance
            is_known = median_uncertainty(samples) <= tolerance / 2
            self._checked = len(samples), is_known and abs(drift(samples)) <= tolerance
        return self._checked[1]

    def next_block(self, block_s: float = BLOCK_S, *, keeps_pace: bool = False) -> int:
        """The samples to take next, or 0. With `keeps_pace`, it goes on after converging."""
        size, taken = block_size(self.sample_s, block_s), len(self._samples_s)
        if self._number:
            is_overdue = self._rhythm.gap and self.spent_s > self._overdue_s
            return 0 if is_overdue else min(size, self._number - taken)
        affordable = round((self._budget_s - self.spent_s) / self.sample_s)
        if taken < self._least:
            return max(1, min(size, affordable))
        if affordable > 0 and taken < _MAX_SAMPLES and (keeps_pace or not self.has_converged):
            return min(size, affordable)
        return min(size, -taken % (self._rhythm.period or 1))

    def add(self, block: Sequence[float], untimed_s: float = 0.0) -> None:
        self._samples_s += block
        self.spent_s += sum(block) * self._batch + untimed_s
        recent = (
            self._samples_s if self._rhythm.is_uneven else self._samples_s[-max(5, len(block)) :]
        )
        self.sample_s = (self._rhythm.mean_s or fmean(recent)) * self._batch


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
