"""Turns a case's measurements into its result."""

import dataclasses
import math
from statistics import median, median_high

from msgspec.structs import replace

from benchtui.measuring.control import OwnFault
from benchtui.measuring.scenarios.steps import answers, intake
from benchtui.measuring.scenarios.steps.measurements import Measurements, ProfileRecord
from benchtui.measuring.scenarios.steps.one_program import pooled_hashes
from benchtui.measuring.scenarios.steps.rank_figures import summarise_ranks
from benchtui.measuring.scenarios.steps.stopping import TAIL_TIMES
from benchtui.preset.secrets import redact
from benchtui.results.session.case import CaseResult, Latency, StopReason
from benchtui.results.session.limits import Roofline
from benchtui.results.session.parallel import Parallel
from benchtui.results.statistics.doubts import doubts
from benchtui.results.statistics.roofline import Demand, roofline, touched_bytes
from benchtui.results.statistics.summary import P99_SAMPLES, summarise
from benchtui.results.statistics.time_figures import figure_of
from benchtui.results.statistics.unevenness import levels_of
from benchtui.spec.axes import Config
from benchtui.spec.phrases import seconds
from benchtui.spec.profile import Breakdown
from benchtui.spec.records import Memory, Setup
from benchtui.spec.refusal import Refusal
from benchtui.spec.warnings import Notice, Warn

_TIMELINE_POINTS = 100
_KEPT_WARMUP_SAMPLES = 1000
_LONGEST_REASON = 2000
_WAITING_SHARE = 0.2
_FEWEST_IN_A_ROW = 15
_MARGIN = 1.3  # for a machine that is slower the next time
_BATCHES_FOR_P90, _BATCHES_FOR_P99 = 10, 50
_ENOUGH_SLOW = 10  # steps that follow no period


def failure_of(side: Measurements, ending: Refusal) -> CaseResult:
    reason = redact(ending.reason)[:_LONGEST_REASON]
    log = side.log + (ending.traceback if isinstance(ending, OwnFault) else "") or None
    hint = ending.hint
    if ending.status == "out_of_memory" and side.has_gpu_neighbour:
        hint = f"Another process holds memory on this GPU, so try again when it is free. {hint}"
    if ending.status == "out_of_memory" and side.config.get(Config.framework) == "torch":
        hint = f"{hint} `benchtui fit` with the same flags says what would fit."
    return replace(_common(side), status=ending.status, reason=reason, hint=hint, log=log)


def result_of(side: Measurements, stop_reason: StopReason, advice: str = "") -> CaseResult:
    """`advice` is how the user could narrow its interval."""
    records, first, profile = side.records, side.findings, side.profile or ProfileRecord()
    is_uneven = side.is_uneven
    has_levels = is_uneven and not side.rhythm.steps  # data has its time by length
    period = side.rhythm.period if is_uneven else None
    latency = replace(
        summarise(side.samples_s, stop_reason),
        levels=levels_of([s for one in side.samples_s for s in one]) if has_levels else [],
        period_steps=period and period * records[0].steps_per_sample,
        steps_per_sample=records[0].steps_per_sample,
        device_median_s=intake.median_of(side, "device_s"),
        warmup_samples_s=[record.warmup_s[:_KEPT_WARMUP_SAMPLES] for record in records],
        reference_s=[time_s for record in records for time_s in record.reference_s],
        cache_reference_s=[time_s for record in records for time_s in record.cache_reference_s],
    )
    if _is_pass_short(side, _BATCHES_FOR_P99):
        latency = replace(
            latency,
            p99_s=None,
            p90_s=None if _is_pass_short(side, _BATCHES_FOR_P90) else latency.p90_s,
        )
    # The profile also finds the layers that a model calls and does not list.
    counted = profile.layers[0].parameters if profile.layers else 0
    parallel = summarise_ranks([r.findings for r in records], [r.ranks for r in records])
    facts = facts_of(side)
    return replace(
        facts,
        status="ok",
        parameters=max(first.parameters or 0, counted) or None,
        latency=latency,
        setup=_setup(side, latency),
        throughput=intake.throughput_of(side, latency),
        generation=intake.generation_of(side),
        data=intake.data_of(side),
        audio=intake.audio_of(side, latency),
        loading=first.loading,
        training=first.training,
        memory=_memory(side, profile),
        parallel=parallel,
        flops=profile.counts.flops if profile.counts else None,
        layers=profile.layers,
        breakdown=profile.breakdown and _with_input(side, profile.breakdown),
        lines=profile.lines,
        trace=profile.trace,
        roofline=_roofline(side, profile, latency, parallel),
        max_batch=profile.max_batch,
        warnings=[
            *facts.warnings,
            *_of_levels(latency),
            *_of_short_runs(side, latency),
            *_of_tail(side, latency),
            *intake.notices_of_data(side, latency, _time_key(latency)),
            *doubts(
                latency,
                side.conditions,
                advice,
                is_uneven=bool(latency.levels or side.rhythm.steps),
            ),
        ],
    )


