"""Compares two cases in rounds. Each round is a fresh pair of processes that take turns."""

import contextlib
import math
from statistics import median

from msgspec.structs import replace

from benchtui.measuring import stopping
from benchtui.measuring.context import RunContext
from benchtui.measuring.control import CaseEnded
from benchtui.measuring.events import ComparisonUpdated
from benchtui.measuring.evidence import Evidence
from benchtui.measuring.explanation import explain
from benchtui.measuring.telemetry.reference import time_reference
from benchtui.measuring.trial import Trial
from benchtui.measuring.watch import watching_machine
from benchtui.results.session import Comparison
from benchtui.results.verdicts import judge_rounds, round_ratio

# A shared machine changes speed within a tenth of a second, so turns must be far shorter.
_BLOCK_S = 0.005
_LEAD_IN_S = 0.002
_CACHE_BLIND_S = 0.1
_ROUND_S = 1.0  # of timed steps, at least
_PER_SAMPLE = "That is the time for each sample, as every rank takes a batch of its own."
_APART = "Both did not fit at once, so whole processes took turns, which is less exact."


class PairedRun:
    """`compare` raises `CaseEnded` when a side fails. That side's evidence holds the ending."""

    def __init__(
        self, context: RunContext, baseline: Evidence, candidate: Evidence, alpha: float
    ) -> None:
        assert context.preset.compare is not None
        self._context = context
        self._settings = context.preset.compare
        self._sides = (baseline, candidate)
        self._alpha = alpha
        self._fits_together = True
        self._ratios: list[float] = []
        # A step of more ranks takes more samples, and must not be called slower for it.
        self._work_ratio = candidate.config["workers"] / baseline.config["workers"]

    def compare(self) -> Comparison:
        try:
            found = self._judge()
        except CaseEnded:
            self._explain_sides()
            raise
        self._explain_sides()
        return found

    def _explain_sides(self) -> None:
        for side in self._sides:
            if not side.ending and len(side.records) >= self._context.preset.measure.processes:
                explain(self._context, side)

    def _judge(self) -> Comparison:
        context = self._context
        ids = (self._sides[0].case.id, self._sides[1].case.id)
        while True:
            started_s = context.pace.job_s
            self._ratios.append(self._round() / self._work_ratio)
            spent_s = context.pace.job_s
            has_enough = len(self._ratios) >= context.preset.measure.processes
            last = has_enough and 2 * spent_s - started_s > self._settings.max_time
            found = judge_rounds(
                ids, self._ratios, self._settings.threshold, self._alpha, last=last
            )
            found = replace(found, note=self._note())
            final = last or (has_enough and found.verdict != "unclear")
            if final:
                return found
            context.emit(ComparisonUpdated(found, final=False))

    def _note(self) -> str | None:
        notes = [_PER_SAMPLE] * (self._work_ratio != 1) + [_APART] * (not self._fits_together)
        return " ".join(notes) or None

    def _round(self) -> float:
        for side in self._sides:
            side.reference_s.append(time_reference())
        # Whatever favours the first or the second process cancels over the rounds.
        order = (0, 1) if len(self._ratios) % 2 == 0 else (1, 0)
        if self._fits_together:
            try:
                return self._round_together(order)
            except CaseEnded as ending:
                if not self._may_be_crowding(ending):
                    raise
                self._fits_together = False
                for side in self._sides:
                    side.ending = None
        return self._round_apart(order)

    def _may_be_crowding(self, ending: CaseEnded) -> bool:
        """A TPU, or a GPU in exclusive mode, refuses a second process with an error of its own."""
        on_accelerator = all(side.config["device"] != "cpu" for side in self._sides)
        is_first_error = not self._ratios and ending.status in ("failed", "crashed")
        return ending.status == "out_of_memory" or (on_accelerator and is_first_error)

    def _round_together(self, order: tuple[int, int]) -> float:
        context, started_s = self._context, self._context.pace.job_s
        with contextlib.ExitStack() as stack:
            trials = [stack.enter_context(Trial(context, side)) for side in self._sides]
            for side in order:
                trials[side].build()
                trials[side].warm_up()
                trials[side].worker.freeze()
                self._report(trials[side])
            # A costly set-up is worth a longer round.
            setup_s = context.pace.job_s - started_s
            round_s = min(max(_ROUND_S, setup_s), self._settings.max_time / 8)
            with watching_machine(context, *self._sides):
                ratio = self._take_turns(trials, order, round_s)
            for trial in trials:
                trial.worker.thaw()
                trial.finish()
        return ratio

    def _take_turns(self, trials: list[Trial], order: tuple[int, int], round_s: float) -> float:
        iterations = self._context.preset.measure.iterations
        block_s = max(_BLOCK_S, *(trial.step_s for trial in trials))
        blocks: list[tuple[list[float], list[float]]] = []
        ends_at = self._context.pace.job_s + round_s

        def next_sizes() -> list[int]:
            sizes = [stopping.block_size(_sample_s(trial), block_s) for trial in trials]
            if iterations == "auto":
                return sizes
            return [min(*sizes, iterations - len(trials[0].record.samples_s))] * 2

        def is_done() -> bool:
            if iterations != "auto":
                return len(trials[0].record.samples_s) >= iterations
            return bool(blocks) and self._context.pace.job_s >= ends_at

        while not is_done():
            # In the order ABBA, a steady drift falls on both sides alike.
            turn = order if len(blocks) % 2 == 0 else order[::-1]
            sizes = next_sizes()
            # The side that goes first also went last, so the caches still hold its data.
            is_warm = {turn[0]: bool(blocks), turn[1]: False}
            timed = {side: _take_turn(trials[side], sizes[side], is_warm[side]) for side in turn}
            blocks.append((timed[0], timed[1]))
            self._report(trials[1])
        return round_ratio(blocks)

    def _round_apart(self, order: tuple[int, int]) -> float:
        context, medians = self._context, {}
        for side in order:
            evidence = self._sides[side]
            with Trial(context, evidence) as trial:
                trial.build()
                trial.warm_up()
                batch = evidence.steps_per_sample or 1
                timing = stopping.Timing(context.preset.measure, _ROUND_S, trial.step_s, batch)
                with watching_machine(context, evidence):
                    while size := timing.next_block():
                        timing.add(trial.time_block(size))
                        self._report(trial)
                trial.finish()
                medians[side] = median(trial.record.samples_s)
        return medians[1] / medians[0]

    def _report(self, trial: Trial) -> None:
        pace = self._context.pace
        # Slow rounds overrun the budget, since there must be a few of them.
        by_rounds = (len(self._ratios) + 0.5) / self._context.preset.measure.processes
        share = min(pace.job_s / self._settings.max_time, by_rounds)
        self._context.emit(pace.progress(trial.evidence.case.id, share))


def _take_turn(trial: Trial, samples: int, is_warm: bool) -> list[float]:
    sample_s = _sample_s(trial)
    # A slow step does not notice refilling the caches.
    lead_in = 0 if is_warm or sample_s >= _CACHE_BLIND_S else math.ceil(_LEAD_IN_S / sample_s)
    trial.worker.thaw()
    timed = trial.time_block(samples, lead_in)
    trial.worker.freeze()
    trial.step_s = median(timed)
    return timed


def _sample_s(trial: Trial) -> float:
    return trial.step_s * (trial.evidence.steps_per_sample or 1)
