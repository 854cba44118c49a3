"""Who is measured again after the race, and who stands beside the winner."""

import math
from collections.abc import Mapping

from benchtui.measuring.scenarios.tuning.field import Field
from benchtui.measuring.scenarios.tuning.limits import unmet
from benchtui.measuring.scenarios.tuning.tracks import Final
from benchtui.results.session.case import CaseResult

_LIKE_MEMORY = 1.05
_FAR_SHORT = 1.3  # past what the best of many laps gains by chance


class Shortlist:
    """The finalists, in the order to try them."""

    def __init__(self, field: Field, goal: str, limits: Mapping[str, float]) -> None:
        self.order = _in_order(field, goal)
        self._hopes = [i for i in self.order if may_qualify(field, field.rough[i], limits)]
        # However late it is, the best that looks within the limits gets its final.
        self.assured = next(iter(self._hopes or self.order), None)

    @property
    def best_untried_hope(self) -> str | None:
        return next(iter(self._hopes), None)

    def take(self, case_id: str) -> None:
        if case_id in self._hopes:
            self._hopes.remove(case_id)
        if case_id == self.assured:
            self.assured = None


def _in_order(field: Field, goal: str) -> list[str]:
    """Of those that need the same memory, the quickest is first."""
    ranked = field.contenders
    if goal == "memory":
        alike = [i for i in ranked if field.race.behind(i, ranked[0]) <= _LIKE_MEMORY]
        alike.sort(key=lambda i: field.rough[i].samples_per_s or 0, reverse=True)
        ranked = [*alike, *ranked[len(alike) :]]
    return [*ranked, *field.reserves]


def is_quicker(one: CaseResult, other: CaseResult, goal: str) -> bool:
    """By their own times, which were not taken in turns."""

    def cost(case: CaseResult) -> float:
        if case.samples_per_s and goal == "throughput" and not case.serving:
            return 1 / case.samples_per_s
        return case.latency.mean_s if case.latency else math.inf

    return cost(one) < cost(other)


def may_beat(field: Field, case_id: str, best: Final, goal: str) -> bool:
    """Short laps can miss a leader's rare slow steps, and then those that it beat are better."""
    race, found = field.race, best[2]
    are_rated = {case_id, field.plain} <= race.ratings.keys()
    if goal == "memory" or found is None or case_id == field.plain or not are_rated:
        return False
    # One slow lap of the plain model's flatters every gain, so the times must agree.
    falls_short = race.behind(field.plain, case_id) * found.ratio > _FAR_SHORT
    return falls_short and is_quicker(field.rough[case_id], best[1], goal)


def better_of(field: Field, first: Final, second: Final) -> Final:
    """The other leaves the field."""
    best, other = sorted((first, second), key=lambda final: final[2].ratio if final[2] else 1)
    field.rough[other[1].id] = other[1]
    field.drop(other[1].id, "beaten", f"Measured again, it was behind #{best[1].id}.")
    return best


def may_qualify(field: Field, rough: CaseResult, limits: Mapping[str, float]) -> bool:
    """Whether none of its rough figures is past a limit."""
    strains = (field.strains.get(rough.id), unmet(rough, limits))
    return all(strain.share <= 1 for strain in strains if strain)
