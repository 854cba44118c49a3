"""Measures one case on its own, in one fresh process after another."""

from collections.abc import Callable

from benchtui.measuring.context import RunContext
from benchtui.measuring.control import CaseEnded
from benchtui.measuring.scenarios.steps import stopping
from benchtui.measuring.scenarios.steps.measurements import Measurements
from benchtui.measuring.scenarios.steps.profile import take_profile
from benchtui.measuring.scenarios.steps.result import failure_of, result_of
from benchtui.measuring.scenarios.steps.trial import Trial, watching_machine
from benchtui.results.session.case import CaseResult

_SETUP_SHARE = 0.25  # of a process's progress bar
# The energy counter ticks up to 100 ms apart, which a shorter window would not average out.
_ENERGY_WINDOW_S = 1.0


def measure_alone(context: RunContext, side: Measurements) -> CaseResult:
    """Adds to the measurements until they have enough processes."""
    measure = context.preset.measure
    budget_s, all_converged = measure.max_time, True
    try:
        while (left := measure.processes - len(side.records)) > 0:
            # What an earlier process did not need goes to the later ones.
            share_s = max(budget_s / left, measure.max_time / measure.processes)
            timing = _one_process(context, side, share_s)
            budget_s -= timing.spent_s
            all_converged &= timing.has_converged
    except CaseEnded as ending:
        return failure_of(side, ending)
    return result_of(side, stopping.stop_reason(measure, side.samples_s, all_converged))


def time_steps(
    context: RunContext, trial: Trial, budget_s: float, on_block: Callable[[float], None]
) -> stopping.Timing:
    """Until the process's median is known, or the budget is spent. `on_block` gets the share."""
    record, machine = trial.record, context.machine
    energy_before, started_s = trial.worker.energy_j(), machine.now_s()
    shortest_s = 0.0 if energy_before is None else _ENERGY_WINDOW_S
    timing = stopping.Timing(
        context.preset.measure, budget_s, trial.step_s, record.steps_per_sample, shortest_s
    )
    with watching_machine(context, trial):
        while size := timing.next_block():
            timing.add(trial.time_block(size))
            on_block(timing.share_done)
    energy_after, window_s = trial.worker.energy_j(), machine.now_s() - started_s
    if energy_before and energy_after and timing.spent_s >= _ENERGY_WINDOW_S:
        # The card also drew power in the gaps between blocks.
        joules = (energy_after - energy_before) * timing.spent_s / window_s
        if joules > 0:
            record.joules_per_step = joules / (len(record.samples_s) * record.steps_per_sample)
    return timing


def _one_process(context: RunContext, side: Measurements, budget_s: float) -> stopping.Timing:
    processes, done = context.preset.measure.processes, len(side.records)

    def report(share: float) -> None:
        context.emit(context.pace.progress(side.case.id, (done + share) / processes))

    with Trial(context, side) as trial:
        trial.time_reference()
        trial.build()
        report(_SETUP_SHARE / 2)
        trial.warm_up()
        report(_SETUP_SHARE)
        timing = time_steps(
            context,
            trial,
            budget_s,
            lambda share: report(_SETUP_SHARE + (1 - _SETUP_SHARE) * share),
        )
        trial.finish()
        trial.time_reference()
        if done + 1 == processes:
            take_profile(context, side, trial)
    return timing
