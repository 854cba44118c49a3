"""Finds the parts of a model that have weights, and that a step never reaches."""

from __future__ import annotations

from collections.abc import Iterator

from benchtui.spec.axes import Config
from benchtui.spec.warnings import Warn
from benchtui.worker.job import Job
from benchtui.worker.profiling.recording import Recording
from benchtui.worker.profiling.tree import Row

_LEAST_SHARE = 0.001
_MOST_NAMED = 4


def warn_of_unused_parts(job: Job, recording: Recording) -> None:
    root = recording.tree.root
    read = {key for op in recording.ops for key in op.parameters}
    used = {op.row for op in recording.ops if op.row is not None}
    used.update(row for row in root.descent() if read.intersection(row.weight_keys))
    used = {above for row in used for above in row.lineage()}
    sizes = {row.name: _parameters(row) for row in _unused(root, used)}
    share = sum(sizes.values()) / max(1, _parameters(root))
    if share < _LEAST_SHARE:
        return
    names = sorted(filter(sizes.__getitem__, sizes), key=sizes.__getitem__, reverse=True)
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    is_chosen = job.order.config.has(Config.inputs) or job.config.has(Config.data)
    advice = "" if is_chosen else " To feed them, write a builder."
    job.warn(
        Warn.PARTS_UNUSED, share=share, parts=", ".join(names[:_MOST_NAMED]) + more, advice=advice
    )


def _unused(row: Row, used: set[Row]) -> Iterator[Row]:
    """The largest such parts."""
    # One that a router passed over this time is no part left out.
    if "expert" in row.name.rpartition(".")[2] and row in used:
        return
    for child in row.children.values():
        if child in used:
            yield from _unused(child, used)
        else:
            yield child


def _parameters(row: Row) -> int:
    return sum(below.parameters for below in row.descent())
