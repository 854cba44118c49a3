"""Measures one case on its own, in one fresh process after another."""

import time

from benchtui.measuring import stopping
from benchtui.measuring.context import RunContext
from benchtui.measuring.control import CaseEnded
from benchtui.measuring.evidence import Evidence
from benchtui.measuring.explanation import explain
from benchtui.measuring.telemetry.reference import time_reference
from benchtui.measuring.trial import Trial
from benchtui.measuring.watch import ENERGY_WINDOW_S, watching_machine
from benchtui.results.session import CaseResult

_SETUP_SHARE = 0.25  # of a process's progress bar


def measure_alone(context: RunContext, evidence: Evidence) -> CaseResult:
    """Adds to the evidence until it has enough processes."""
    measure = context.preset.measure
    budget_s, all_converged = measure.max_time, True
    try:
        while (left := measure.processes - len(evidence.records)) > 0:
            # What an earlier process did not need goes to the later ones.
            share_s = max(budget_s / left, measure.max_time / measure.processes)
            timing = _one_process(context, evidence, share_s)
            budget_s -= timing.spent_s
            all_converged &= timing.has_converged
    except CaseEnded as ending:
        return evidence.failure(ending)
    return evidence.result(stopping.stop_reason(measure, evidence.samples_s, all_converged))


def _one_process(context: RunContext, evidence: Evidence, budget_s: float) -> stopping.Timing:
    measure = context.preset.measure

    def report(share: float) -> None:
        case_share = (len(evidence.records) + share) / measure.processes
        context.emit(context.pace.progress(evidence.case.id, case_share))

    evidence.reference_s.append(time_reference())
    with Trial(context, evidence) as trial:
        trial.build()
        report(_SETUP_SHARE / 2)
        trial.warm_up()
        report(_SETUP_SHARE)
        batch = evidence.steps_per_sample or 1
        energy_before, started_at = trial.watch.energy_j(), time.monotonic()
        shortest_s = 0.0 if energy_before is None else ENERGY_WINDOW_S
        timing = stopping.Timing(measure, budget_s, trial.step_s, batch, shortest_s)
        with watching_machine(context, evidence):
            while size := timing.next_block():
                timing.add(trial.time_block(size))
                report(_SETUP_SHARE + (1 - _SETUP_SHARE) * timing.share_done)
        energy_after, window_s = trial.watch.energy_j(), time.monotonic() - started_at
        if energy_before and energy_after and timing.spent_s >= ENERGY_WINDOW_S:
            # The card also drew power in the gaps between blocks.
            joules = (energy_after - energy_before) * timing.spent_s / window_s
            if joules > 0:
                evidence.joules_per_step.append(joules / (len(trial.record.samples_s) * batch))
        trial.finish()
        evidence.reference_s.append(time_reference())
        if len(evidence.records) == measure.processes:
            explain(context, evidence, trial)
    return timing
