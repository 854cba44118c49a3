"""Reasons to doubt a number, each with what to do about it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import median

from benchtui.results.session import Latency, Notice
from benchtui.results.statistics import drift, median_uncertainty

_FEW_SAMPLES = 10
_OUTLIER_SHARE = 0.1
_DRIFT = 0.1
_WIDE_INTERVAL = 0.1
_BUSY_CORES = 0.25
_SHORTEST_WINDOW_S = 0.4
_SWAPPED_BYTES = 16 * 2**20


@dataclass
class Conditions:
    """What else was going on during a case's timed steps."""

    threads: int
    cores: int
    unsettled_warmups: int = 0
    timed_s: float = 0.0
    other_cpu_s: float = 0.0  # used by other processes, or taken by the hypervisor
    swapped_bytes: int = 0
    gpu_shared: bool = False
    throttling: set[str] = field(default_factory=set)


def doubts(latency: Latency, conditions: Conditions) -> list[Notice]:
    return [*_of_machine(conditions), *_of_samples(latency)]


def busy_cores(seen: Conditions) -> float:
    """The cores that other work took, or 0 if they were too few to matter."""
    # The kernel counts CPU time in ticks, so a short window says nothing.
    busy = seen.other_cpu_s / seen.timed_s if seen.timed_s >= _SHORTEST_WINDOW_S else 0.0
    spare = max(0, seen.cores - seen.threads) + max(_BUSY_CORES, 0.05 * seen.cores)
    return busy if busy > spare else 0.0


def _of_machine(seen: Conditions) -> Iterator[Notice]:
    if seen.unsettled_warmups:
        yield Notice(
            "warmup_unsettled",
            "Steps were still getting faster when warm-up ended. Set measure.warmup to a number.",
        )
    if busy := busy_cores(seen):
        yield Notice(
            "cpu_load",
            f"Other work kept {busy:.1f} cores busy during timing. "
            "Stop it, or lower threads, and run again.",
        )
    if seen.gpu_shared:
        yield Notice("gpu_load", "Another process used this GPU. Run again when it is free.")
    if seen.throttling:
        yield Notice(
            "throttling",
            f"The GPU lowered its clocks ({', '.join(sorted(seen.throttling))}). "
            "Check its cooling and power limit, or lock its clocks.",
        )
    if seen.swapped_bytes > _SWAPPED_BYTES:
        yield Notice(
            "swapping",
            f"The machine swapped {seen.swapped_bytes >> 20} MiB during timing. "
            "Free some memory, or lower batch_size.",
        )
    if seen.threads > seen.cores:
        yield Notice(
            "too_many_threads",
            f"{seen.threads} threads shared {seen.cores} physical cores. "
            f"Unless that is the question, set threads = {seen.cores}.",
        )


def _of_samples(latency: Latency) -> Iterator[Notice]:
    count = sum(map(len, latency.samples_s))
    if count < _FEW_SAMPLES:
        more = {"iterations": "iterations", "comparison": "processes"}
        key = more.get(latency.stop_reason, "max_time")
        yield Notice("few_samples", f"Too few steps were timed: {count}. Raise measure.{key}.")
    if latency.ci_low_s is None or latency.ci_high_s is None:
        yield Notice("one_process", "One process gives no interval. Raise measure.processes.")
    elif (latency.ci_high_s - latency.ci_low_s) / 2 > _WIDE_INTERVAL * latency.median_s:
        yield Notice(
            "wide_interval",
            "The processes disagree, so this time's interval is over 10% each way. "
            "Raise measure.processes to narrow it.",
        )
    if latency.outliers > max(1, _OUTLIER_SHARE * count):
        yield Notice(
            "outliers",
            f"{latency.outliers} of {count} steps were far from the rest. The median resists "
            "them, and the mean does not. Look for other load, or periodic work in the model.",
        )
    changes = [_clear_drift(process) for process in latency.samples_s]
    if abs(change := median(changes)) > _DRIFT:
        advice = "Look for a leak, or heat" if change > 0 else "Raise measure.warmup"
        yield Notice(
            "drift",
            f"Later steps took {abs(change):.0%} {'more' if change > 0 else 'less'} time than "
            f"earlier ones. {advice}.",
        )


def _clear_drift(samples: list[float]) -> float:
    """A process's drift, or 0 where its samples are too few or too scattered to show one."""
    if len(samples) < _FEW_SAMPLES:
        return 0.0
    half, change = len(samples) // 2, drift(samples)
    noise = median_uncertainty(samples[:half]) + median_uncertainty(samples[half:])
    return change if abs(change) > noise else 0.0