def facts_of(side: Measurements) -> CaseResult:
    """All that does not depend on how it was timed. It is still pending."""
    return replace(
        _common(side),
        code_hashes=pooled_hashes(record.findings for record in side.records),
        parameters=side.findings.parameters,
        conversion=side.preparation and side.preparation.conversion,
        quantized=answers.quantized_of(side),
        ran_as=side.findings.ran_as,
        output=answers.output_of(side),
        output_error=side.verification.error_with(answers.output_of(side)),
        warnings=[
            *answers.notices_of_answers(side),
            *_notices(side, side.profile or ProfileRecord()),
        ],
    )


def demand_of(side: Measurements, profile: ProfileRecord) -> Demand | None:
    """None where no FLOPs were counted."""
    if not ((counts := profile.counts) and counts.flops and counts.flops.total):
        return None
    token_s = intake.median_of(side, "per_token_s")
    return Demand(
        counts.flops,
        intake.typical_step_s(side)
        or figure_of("mean" if side.is_uneven else "median", side.samples_s),
        touched_bytes(_sizes(side, profile), profile.layers),
        counts.decode_bytes / token_s if counts.decode_bytes and token_s else None,
    )


def _common(side: Measurements) -> CaseResult:
    return CaseResult(
        id=side.case.id,
        config=side.config.table,
        log=side.log or None,
        device_name=side.findings.device_name,
        versions=side.findings.versions,
        revision=side.revision,
    )


def _notices(side: Measurements, profile: ProfileRecord) -> list[Notice]:
    from_workers = {k: v for record in side.records for k, v in record.findings.warnings.items()}
    from_trials = dict.fromkeys(notice for record in side.records for notice in record.notices)
    found = [*from_workers.values(), *from_trials, *profile.notices, *side.verification.notices]
    return [Notice(notice.code, redact(notice.message)) for notice in found]


def _of_levels(latency: Latency) -> list[Notice]:
    if not latency.levels:
        return []
    quick, slow = latency.levels
    period = latency.period_steps
    if period and latency.steps_per_sample == 1 and round(slow.share * period):
        how_many = f"{round(slow.share * period)} in every {period}"
    else:
        how_many = f"{slow.share:.0%}" if slow.share >= 0.01 else "under 1%"
        if latency.steps_per_sample > 1:
            how_many += f" of the runs of {latency.steps_per_sample} steps"
    levels = f"{how_many} took {seconds(slow.time_s)}, and the rest {seconds(quick.time_s)}"
    advice = "" if period else " If the model has no such steps, look for other load."
    if not period and (met := round(slow.share * sum(map(len, latency.samples_s)))) < _ENOUGH_SLOW:
        advice = f" That rests on only {met} of the slow ones: raise max_time for more.{advice}"
    return [Warn.UNEVEN_STEPS.notice(levels=levels, mean=seconds(latency.mean_s), advice=advice)]


def _of_short_runs(side: Measurements, latency: Latency) -> list[Notice]:
    steps = max(len(record.in_order_s) * record.steps_per_sample for record in side.records)
    if latency.levels or not side.may_hide_slow_steps or steps >= _FEWEST_IN_A_ROW:
        return []
    return [Warn.FEW_STEPS_IN_A_ROW.notice(steps=steps + 1, key=_time_key(latency))]


def _is_pass_short(side: Measurements, needed: int) -> bool:
    """Then it lacks the longest batches, however often it is made."""
    batches = side.findings.batches
    return bool(
        batches and side.rhythm.steps and (side.pass_steps or 0) < min(batches.count, needed)
    )


