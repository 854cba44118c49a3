"""Rules about a text model's input that hold on every framework."""

from __future__ import annotations

from benchtui.spec.axes import Config
from benchtui.spec.refusal import Unsupported
from benchtui.worker.job import Job


def check_positions(job: Job, needed: int, positions: int | None, what: str) -> None:
    """Refuse a length that the model has no position for, before it becomes an index error."""
    if positions is not None and 0 < positions < needed:
        raise Unsupported(
            f"{job.config.model} has {positions} positions, and {what} needs {needed}.",
            "Shorten it, or give random weights more positions through options.",
        )


def sequences_per_sample(job: Job) -> int:
    task = job.task
    return task.labels if task and task.head == "choices" else 1


def segment_lengths(job: Job) -> tuple[int, int]:
    """The task's two segments, or two halves where there is no task."""
    if job.task:
        return job.task.segments
    length = job.config.sequence_length
    return length // 2, length - length // 2


def resolve_cache_length(job: Job, needed: int) -> int:
    """The length of a static cache that must hold `needed` tokens."""
    if job.config.is_auto(Config.max_cache_length):
        job.resolve(Config.max_cache_length, needed)
        return needed
    if (length := job.apply(Config.max_cache_length)) < needed:
        raise Unsupported(
            f"A cache of {length} cannot hold the prompt and the new tokens, {needed} in all.",
            "Raise max_cache_length, or leave it out.",
        )
    return length
