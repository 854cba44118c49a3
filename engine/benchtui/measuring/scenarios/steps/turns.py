"""How a process's timed steps are taken: without a break, or in turns with other processes."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from statistics import fmean, median, stdev
from typing import TypeVar

from benchtui.measuring.context import RunContext
from benchtui.measuring.scenarios.steps.stopping import BLOCK_S, Allowance, Timing
from benchtui.measuring.scenarios.steps.trial import Trial, watching_machine

# A shared machine changes speed within a tenth of a second, so turns must be far shorter.
_TURN_S = 0.005
_UNEVEN_TURN_S = 0.05  # no step of those may be dropped, so a cold one must weigh little
_FEWEST_TURNS = 4
_CATCH_UP_S = 0.1
_LEAD_IN_S = 0.002
_COSTLY_LEAD_IN_S = 0.01
_CACHE_BLIND_S = 0.1
_LEAD_INS_TO_JUDGE = 6
_RECHECK_EVERY = 8  # turns
# The energy counter ticks up to 100 ms apart, which a shorter window would not average out.
_ENERGY_WINDOW_S = 1.0

T = TypeVar("T")
OnBlock = Callable[[Trial, float], None]  # gets the share of the process's timing that is done


def there_or_back(order: Sequence[T], count: int) -> Sequence[T]:
    """In the order ABBA, a steady drift falls on all sides alike."""
    return order[::-1] if count % 2 else order


def time_unbroken(
    context: RunContext, trial: Trial, allowance: Allowance, on_block: OnBlock
) -> None:
    record, machine = trial.record, context.machine
    energy_before, started_s = trial.worker.energy_j(), machine.now_s()
    if energy_before is not None:
        allowance = replace(allowance, shortest_s=max(allowance.shortest_s, _ENERGY_WINDOW_S))
    block_s, lead_in = BLOCK_S, 0
    if (rhythm := trial.side.rhythm).minds_pauses:
        trial.step_s = rhythm.mean_s or trial.recent_step_s
        # What it prepared since its warm-up goes into steps that are not timed.
        lead_in = math.ceil(_CATCH_UP_S / trial.sample_s)
        block_s = max(allowance.budget_s, trial.sample_s * (rhythm.period or rhythm.gap or 1))
    timing = _timing(context, trial, allowance)
    with watching_machine(context, trial):
        while size := timing.next_block(block_s):
            timing.add(trial.time_block(size, block_s, lead_in)[1], trial.reset_s)
            on_block(trial, timing.share_done)
            lead_in = 0
    record.has_converged, trial.is_timed = timing.has_converged, True
    energy_after, window_s = trial.worker.energy_j(), machine.now_s() - started_s
    if energy_before and energy_after and timing.spent_s >= 0.9 * _ENERGY_WINDOW_S:
        # The card also drew power in the gaps between blocks.
        joules = (energy_after - energy_before) * (timing.spent_s - record.reset_s) / window_s
        if joules > 0:
            record.joules_per_step = joules / (len(record.samples_s) * record.steps_per_sample)


def take_turns(
    context: RunContext,
    allowances: dict[Trial, Allowance],
    on_block: OnBlock,
    guard: Callable[[Trial], AbstractContextManager[None]],
) -> None:
    """The workers are frozen, before and after. `guard` may swallow one's ending."""
    timings = {trial: _timing(context, trial, allowed) for trial, allowed in allowances.items()}
    shortest_s = _UNEVEN_TURN_S if any(t.side.rhythm.is_uneven for t in timings) else _TURN_S
    longest_s = min(allowed.budget_s for allowed in allowances.values()) / _FEWEST_TURNS
    turn_s = max(shortest_s, min(longest_s, max(trial.sample_s for trial in timings)))
    slack = turn_s / max(allowed.budget_s for allowed in allowances.values())
    cycle, previous = 0, None
    with watching_machine(context, *timings):
        while any(timing.next_block() for timing in timings.values()):
            sizes = {t: timing.next_block(turn_s, keeps_pace=True) for t, timing in timings.items()}
            if context.preset.measure.iterations != "auto":
                sizes = {t: min(size, *filter(None, sizes.values())) for t, size in sizes.items()}
            # One that is ahead sits out, so that all spread their steps over the same while.
            done = {trial: timings[trial].share_done for trial, size in sizes.items() if size}
            due = [trial for trial, share in done.items() if share <= min(done.values()) + slack]
            for trial in there_or_back(due, cycle):
                timing = timings.pop(trial)
                with guard(trial):
                    timed = _take_turn(trial, timing, sizes[trial], turn_s, trial is previous)
                    trial.record.turns_s[cycle] = timed
                    timings[trial], previous = timing, trial
            cycle += 1
            timings = {trial: timings[trial] for trial in allowances if trial in timings}
            for trial, timing in timings.items():
                on_block(trial, timing.share_done)
    for trial, timing in timings.items():
        trial.record.has_converged, trial.is_timed = timing.has_converged, True


def _timing(context: RunContext, trial: Trial, allowance: Allowance) -> Timing:
    batch, rhythm = trial.record.steps_per_sample, trial.side.rhythm
    return Timing(context.preset.measure, allowance, trial.sample_s, batch, rhythm)


def _take_turn(
    trial: Trial, timing: Timing, size: int, turn_s: float, is_warm: bool
) -> list[float]:
    lead_in = (
        math.ceil(_LEAD_IN_S / timing.sample_s) if not is_warm and _needs_lead_in(trial) else 0
    )
    trial.worker.thaw()
    untimed, timed = trial.time_block(size, turn_s, lead_in)
    trial.worker.freeze()
    if untimed:
        trial.side.cold_ratios.append(math.log(untimed[0] / median(timed)))
    timing.add(timed, sum(untimed) * trial.record.steps_per_sample + trial.reset_s)
    return timed


def _needs_lead_in(trial: Trial) -> bool:
    """A lead-in halves the samples of a step that fills a turn, so it has to show its worth."""
    side = trial.side
    if side.rhythm.is_uneven or trial.sample_s >= _CACHE_BLIND_S:
        return False
    is_cheap, cold = trial.sample_s < _COSTLY_LEAD_IN_S, side.cold_ratios
    if (
        is_cheap
        or len(cold) < _LEAD_INS_TO_JUDGE
        or len(trial.record.turns_s) % _RECHECK_EVERY == 0
    ):
        return True
    return fmean(cold) > max(0.005, 2 * stdev(cold) / math.sqrt(len(cold)))
