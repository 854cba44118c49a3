"""Every case of a preset, one after another."""

from collections.abc import Iterator

from benchtui.measuring.plans.actions import Action, Drop, Measure
from benchtui.measuring.plans.standing import Standing


def sweep(standing: Standing) -> Iterator[Action]:
    yield from drop_unsupported(standing)
    waiting = list(filter(standing.is_pending, standing.cases))
    for index, case_id in enumerate(waiting, 1):
        # An earlier case may have turned out to be the same.
        if standing.is_pending(case_id):
            yield Measure([case_id], later=len(waiting) - index)


def drop_unsupported(standing: Standing) -> Iterator[Drop]:
    if reasons := {i: why for i, why in standing.obstacles.items() if standing.is_pending(i)}:
        yield Drop(reasons)
