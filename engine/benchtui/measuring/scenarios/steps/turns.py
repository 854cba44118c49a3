"""Compares cases in rounds. In each, a fresh process of every case takes short turns."""

import contextlib
import math
from collections.abc import Sequence
from statistics import median

from msgspec.structs import replace

from benchtui.measuring.context import RunContext
from benchtui.measuring.control import CaseEnded
from benchtui.measuring.events import ComparisonUpdated
from benchtui.measuring.scenarios.steps import stopping
from benchtui.measuring.scenarios.steps.alone import time_steps
from benchtui.measuring.scenarios.steps.measurements import Measurements
from benchtui.measuring.scenarios.steps.profile import take_profile
from benchtui.measuring.scenarios.steps.trial import Trial, watching_machine
from benchtui.preset.schema import Compare
from benchtui.results.session.model import Comparison
from benchtui.results.statistics.verdicts import judge_rounds, round_ratio

# A shared machine changes speed within a tenth of a second, so turns must be far shorter.
_BLOCK_S = 0.005
_LEAD_IN_S = 0.002
_CACHE_BLIND_S = 0.1
_ROUND_S = 1.0  # of timed steps, at least
_PER_SAMPLE = "That is the time for each sample, as every rank takes a batch of its own."
_APART = "Both did not fit at once, so whole processes took turns, which is less exact."


