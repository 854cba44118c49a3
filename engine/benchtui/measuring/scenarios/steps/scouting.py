"""Finds out, off the clock, whether a case's steps are uneven, and whether it may be frozen."""

import math
from statistics import fmean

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
_LONG_STEP_S = 0.02  # over which a machine's stalls average out, and so less is suspect:
_SUSPECT_FACTOR = 1.5
_ENOUGH_SLOW_STEPS = 12
_PAUSES = 3
_SHORTEST_PAUSE_S = 0.02
_LONGEST_PAUSE_S = 1.0
_PROBE_S = 0.005
_GAIN = 0.95


def gains_from_pauses(context: RunContext, trial: Trial, period: int | None = None) -> bool:
    """Freezing a worker does not stop a timer or a server that it waits for."""
    record, is_idle = trial.record, trial.is_idle
    sample_s = trial.recent_step_s * record.steps_per_sample
    size = stopping.block_size(sample_s, _PROBE_S)
    if is_idle:
        size = max(size, min(stopping.BURST_STEPS, stopping.block_size(sample_s, _LONGEST_PAUSE_S)))
    size += -size % (period or 1)
    pause_s = max(_SHORTEST_PAUSE_S, min(size * sample_s, _LONGEST_PAUSE_S))
    block_s = max(pause_s, size * sample_s)
    steady_s, paused_s = [], []
    for _ in range(_PAUSES):
        steady_s.append(fmean(trial.untimed_block(size, block_s)))
        trial.worker.freeze()
        context.machine.pause(pause_s)
        trial.worker.thaw()
        paused_s.append(fmean(trial.untimed_block(size, block_s)))
        # Bursts can put a whole wait on either side, so one slower block does not clear those.
        ratio = paused_s[-1] / steady_s[-1]
        if _GAIN < ratio < (1 / _GAIN if is_idle else math.inf):
            return False
        _use_up(trial, size, block_s)
    return sum(paused_s) < _GAIN * sum(steady_s)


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
    steps, is_idle = _run_freely(context, trial)
    period = find_period(steps) or rhythm.period
    slow_s = SLOW_FACTOR * quick_step_s(steps)
    slow_steps = sum(step > slow_s for step in steps)
    is_scattered = slow_steps >= _FEWEST_SLOW_STEPS and slow_share(steps) >= UNEVEN_SHARE
    if busy_cores(record.seen.conditions):
        is_scattered = False  # other work explains that, and has its own warning
    is_uneven = rhythm.is_uneven or bool(period) or is_scattered
    # Uneven waits are what a queue of batches looks like, and no probe is sure to catch its gain.
    gains = rhythm.gains_from_pauses or (is_uneven and is_idle)
    if not gains and record.turns_s:
        gains = gains_from_pauses(context, trial, period)
    return Rhythm(is_uneven, period, gains)


def _looks_uneven(trial: Trial) -> bool:
    side, steps = trial.side, trial.record.in_order_s
    if not side.scoutings and find_period(steps):
        return True
    since_warm = steps[len(trial.record.warmup_s) :] or steps
    # A slow model's few samples may not show what a quick step is.
    since_warm = since_warm + [quick_step_s(steps)] * (FEWEST_STEPS - len(since_warm))
    return slow_share(since_warm, _suspect_factor(trial)) >= _SUSPECT_SHARES[side.scoutings]


def _suspect_factor(trial: Trial) -> float:
    """A pattern among few, long steps has had no chance to repeat three times."""
    is_long = quick_step_s(trial.record.in_order_s) > _LONG_STEP_S
    return _SUSPECT_FACTOR if is_long and trial.side.may_hide_slow_steps else SLOW_FACTOR


def _run_freely(context: RunContext, trial: Trial) -> tuple[list[float], bool]:
    """The steps, and whether they mostly waited.

    It ends when a period shows, when slow steps have come often enough to have shown one, or when
    none has come for as long as the process had run.
    """
    record, machine = trial.record, context.machine
    so_far, batch = list(record.in_order_s), record.steps_per_sample
    # Among short steps there is always some jitter, which is far less than what was suspect.
    slow_s = max(_suspect_factor(trial) * quick_step_s(so_far), max(record.samples_s) / 2)
    longest_s = max(context.preset.measure.max_time, 4 * sum(so_far) * batch)
    size = stopping.block_size(fmean(record.samples_s) * batch, stopping.BLOCK_S)
    steps: list[float] = []
    since_slow, slow_steps, idle_s, started_s = 0, 0, 0.0, machine.now_s()
    while since_slow <= len(so_far) and machine.now_s() - started_s < longest_s:
        block = trial.untimed_block(size, stopping.BLOCK_S)
        steps += block
        idle_s += sum(block) if trial.is_idle else 0.0
        since_slow = 0 if max(block) > slow_s else since_slow + len(block)
        slow_steps += sum(step > slow_s for step in block)
        if find_period(steps) or (slow_steps >= _ENOUGH_SLOW_STEPS and len(steps) > len(so_far)):
            break
    return steps, idle_s > sum(steps) / 2


def _use_up(trial: Trial, size: int, block_s: float) -> None:
    """Runs on until what was prepared during a pause is gone."""
    spent_s = 0.0
    for _ in range(_PAUSES):
        if spent_s < block_s:
            spent_s += sum(trial.untimed_block(size, block_s)) * trial.record.steps_per_sample
