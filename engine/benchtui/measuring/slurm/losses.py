"""Why a job ended before its cases did."""

import re
from typing import NamedTuple

from benchtui.spec.refusal import FailureStatus


class Loss(NamedTuple):
    status: FailureStatus
    cause: str  # as it reads after the job's name
    advice: str = ""


_BY_STATE = {
    "TIMEOUT": Loss("timeout", "reached its time limit", "Raise slurm.time or slurm.max_jobs."),
    "DEADLINE": Loss("timeout", "passed its deadline"),
    "OUT_OF_MEMORY": Loss(
        "out_of_memory", "ran out of memory", "Lower batch_size or measure.memory_limit."
    ),
    "PREEMPTED": Loss("crashed", "was pre-empted"),
    "NODE_FAIL": Loss("crashed", "lost its node"),
    "BOOT_FAIL": Loss("crashed", "got a node that did not boot"),
    "CANCELLED": Loss("crashed", "was cancelled from outside this run"),
}
# What slurmstepd prints, which outlasts squeue's memory of the job.
_IN_LOG = {
    "DUE TO TIME LIMIT": "TIMEOUT",
    "DUE TO PREEMPTION": "PREEMPTED",
    "DUE TO NODE FAILURE": "NODE_FAIL",
    "oom[-_]kill event": "OUT_OF_MEMORY",
    r"\*\*\* JOB .* CANCELLED AT": "CANCELLED",
}
_SHARED = "The nodes must see the session's folder and this Python, at the same paths as here."


def find_loss(state: str | None, log: str | None, *, has_started: bool) -> Loss:
    """`state` is squeue's, or None if Slurm no longer knows the job."""
    logged = (name for pattern, name in _IN_LOG.items() if re.search(pattern, log or ""))
    known = state if state in _BY_STATE and state != "CANCELLED" else next(logged, state)
    if known in _BY_STATE:
        return _BY_STATE[known]
    if log is None:
        return Loss("crashed", "ended and left no output", _SHARED)
    if last_words := log.strip().rpartition("\n")[2]:
        cause = f"ended with: {last_words[:300].rstrip('.')}"
        return Loss("crashed", cause, "" if has_started else _SHARED)
    if state == "COMPLETED":
        return Loss("crashed", "ended, but some of its results could not be read")
    return Loss("crashed", "was killed" if state else "is gone, and Slurm no longer knows why")