class Turns:
    """The first side is the baseline. If a side fails, its measurements hold the ending."""

    def __init__(self, context: RunContext, sides: Sequence[Measurements], alpha: float) -> None:
        self._context = context
        self._settings = context.preset.compare or Compare()
        self._sides = sides
        self._alpha = alpha
        self._fits_together = True
        self._rounds: list[list[float]] = []  # in each, every candidate's time over the baseline's

    def compare(self) -> list[Comparison]:
        """One for each candidate. Raises `CaseEnded`."""
        try:
            found = self._judge()
        except CaseEnded:
            self._profile_sides()
            raise
        self._profile_sides()
        return found

    def _profile_sides(self) -> None:
        for side in self._sides:
            if not side.ending and len(side.records) >= self._context.preset.measure.processes:
                take_profile(self._context, side)

    def _judge(self) -> list[Comparison]:
        context = self._context
        while True:
            started_s = context.pace.action_s
            self._rounds.append(self._round())
            has_enough = len(self._rounds) >= context.preset.measure.processes
            last = has_enough and 2 * context.pace.action_s - started_s > self._settings.max_time
            found = [
                self._comparison(candidate, [one[index] for one in self._rounds], last=last)
                for index, candidate in enumerate(self._sides[1:])
            ]
            if last or (has_enough and all(one.verdict != "unclear" for one in found)):
                return found
            for comparison in found:
                context.emit(ComparisonUpdated(comparison, final=False))

    def _comparison(
        self, candidate: Measurements, ratios: list[float], *, last: bool
    ) -> Comparison:
        baseline, notes = self._sides[0], []
        # A step of more ranks takes more samples, and must not be called slower for it.
        work = candidate.config.workers / baseline.config.workers
        if work != 1:
            notes.append(_PER_SAMPLE)
        if not self._fits_together:
            notes.append(_APART)
        ids, ratios = (baseline.case.id, candidate.case.id), [ratio / work for ratio in ratios]
        found = judge_rounds(ids, ratios, self._settings.threshold, self._alpha, last=last)
        return replace(found, note=" ".join(notes) or None)

    def _round(self) -> list[float]:
        # Whatever favours the first or the last process cancels over the rounds.
        order = _there_or_back(range(len(self._sides)), len(self._rounds))
        if self._fits_together:
            try:
                return self._round_together(order)
            except CaseEnded as ending:
                if not self._may_be_crowding(ending):
                    raise
                self._fits_together = False
                for side in self._sides:
                    side.forget_ending()
        return self._round_apart(order)

    def _may_be_crowding(self, ending: CaseEnded) -> bool:
        """A TPU, or a GPU in exclusive mode, refuses a second process with an error of its own."""
        on_accelerator = all(side.config.device != "cpu" for side in self._sides)
        is_first_error = not self._rounds and ending.status in ("failed", "crashed")
        return ending.status == "out_of_memory" or (on_accelerator and is_first_error)

    def _round_together(self, order: Sequence[int]) -> list[float]:
        context, started_s = self._context, self._context.pace.action_s
        with contextlib.ExitStack() as stack:
            trials = [stack.enter_context(Trial(context, side)) for side in self._sides]
            for trial in trials:
                trial.time_reference()
            for trial in (trials[index] for index in order):
                trial.build()
                trial.warm_up()
                trial.worker.freeze()
                self._report(trial)
            # A costly set-up is worth a longer round.
            setup_s = context.pace.action_s - started_s
            round_s = min(max(_ROUND_S, setup_s), self._settings.max_time / 8)
            with watching_machine(context, *trials):
                baseline, *candidates = self._take_turns(trials, order, round_s)
            for trial in trials:
                trial.worker.thaw()
                trial.finish()
        return [round_ratio(list(zip(baseline, blocks, strict=True))) for blocks in candidates]

    def _take_turns(
        self, trials: list[Trial], order: Sequence[int], round_s: float
    ) -> list[list[list[float]]]:
        """Each side's blocks."""
        pace, iterations = self._context.pace, self._context.preset.measure.iterations
        block_s = max(_BLOCK_S, *(trial.step_s for trial in trials))
        blocks: list[list[list[float]]] = [[] for _ in trials]
        ends_at = pace.action_s + round_s

        def next_sizes() -> list[int]:
            sizes = [stopping.block_size(trial.sample_s, block_s) for trial in trials]
            if iterations == "auto":
                return sizes
            return [min(*sizes, iterations - len(trials[0].record.samples_s))] * len(trials)

        def is_done() -> bool:
            if iterations != "auto":
                return len(trials[0].record.samples_s) >= iterations
            return bool(blocks[0]) and pace.action_s >= ends_at

        while not is_done():
            # In the order ABBA, a steady drift falls on all sides alike.
            taken, sizes = len(blocks[0]), next_sizes()
            for place, index in enumerate(_there_or_back(order, taken)):
                # The side that goes first also went last, so the caches still hold its data.
                is_warm = place == 0 and taken > 0
                blocks[index].append(_take_turn(trials[index], sizes[index], is_warm))
            self._report(trials[-1])
        return blocks

    def _round_apart(self, order: Sequence[int]) -> list[float]:
        medians = {index: self._whole_process(self._sides[index]) for index in order}
        return [medians[index] / medians[0] for index in range(1, len(order))]

    def _whole_process(self, side: Measurements) -> float:
        with Trial(self._context, side) as trial:
            trial.time_reference()
            trial.build()
            trial.warm_up()
            time_steps(self._context, trial, _ROUND_S, lambda _: self._report(trial))
            trial.finish()
        return median(trial.record.samples_s)

    def _report(self, trial: Trial) -> None:
        pace = self._context.pace
        # Slow rounds overrun the budget, since there must be a few of them.
        by_rounds = (len(self._rounds) + 0.5) / self._context.preset.measure.processes
        share = min(pace.action_s / self._settings.max_time, by_rounds)
        self._context.emit(pace.progress(trial.side.case.id, share))


def _there_or_back(order: Sequence[int], count: int) -> Sequence[int]:
    return order[::-1] if count % 2 else order


def _take_turn(trial: Trial, samples: int, is_warm: bool) -> list[float]:
    sample_s = trial.sample_s
    # A slow step does not notice refilling the caches.
    lead_in = 0 if is_warm or sample_s >= _CACHE_BLIND_S else math.ceil(_LEAD_IN_S / sample_s)
    trial.worker.thaw()
    timed = trial.time_block(samples, lead_in)
    trial.worker.freeze()
    trial.step_s = median(timed)
    return timed
