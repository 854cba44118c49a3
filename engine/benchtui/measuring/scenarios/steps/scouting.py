"""Finds out, off the clock, whether a case's steps are uneven, and whether it may be frozen."""

import math
from dataclasses import replace
from itertools import pairwise
from statistics import fmean, median

from benchtui.measuring.context import RunContext
from benchtui.measuring.scenarios.steps import stopping
from benchtui.measuring.scenarios.steps.stopping import EVEN, Rhythm
from benchtui.measuring.scenarios.steps.trial import Trial
from benchtui.results.statistics.doubts import busy_cores
from benchtui.results.statistics.unevenness import (
    FEWEST_STEPS,
    NOTABLE_SHARE,
    SLOW_FACTOR,
    UNEVEN_SHARE,
    find_period,
    quick_step_s,
    rare_steps,
    slow_share,
)

# The share of slow steps that is worth a first look, and later ones. A stall can pass for any.
_SUSPECT_SHARES = (NOTABLE_SHARE, UNEVEN_SHARE, UNEVEN_SHARE)
_FEWEST_SLOW_STEPS = 5
_LONGER_THAN_A_STALL_S = 0.1
_FEWEST_LONG_STEPS = 3
_ALIKE = 1.25
_TIMER_S = 0.5  # between slow steps
_SUSPECT_GAIN = 0.6
_LONG_STEP_S = 0.02  # over which a machine's stalls average out, and so less is suspect:
_SUSPECT_FACTOR = 1.5
_ENOUGH_SLOW_STEPS = 12
_PAUSES = 3
_SHORTEST_PAUSE_S = 0.02
_LONGEST_PAUSE_S = 1.0
_PROBE_S = 0.005
_GAIN = 0.95
_MORE_PAUSES = 7
_CLEAR_GAIN = 0.9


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

    def probe() -> tuple[float, float]:
        steady_s = fmean(trial.untimed_block(size, block_s))
        trial.worker.freeze()
        context.machine.pause(pause_s)
        trial.worker.thaw()
        return steady_s, fmean(trial.untimed_block(size, block_s))

    all_steady_s = all_paused_s = 0.0
    for _ in range(_PAUSES):
        steady_s, paused_s = probe()
        # Bursts can put a whole wait on either side, so one slower block does not clear those.
        if _GAIN < paused_s / steady_s < (1 / _GAIN if is_idle else math.inf):
            return False
        all_steady_s, all_paused_s = all_steady_s + steady_s, all_paused_s + paused_s
        _use_up(trial, size, block_s)
    if is_idle:
        return all_paused_s < _GAIN * all_steady_s
    # A noisy machine gives three small gains by chance, and a wrong yes costs the case its turns.
    ratios: list[float] = []
    while (is_sure := _shows_gain(ratios)) is None:
        steady_s, paused_s = probe()
        ratios.append(paused_s / steady_s)
        _use_up(trial, size, block_s)
    return is_sure


def _shows_gain(ratios: list[float]) -> bool | None:
    """All probes but two must gain clearly, or all a little. None while more could tell."""
    left = _MORE_PAUSES - len(ratios)
    votes = (
        (sum(ratio < _CLEAR_GAIN for ratio in ratios), _MORE_PAUSES - 2),
        (sum(ratio < _GAIN for ratio in ratios), _MORE_PAUSES),
    )
    if any(count >= needed for count, needed in votes):
        return True
    return None if any(count + left >= needed for count, needed in votes) else False


def scout(context: RunContext, trial: Trial) -> Rhythm:
    """The case's rhythm, after a closer look if this process's timed steps call for one."""
    side, record = trial.side, trial.record
    rhythm = side.rhythm
    if context.preset.measure.iterations != "auto" or side.scoutings == len(_SUSPECT_SHARES):
        return rhythm
    if rhythm.steps or not (_is_changed_by_turns(trial) or _looks_uneven(trial)):
        return rhythm
    side.scoutings += 1
    found = _read_rhythm(trial, *_run_freely(context, trial))
    if found.is_uneven or not rhythm.is_uneven:
        rhythm = replace(found, minds_pauses=found.minds_pauses or rhythm.minds_pauses)
    if not rhythm.minds_pauses and record.turns_s:
        return replace(rhythm, minds_pauses=gains_from_pauses(context, trial, rhythm.period))
    return rhythm


