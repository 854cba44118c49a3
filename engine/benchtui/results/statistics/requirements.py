"""Holds a case to the limits of `[require]`, each by its interval."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from benchtui.results.session.case import CaseResult, Latency, Requirement
from benchtui.results.statistics.percentiles import percentile_interval
from benchtui.results.statistics.summary import median_interval

AT_LEAST = ("samples_per_s", "agreement")
OF_ANSWERS = ("output_error", "agreement")
_FEWEST_TO_MISS = 3
_SHARES = {"p90": 0.9, "p99": 0.99}
# With fewer than 36 and 368, even the slowest sample may lie below the percentile.
_SAMPLES = {"p90": 60, "p99": 400}


@dataclass(frozen=True)
class _Known:
    value: float | None = None
    low: float | None = None
    high: float | None = None
    note: str | None = None


def samples_needed(limits: Mapping[str, float]) -> int:
    return max((_SAMPLES.get(name, 0) for name in limits), default=0)


def with_requirements(case: CaseResult, limits: Mapping[str, float]) -> CaseResult:
    """An original has no answers to be held to."""
    if case.status != "ok":
        return case
    is_checked = case.output is not None or case.output_error is not None
    held = (name for name in limits if is_checked or name not in OF_ANSWERS)
    return replace(case, requirements=[_held(case, name, limits[name]) for name in held])


def _held(case: CaseResult, name: str, limit: float) -> Requirement:
    found = _judged(name, limit, _figure(case, name))
    if case.serving is None or name in ("memory", *OF_ANSWERS):
        return found
    if case.serving.saturated and name not in AT_LEAST:
        return replace(found, verdict="missed", note="the load is saturated")
    if case.serving.errors and name not in AT_LEAST and found.verdict != "missed":
        is_past = case.serving.errors > (1 - _SHARES.get(name, 0.5)) * case.serving.requests
        return replace(found, verdict="missed" if is_past else "unclear", note="requests failed")
    return found


def _judged(name: str, limit: float, known: _Known) -> Requirement:
    low, high = known.low or 0, math.inf if known.high is None else known.high
    is_met, is_missed = (
        (low >= limit, high < limit) if name in AT_LEAST else (high <= limit, low > limit)
    )
    if known.value is None:
        is_met = False
    return Requirement(
        name=name,
        limit=limit,
        value=known.value,
        ci_low=known.low,
        ci_high=known.high,
        verdict="met" if is_met else "missed" if is_missed else "unclear",
        note=None if is_met or is_missed else known.note or _doubt(known),
    )


def _doubt(known: _Known) -> str | None:
    if known.value is None:
        return "this case has no such figure"
    return "one process gives no interval" if known.low is None and known.high is None else None


def _figure(case: CaseResult, name: str) -> _Known:
    if name == "memory":
        peak = case.memory.peak_bytes if case.memory else None
        return (
            _Known(peak, min(case.memory.samples_bytes or [peak]), peak)
            if case.memory and peak
            else _Known()
        )
    if name in OF_ANSWERS:
        return _of_answers(case, name)
    if name == "samples_per_s" and (load := case.serving) and load.offered_per_s:
        return _Known(load.achieved_per_s, load.achieved_per_s, load.achieved_per_s)
    if (time := case.latency) is None:
        return _Known()
    match name:
        case "median":
            return _Known(time.median_s, time.ci_low_s, time.ci_high_s)
        case "mean":
            return _Known(time.mean_s, time.mean_ci_low_s, time.mean_ci_high_s)
        case "p90" | "p99":
            return _percentile(time, name)
        case "samples_per_s":
            rate = case.samples_per_s
            ends = time.mean_ci_high_s, time.mean_ci_low_s
            low, high = (rate and end and rate * time.mean_s / end for end in ends)
            return _Known(rate, low, high)
    samples_s = getattr(case.generation, f"{name}_samples_s", None)
    interval = median_interval(samples_s) if samples_s else None
    value = getattr(case.generation, f"{name}_s", None)
    return _Known(value, interval.low, interval.high) if interval else _Known(value)


def _of_answers(case: CaseResult, name: str) -> _Known:
    output = case.output
    value = case.output_error if name == "output_error" else getattr(output, name, None)
    if not (output and output.means_little):
        return _Known(value, value, value)
    note = "it was checked on random weights or inputs, or on too few"
    # Such a check can show a fault, and cannot rule one out.
    return (
        _Known(value, None, value, note) if name in AT_LEAST else _Known(value, value, None, note)
    )


def _percentile(time: Latency, name: str) -> _Known:
    count = sum(map(len, time.samples_s))
    if time.steps_per_sample > 1:
        return _Known(note="its steps are too short to be timed singly")
    if (value := getattr(time, f"{name}_s")) is None:
        # Hardly ever is the quickest of a few steps past a high percentile.
        low = time.min_s if count >= _FEWEST_TO_MISS else None
        return _Known(None, low, None, f"its {count:,} samples, or its batches, are too few")
    low, high = percentile_interval(time.samples_s, _SHARES[name])
    note = f"it needs {_SAMPLES[name]} samples, and has {count:,}" if low and not high else None
    return _Known(value, low and min(low, value), high and max(high, value), note)
