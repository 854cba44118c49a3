"""Every case of a preset, in groups that are measured together."""

import math
from collections import deque
from collections.abc import Iterator

from benchtui.measuring.plans.actions import Action, Drop, Measure
from benchtui.measuring.plans.standing import Standing

_LARGEST_GROUP = 8  # its results all come at its end


def sweep(standing: Standing) -> Iterator[Action]:
    yield from drop_unsupported(standing)
    measure = standing.preset.measure
    waiting = deque(filter(standing.is_pending, standing.cases))
    most = 1 if measure.order == "sequential" or measure.processes == 1 else _LARGEST_GROUP
    while waiting:
        size = math.ceil(len(waiting) / math.ceil(len(waiting) / most))
        group: list[str] = []
        while waiting and len(group) < size:
            # An earlier case may have turned out to be the same.
            if standing.is_pending(case_id := waiting.popleft()):
                group.append(case_id)
        if group:
            yield Measure(group, later=math.ceil(len(waiting) / most))
        waiting.extendleft(filter(standing.is_pending, reversed(group[1:])))


def drop_unsupported(standing: Standing) -> Iterator[Drop]:
    if reasons := {i: why for i, why in standing.obstacles.items() if standing.is_pending(i)}:
        yield Drop(reasons)
