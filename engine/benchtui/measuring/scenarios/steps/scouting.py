"""Finds out, off the clock, whether a case's steps are uneven, and whether it may be frozen."""

from statistics import fmean, median

from benchtui.measuring.context import RunContext
from benchtui.measuring.scenarios.steps import stopping
from benchtui.measuring.scenarios.steps.stopping import Rhythm
from benchtui.measuring.scenarios.steps.trial import Trial
from benchtui.results.statistics.doubts import busy_cores
from benchtui.results.statistics.unevenness import (
    FEWEST_STEPS,
    SLOW_FACTOR,
    UNEVEN_SHARE,
    find_period,
    quick_step_s,
    slow_share,
)

# The share of slow steps that is worth a first look, and a second. A stall can pass for either.
_SUSPECT_SHARES = (0.03, UNEVEN_SHARE)
_FEWEST_SLOW_STEPS = 5
_SUSPECT_GAIN = 0.6
_CACHE_REFILL_S = 0.001
_PAUSES = 3
_SHORTEST_PAUSE_S = 0.02
_PROBE_S = 0.005
_GAIN = 0.95


def gains_from_pauses(context: RunContext, trial: Trial) -> bool:
    """Freezing a worker does not stop a timer or a server that it waits for."""
    size = stopping.block_size(trial.sample_s, _PROBE_S)
    pause_s = max(_SHORTEST_PAUSE_S, min(trial.sample_s, 1.0))
    for _ in range(_PAUSES):
        steady_s = fmean(trial.untimed_block(size, pause_s))
        trial.worker.freeze()
        context.machine.pause(pause_s)
        trial.worker.thaw()
        if fmean(trial.untimed_block(size, pause_s)) > _GAIN * steady_s:
            return False
        _use_up(trial, pause_s)
    return True


def scout(context: RunContext, trial: Trial) -> Rhythm:
    """The case's rhythm, after a closer look if this process's timed steps call for one."""
    side, record = trial.side, trial.record
    rhythm = side.rhythm
    if context.preset.measure.iterations != "auto" or side.scoutings == len(_SUSPECT_SHARES):
        return rhythm
    may_gain = bool(record.turns_s and record.warmup_s) and (
        fmean(record.samples_s) < _SUSPECT_GAIN * quick_step_s(record.warmup_s)
    )
    if not (may_gain or (not rhythm.is_uneven and _looks_uneven(trial))):
        return rhythm
    side.scoutings += 1
    steps = _run_freely(context, trial)
    period = find_period(steps)
    slow_s = SLOW_FACTOR * quick_step_s(steps)
    slow_steps = sum(step > slow_s for step in steps)
    is_scattered = slow_steps >= _FEWEST_SLOW_STEPS and slow_share(steps) >= UNEVEN_SHARE
    if busy_cores(record.seen.conditions):
        is_scattered = False  # other work explains that, and has its own warning
    return Rhythm(
        rhythm.is_uneven or bool(period) or is_scattered,
        period or rhythm.period,
        rhythm.gains_from_pauses or (bool(record.turns_s) and gains_from_pauses(context, trial)),
    )


def _looks_uneven(trial: Trial) -> bool:
    record = trial.record
    # A slow step may fall on a lead-in every time. One that only refilled a cache is no such step.
    slow_s = SLOW_FACTOR * median(record.samples_s) + _CACHE_REFILL_S
    steps = record.samples_s + [step for step in record.lead_ins_s if step > slow_s]
    # A slow model's few samples may not show what a quick step is.
    steps += [quick_step_s(record.warmup_s + steps)] * (FEWEST_STEPS - len(steps))
    if slow_share(steps) >= _SUSPECT_SHARES[trial.side.scoutings]:
        return True
    return not trial.side.scoutings and bool(find_period(record.warmup_s) or find_period(steps))


def _run_freely(context: RunContext, trial: Trial) -> list[float]:
    """Until a period shows, or no slow step has come for as long as the process had run."""
    record = trial.record
    so_far = [*record.warmup_s, *record.lead_ins_s, *record.samples_s]
    batch, slow_s = record.steps_per_sample, SLOW_FACTOR * quick_step_s(so_far)
    longest_s = max(context.preset.measure.max_time, 4 * sum(so_far) * batch)
    size = stopping.block_size(fmean(record.samples_s) * batch, stopping.BLOCK_S)
    steps: list[float] = []
    since_slow = 0
    while since_slow <= len(so_far) and sum(steps) * batch < longest_s:
        block = trial.untimed_block(size, stopping.BLOCK_S)
        steps += block
        since_slow = 0 if max(block) > slow_s else since_slow + len(block)
        if find_period(steps):
            break
    return steps


def _use_up(trial: Trial, pause_s: float) -> None:
    """Runs on until what was prepared during a pause is gone."""
    spent_s, size = 0.0, stopping.block_size(trial.sample_s, pause_s)
    for _ in range(_PAUSES):
        if spent_s < pause_s:
            spent_s += sum(trial.untimed_block(size, pause_s)) * trial.record.steps_per_sample