def _read_rhythm(trial: Trial, steps: list[float], is_idle: bool) -> Rhythm:
    record, period = trial.record, find_period(steps)
    rare = rare_steps(steps, period, SLOW_FACTOR)
    # Other work explains scattered slow steps, and has its own warning.
    if not busy_cores(record.seen.conditions) and _are_by_design(rare, sum(steps), period):
        gap = max(1, round((max(rare) - min(rare)) / (len(rare) - 1)))
        period, cycle, mean_s = None, gap, fmean(steps)
    elif period:
        gap, cycle, mean_s = None, period, fmean(steps[: len(steps) // period * period])
    else:
        return EVEN
    # Uneven waits are what a queue of batches looks like, and rare work may follow a timer.
    # No probe is sure to catch what a pause does to those.
    is_rare = cycle * mean_s * record.steps_per_sample >= _TIMER_S
    return Rhythm(True, period, gap, is_idle or is_rare, mean_s, max(steps))


def _are_by_design(rare: dict[int, float], total_s: float, period: int | None) -> bool:
    share = sum(rare.values()) / total_s
    long_s = [added_s for added_s in rare.values() if added_s >= _LONGER_THAN_A_STALL_S]
    if len(long_s) >= _FEWEST_LONG_STEPS:
        # A model's own come at like gaps and take alike, and a machine's stalls do neither.
        gaps = [later - earlier for earlier, later in pairwise(rare)]
        return share >= UNEVEN_SHARE or all(max(of) < _ALIKE * min(of) for of in (long_s, gaps))
    return not period and len(rare) >= _FEWEST_SLOW_STEPS and share >= UNEVEN_SHARE


def _is_changed_by_turns(trial: Trial) -> bool:
    record = trial.record
    if trial.side.rhythm.is_uneven or not (record.turns_s and record.warmup_s):
        return False
    return not _SUSPECT_GAIN < fmean(record.samples_s) / quick_step_s(record.warmup_s) < SLOW_FACTOR


def _looks_uneven(trial: Trial) -> bool:
    """Or more so than is known: a short period may hide a long one."""
    side, steps, rhythm = trial.side, trial.record.in_order_s, trial.side.rhythm
    if rhythm.is_uneven:
        return max(steps) > max(SLOW_FACTOR * rhythm.slowest_s, _LONGER_THAN_A_STALL_S)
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

    It ends when a period explains them, when slow steps have come often enough to have shown one,
    or when none has come for as long as the process had run.
    """
    record, machine, factor = trial.record, context.machine, _suspect_factor(trial)
    known, before, batch = record.in_order_s, len(record.in_order_s), record.steps_per_sample
    longest_s = max(context.preset.measure.max_time, 4 * sum(known) * batch)
    size = stopping.block_size(median(record.samples_s) * batch, stopping.BLOCK_S)
    idle_s, started_s = 0.0, machine.now_s()
    # A timer has also run while the worker was frozen.
    is_long = max(record.samples_s + record.lead_ins_s) >= _LONGER_THAN_A_STALL_S + quick_step_s(
        known
    )
    patient_until_s = started_s + (trial.age_s if is_long and record.turns_s else 0)
    while machine.now_s() - started_s < longest_s:
        block = trial.untimed_block(size, stopping.BLOCK_S)
        idle_s += sum(block) if trial.is_idle else 0.0
        period = find_period(known[before:])
        rare = rare_steps(known, period, SLOW_FACTOR if period else factor)
        if period and max(rare.values(), default=0) < _LONGER_THAN_A_STALL_S:
            break
        fresh = [at for at in rare if at >= before]
        has_many = len(fresh) >= _ENOUGH_SLOW_STEPS and len(known) > 2 * before
        gaps = (later - earlier for earlier, later in pairwise([before, *fresh]))
        is_over = len(known) - max([before, *fresh]) > max([before, *(2 * gap for gap in gaps)])
        if has_many or (is_over and machine.now_s() > patient_until_s):
            break
    return known[before:], idle_s > sum(known[before:]) / 2


def _use_up(trial: Trial, size: int, block_s: float) -> None:
    """Runs on until what was prepared during a pause is gone."""
    spent_s = 0.0
    for _ in range(_PAUSES):
        if spent_s < block_s:
            spent_s += sum(trial.untimed_block(size, block_s)) * trial.record.steps_per_sample
