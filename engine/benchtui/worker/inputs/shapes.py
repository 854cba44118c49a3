"""Rules about a text model's input that hold on every framework."""

from __future__ import annotations

from benchtui.spec.axes import Config
from benchtui.spec.refusal import Unsupported
from benchtui.worker.job import Job


def needed_positions(job: Job, length: int, *, has_encoder: bool) -> int:
    """The last new token is never read, and a decoder after an encoder counts from 0 again."""
    if job.config.mode != "generate":
        return length
    new = job.config.new_tokens
    return max(length, new) if has_encoder else length + new - 1


def check_positions(
    job: Job, needed: int, positions: int | None, *, reads_text: bool = True
) -> None:
    """Refuse a length that the model has no position for, before it becomes an index error."""
    if positions is not None and 0 < positions < needed:
        given = "the prompt with its new tokens" if job.config.mode == "generate" else "the input"
        what = given if reads_text else "the text"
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