def _of_tail(side: Measurements, latency: Latency) -> list[Notice]:
    is_asked_for = latency.stop_reason in ("iterations", "comparison")
    if latency.p99_s or not (side.rhythm.is_uneven and side.is_uneven) or is_asked_for:
        return []
    if sum(map(len, latency.samples_s)) >= P99_SAMPLES:
        return [Warn.TAIL_UNKNOWN.notice(advice="run this case without the slower ones")]
    needed_s = math.ceil(_MARGIN * P99_SAMPLES * latency.mean_s / TAIL_TIMES)
    return [Warn.TAIL_UNKNOWN.notice(advice=f"set measure.max_time = {needed_s}")]


def _time_key(latency: Latency) -> str:
    keys = {"comparison": "compare.max_time", "iterations": "measure.iterations"}
    return keys.get(latency.stop_reason, "measure.max_time")


def _with_input(side: Measurements, breakdown: Breakdown) -> Breakdown:
    """A loader keeps up more easily with a profiled step, so the wait is the timed steps'."""
    if not (wait_s := intake.mean_of(side, "wait_s")):
        return breakdown
    return dataclasses.replace(breakdown, input_s=wait_s, step_s=breakdown.step_s + wait_s)


def _setup(side: Measurements, latency: Latency) -> Setup:
    records = side.records
    setup = dataclasses.replace(
        side.first_timed.findings.setup,
        build_s=median(record.findings.setup.build_s or 0.0 for record in records),
        first_step_s=median(record.first_step_s for record in records),
        warmup_steps=median_high(len(record.warmup_s) for record in records),
    )
    if side.findings.is_compiled:
        first_s = side.first_timed.first_step_s
        # Later processes find the compiler's cache filled, so only the first shows its cost.
        setup.first_step_s = first_s
        if setup.compile_s is None and setup.first_step_s > latency.median_s:
            setup.compile_s = setup.first_step_s - latency.median_s
        if late_s := side.first_timed.findings.late_compile_s:
            setup.compile_s = (setup.compile_s or 0) + late_s
    return setup


def _roofline(
    side: Measurements, profile: ProfileRecord, latency: Latency, parallel: Parallel | None
) -> Roofline | None:
    if (demand := demand_of(side, profile)) is None:
        return None
    limits = roofline(demand, profile.peak_flops_per_s, profile.peak_bytes_per_s)
    if intake.is_input_bound(side, latency):
        return replace(limits, bound="input")
    # Waiting for other ranks would pass for overhead in small operations.
    waiting_s = (parallel.exchange_s or 0) + (parallel.skew_s or 0) if parallel else 0
    is_waiting = limits.bound == "overhead" and waiting_s > _WAITING_SHARE * latency.median_s
    return replace(limits, bound=None) if is_waiting else limits


def _memory(side: Measurements, profile: ProfileRecord) -> Memory:
    memory, timeline = _sizes(side, profile), side.records[0].seen.timeline
    memory.timeline = timeline[:: -(-len(timeline) // _TIMELINE_POINTS) or 1]
    peaks = (record.findings.memory.peak_bytes for record in side.records)
    memory.samples_bytes = [peak for peak in peaks if peak is not None]
    if side.config.device == "cpu":
        peak = memory.host_delta_bytes
    else:
        peak = memory.device_process_bytes or memory.device_reserved_bytes
    if memory.activations_bytes is not None and (peak or 0) > memory.tensor_bytes:
        memory.overhead_bytes = (peak or 0) - memory.tensor_bytes
    return memory


def _sizes(side: Measurements, profile: ProfileRecord) -> Memory:
    """The largest over the processes, with the parts that the profile found."""
    memory = Memory()
    for record in side.records:
        memory.raise_to(record.findings.memory)
        memory.raise_to(Memory(device_process_bytes=record.seen.device_process_bytes))
    if side.preparation and side.preparation.made:
        memory.raise_to(Memory(weights_bytes=side.preparation.made.weights_bytes))
    if profile.counts and side.config.parallelism == "fsdp":
        # The ranks have weighed their own shares, and the profile's one rank has the whole model.
        memory.raise_to(Memory(activations_bytes=profile.counts.memory.activations_bytes))
    elif profile.counts:
        memory.raise_to(profile.counts.memory)
    return memory
