"""Finds the step that hands back an answer without computing it."""

from __future__ import annotations

import resource
from time import thread_time
from typing import Any

from benchtui.spec.refusal import Unsupported
from benchtui.spec.warnings import Warn
from benchtui.worker.checks.arrays import NUMPY, ArrayKind, parts_of
from benchtui.worker.checks.probe import Probe
from benchtui.worker.checks.watched_step import WatchedStep, values_in
from benchtui.worker.job import Job

_LOOKUP_S = 0.005  # of CPU time: more than calling a layer and finding an answer takes


def check_work(
    job: Job, probe: Probe, step: WatchedStep, output: object, *, may_repeat: bool
) -> None:
    if step.is_heavy:
        return
    made = {value.memory for value in step.outputs if value.size} - step.inputs
    has_weights = probe.has_weights()
    if not made or made & step.written:
        # What is done to NumPy's arrays is not seen.
        has_numpy = any(part.kind is NUMPY for part in parts_of(probe.inputs, probe.arrays))
        is_idle = not (step.computes or step.reads_inputs or has_numpy)
        if has_weights and is_idle and made <= step.written:
            job.warn(Warn.NO_WORK, sign="used neither its inputs nor its weights")
        return
    # No operation wrote the output, so it was stored or comes from another runtime.
    # A stand-in for a model may well return one fixed number.
    if not may_repeat or not (has_weights or any(value.size > 1 for value in step.outputs)):
        return
    arrays = ((part.value, part.kind) for part in parts_of(output, probe.arrays))
    marks = [_Mark(array, kind) for array, kind in arrays if kind and kind.memory(array) in made]
    is_same, is_instant = _repeat(probe, marks)
    if not is_same:
        return
    if is_instant and all(mark.is_sure for mark in marks) and (has_weights or not step.computes):
        raise stored_answer()
    job.warn(Warn.NO_WORK, sign="returned the same stored output each time")


def stored_answer() -> Unsupported:
    return Unsupported(
        "The model returns the same stored answer at each step, and computes nothing.",
        "Turn its cache off, and do the work in the model, not in the builder.",
    )


def _repeat(probe: Probe, marks: list[_Mark]) -> tuple[bool, bool]:
    """Whether one more step gives back the marked arrays untouched, and does so at once."""
    waits, start = _waits(), thread_time()
    try:
        output = probe.forward()
        is_instant = _waits() == waits and thread_time() - start < _LOOKUP_S
        memory = {value.memory for value in values_in(output, probe.arrays)}
        is_same = all(mark.memory in memory and mark.is_intact() for mark in marks)
        return bool(marks) and is_same, is_instant
    finally:
        for mark in marks:
            mark.remove()


class _Mark:
    """Other values in an output, which a CUDA graph or another runtime would overwrite unseen."""

    def __init__(self, array: Any, kind: ArrayKind) -> None:
        self.memory = kind.memory(array)
        self._array, self._kind = array, kind
        self._original = self._marked = None
        is_writable = bool(kind.writable_bytes(array))
        self.is_sure = not is_writable or kind.is_private(array)
        if is_writable:
            self._original = self._marked = kind.copy(array)
            if self.is_sure:
                self._marked = kind.copy(array)
                self._marked[...] = self._original == 0
                kind.assign(array, self._marked)

    def is_intact(self) -> bool:
        return self._marked is None or self._kind.equal(self._array, self._marked)

    def remove(self) -> None:
        if self._marked is not self._original and self.is_intact():
            self._kind.assign(self._array, self._original)


def _waits() -> int:
    """How often this thread has slept or waited."""
    return resource.getrusage(getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)).ru_nvcsw
