"""Finds out whether chance decides which operations a step runs, as it does with LayerDrop."""

from __future__ import annotations

import random
import sys
from collections.abc import Iterable

from benchtui.worker.profiling.operations import Op, OpKind


class Draws:
    """Follows single random numbers, and short lists of them. Dropout's masks decide nothing."""

    def __init__(self) -> None:
        self.decide = False
        self._drawn: set[Op] = set()
        self._host_state = _host_state()

    def concern(self, op: Op) -> bool:
        """A quick test of whether there is anything to follow."""
        return op.kind is OpKind.RANDOM or bool(self._drawn)

    def holds(self, writer: Op | None) -> bool:
        return writer in self._drawn

    def follow(self, op: Op, writers: Iterable[Op | None], dimensions: int) -> None:
        """Takes what wrote its operands, and the rank of its result."""
        if dimensions <= 1 and (op.kind is OpKind.RANDOM or any(map(self.holds, writers))):
            self._drawn.add(op)

    def close(self) -> None:
        self.decide |= _host_state() != self._host_state


def _host_state() -> object:
    """Of Python's and NumPy's own generators."""
    if (numpy := sys.modules.get("numpy.random")) is None:
        return random.getstate()
    _, keys, *position = numpy.get_state()
    return random.getstate(), keys.tobytes(), position
