"""The times of operations, from counters that tell only a mean over all the runs so far."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from time import perf_counter
from typing import NamedTuple

_MICROSECOND = 1e-6
_LONGEST_SPELL_S = 0.2


class Spell(NamedTuple):
    """The means of some runs in a row."""

    step_s: float
    operations_s: dict[str, float]


def spells(
    run: Callable[[], object],
    means_us: Callable[[], dict[str, int]],
    clock: Callable[[], float] = perf_counter,
) -> Iterator[Spell]:
    """Without end. The first is a single run.

    A mean is rounded down, so the total behind it is unsure by 1 µs for every run so far. A spell
    as long as all those before it divides that doubt again.
    """
    before_us: dict[str, float] = {}
    done, length = 0, 1
    while True:
        start = clock()
        for _ in range(length):
            run()
        step_s = (clock() - start) / length
        done += length
        totals_us = {name: done * mean + (done - 1) / 2 for name, mean in means_us().items()}
        spent_us = {name: total - before_us.get(name, 0) for name, total in totals_us.items()}
        yield Spell(step_s, {n: max(0, us) / length * _MICROSECOND for n, us in spent_us.items()})
        before_us = totals_us
        # Never shorter than the last, or one stall would bring the doubt back.
        length = max(length, min(done, int(_LONGEST_SPELL_S / step_s)))
