"""One fresh process for each of some cases. Those that fit in memory together take turns."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Protocol, Self

from benchtui.measuring.context import RunContext
from benchtui.measuring.control import CaseEnded, OwnFault
from benchtui.measuring.scenarios.steps import scouting
from benchtui.measuring.scenarios.steps.data_passes import Passes
from benchtui.measuring.scenarios.steps.measurements import Measurements, ProcessRecord
from benchtui.measuring.scenarios.steps.stopping import Allowance
from benchtui.measuring.scenarios.steps.trial import Trial
from benchtui.measuring.scenarios.steps.turns import take_turns, there_or_back, time_unbroken
from benchtui.results.statistics.requirements import samples_needed

_SETUP_SHARE = 0.25  # of a process's progress


class Rules(Protocol):
    """What a sweep and a comparison each decide for themselves."""

    def admits(self, side: Measurements) -> bool:
        """Asked as its process is about to start."""

    def has_room(self, last: Trial) -> bool:
        """Whether another process may start beside those that are alive."""

    def takes_turns(self, trial: Trial) -> bool: ...

    def allowance(self, trial: Trial) -> Allowance: ...

    def steps_over_data(self, step_s: float) -> int:
        """For one process, where its batches differ in length."""

    def progress(self, side: Measurements, round_share: float) -> None: ...

    def ended(self, side: Measurements, ending: CaseEnded) -> None:
        """Returns if the other sides are to go on."""


class Rounds:
    def __init__(self, context: RunContext, rules: Rules) -> None:
        self.played = 0
        self.alive: list[Trial] = []  # between rounds, frozen and finished
        self._context = context
        self._rules = rules
        self._records: list[tuple[int, Measurements, ProcessRecord]] = []
        self._passes = Passes(context.preset.measure, self._steps_over_data)
        self._left_over: list[Measurements] = []
        self._shares: dict[str, float] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        while self.alive:
            self.alive.pop().worker.close()

    def records(self, side: Measurements) -> dict[int, ProcessRecord]:
        """Those that count, by round."""
        return {n: one for n, owner, one in self._records if owner is side and one.is_finished}

    def play(self, sides: Sequence[Measurements]) -> None:
        self._shares = {side.case.id: 0.0 for side in sides}
        # Whatever favours the first or the last process cancels over the rounds.
        self._left_over = list(there_or_back(sides, self.played))
        while self._left_over:
            self.close()
            waiting, self._left_over = self._left_over, []
            self._start(waiting)
            self._time()
        self.played += 1

    def _start(self, sides: list[Measurements]) -> None:
        is_running = False  # the newest worker, which is not frozen unless another follows it
        for side in sides:
            if self.alive and not self._can_join(side):
                self._left_over.append(side)
            elif self._rules.admits(side):
                if is_running:
                    self._park(self.alive[-1])
                self.alive.append(trial := Trial(self._context, side))
                with self._guard(trial):
                    self._set_up(trial)
                is_running = trial in self.alive
        if is_running and len(self.alive) > 1:
            self._park(self.alive[-1])

    def _can_join(self, side: Measurements) -> bool:
        last = self.alive[-1]
        return not (side.needs_room or last.side.needs_room) and self._rules.has_room(last)

    def _set_up(self, trial: Trial) -> None:
        self._records.append((self.played, trial.side, trial.record))
        trial.time_reference()
        trial.build()
        self._report(trial, _SETUP_SHARE / 2)
        trial.warm_up()
        if self._context.preset.measure.iterations == "auto":
            self._try_pausing(trial)  # the gaps between blocks are pauses too
        self._report(trial, _SETUP_SHARE)

    def _park(self, trial: Trial) -> None:
        """Freezes a worker, which is timed first if it cannot take turns."""
        with self._guard(trial):
            if self._rules.takes_turns(trial):
                self._try_pausing(trial)
            if trial.side.rhythm.minds_pauses or not self._rules.takes_turns(trial):
                self._time_unbroken(trial)
            trial.worker.freeze()

    def _try_pausing(self, trial: Trial) -> None:
        side = trial.side
        if trial.waits and not side.has_been_paused:
            side.has_been_paused = True
            if scouting.gains_from_pauses(self._context, trial):
                side.rhythm = replace(side.rhythm, minds_pauses=True)

    def _time(self) -> None:
        untimed = [trial for trial in self.alive if not trial.is_timed]
        self._passes.agree(untimed)
        if len(untimed) > 1:
            allowances = {trial: self._allowance(trial) for trial in untimed}
            take_turns(self._context, allowances, self._report_timing, self._guard)
        for trial in [trial for trial in untimed if trial in self.alive]:
            with self._guard(trial):
                trial.worker.thaw()
                if trial.is_timed:
                    self._finish(trial)
                else:
                    self._time_unbroken(trial)
                trial.worker.freeze()

    def _allowance(self, trial: Trial) -> Allowance:
        allowance = self._rules.allowance(trial)
        has_enough = len(trial.side.records) >= self._context.preset.measure.least_processes
        if has_enough:
            return allowance
        required = self._required_samples(trial.sample_s, trial.side.percentile_helpings)
        return replace(allowance, least_samples=max(allowance.least_samples, required))

    def _steps_over_data(self, step_s: float) -> int:
        helpings = max((trial.side.percentile_helpings for trial in self.alive), default=0)
        return max(self._rules.steps_over_data(step_s), self._required_samples(step_s, helpings))

    def _required_samples(self, sample_s: float, helpings: int) -> int:
        """Each process's share of those that a required percentile needs, within the timeout."""
        preset = self._context.preset
        needed = samples_needed(preset.require.limits) * helpings
        is_affordable = needed * sample_s <= preset.measure.timeout
        return math.ceil(needed / preset.measure.least_processes) if is_affordable else 0

    def _time_unbroken(self, trial: Trial) -> None:
        self._passes.agree([trial])
        time_unbroken(self._context, trial, self._allowance(trial), self._report_timing)
        self._finish(trial)

    def _finish(self, trial: Trial) -> None:
        side = trial.side
        rhythm = scouting.scout(self._context, trial) if side.may_be_scouted else side.rhythm
        trial.finish()
        trial.time_reference()
        if rhythm != trial.side.rhythm:
            trial.side.start_again(rhythm)

    @contextlib.contextmanager
    def _guard(self, trial: Trial) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self._context.control.stopping and not isinstance(error, CaseEnded):
                raise  # a listener's
            ending = error if isinstance(error, CaseEnded) else OwnFault(error)
            if ending is not error:
                trial.record.ending = ending
            is_crowded = len(self.alive) > 1
            self.alive.remove(trial)
            trial.worker.close()
            side = trial.side
            # A second process may be refused a device, a port or a lock, with any error.
            never_ran = not (side.records or trial.record.first_step_s)
            is_refused = never_ran and ending.status in ("failed", "crashed")
            if is_crowded and (is_refused or ending.status == "out_of_memory"):
                side.needs_room = True
                side.forget_ending()
                self._left_over.append(side)
            else:
                self._shares[side.case.id] = 1.0
                self._rules.ended(side, ending)

    def _report_timing(self, trial: Trial, share: float) -> None:
        self._report(trial, _SETUP_SHARE + (1 - _SETUP_SHARE) * share)

    def _report(self, trial: Trial, share: float) -> None:
        self._shares[trial.side.case.id] = share
        self._rules.progress(trial.side, sum(self._shares.values()) / len(self._shares))
