"""The candidates of a race: who waits, who runs, and who is out and why."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from benchtui.measuring.control import CaseEnded
from benchtui.measuring.plans.entries import Entries
from benchtui.measuring.plans.race import Race
from benchtui.measuring.plans.standing import Standing
from benchtui.measuring.scenarios.steps.measurements import Measurements
from benchtui.measuring.scenarios.steps.result import failure_of
from benchtui.measuring.scenarios.tuning.limits import Strain
from benchtui.results.session.case import CaseResult
from benchtui.results.session.model import Comparison
from benchtui.spec.warnings import Warn

_OF_THE_ANSWERS = {one.code for one in (Warn.ANSWERS_CHANGED, Warn.OUTPUT_DIFFERS)}


@dataclass(frozen=True)
class Desk:
    """What a search needs of its scheduler."""

    side: Callable[[str], Measurements]  # a new one
    start: Callable[[Measurements], None]
    finish: Callable[[list[CaseResult], Sequence[Comparison]], None]


class Field:
    def __init__(self, standing: Standing, case_ids: Sequence[str], desk: Desk) -> None:
        self.plain = next(iter(standing.cases))
        self.race = Race()
        self.entries = Entries(standing.cases, self.race)
        self.sides = {case_id: desk.side(case_id) for case_id in case_ids}
        self.alive = list(case_ids)
        self.beaten: list[str] = []  # only by another, which may yet miss a requirement
        self.rough: dict[str, CaseResult] = {}  # from the laps
        self.strains: dict[str, Strain] = {}
        self.out = Counter(standing.tuning.out if standing.tuning else {})
        self._desk = desk

    @property
    def waiting(self) -> list[str]:
        return [case_id for case_id in self.alive if case_id not in self.race.ratings]

    @property
    def contenders(self) -> list[str]:
        return self.race.ranked(self.alive)

    @property
    def leader(self) -> str | None:
        """The best that is sure to meet the requirements. Only it puts others out."""
        return next((i for i in self.contenders if self.strains[i].is_safe), None)

    @property
    def reserves(self) -> list[str]:
        """Those that were beaten, the best first."""
        return self.race.ranked(dict.fromkeys(self.beaten))

    def recall(self, case_id: str) -> None:
        if case_id not in self.sides:
            self.sides[case_id] = self._desk.side(case_id)
        if case_id not in self.alive:
            self.alive.append(case_id)
            self.out["beaten"] -= case_id != self.plain

    def put_back(self, case_id: str) -> None:
        """One that was recalled and did not get to run keeps its result."""
        self.alive.remove(case_id)
        self.out["beaten"] += 1

    def drop_beaten(self, case_id: str, leader: str) -> None:
        self.beaten.append(case_id)
        behind = self.race.behind(case_id, leader)
        self.drop(case_id, "beaten", f"It was {behind:.2f}x behind #{leader}.")

    def drop_missed(self, final: CaseResult, strain: Strain) -> None:
        self.rough[final.id], self.strains[final.id] = final, strain
        how = "misses" if strain.is_missed else "cannot be shown to meet"
        self.drop(
            final.id, "missed a limit", f"Measured again, it {how} the limit on {strain.name}."
        )

    def drop(self, case_id: str, cause: str, reason: str) -> None:
        """The plain model leaves the race and keeps its place, for the final."""
        if case_id in self.alive:
            self.alive.remove(case_id)
        if case_id == self.plain:
            return
        self.out[cause] += 1
        known = self.rough.get(case_id) or failure_of(
            self.sides[case_id], CaseEnded("pruned", reason, "")
        )
        self._desk.finish([replace(as_rough(known), status="pruned", reason=reason, hint=None)], ())

    def drop_recipe(self, case_id: str, cause: str, reason: str) -> None:
        for sibling in self.entries.siblings(case_id):
            if sibling in self.alive and sibling != case_id:
                self.drop(sibling, cause, f"#{case_id}, which differs only in its sizes, {reason}")

    def fail(self, side: Measurements, ending: CaseEnded) -> None:
        case_id = side.case.id
        if case_id in self.alive:
            self.alive.remove(case_id)
        self.out["did not run"] += 1
        self.strains.pop(case_id, None)
        self._desk.finish([failure_of(side, ending)], ())
        # Once one size has run, the recipe is not at fault.
        is_untried = not self.race.ranked(self.entries.siblings(case_id))
        is_hopeless = ending.status in ("unsupported", "timeout") and is_untried
        if is_hopeless and self.entries.is_costly(case_id):
            self.drop_recipe(case_id, "did not run", "did not run.")


def as_rough(result: CaseResult) -> CaseResult:
    """Without the doubts that come of a few short laps, which nobody can mend."""
    return replace(result, warnings=[one for one in result.warnings if one.code in _OF_THE_ANSWERS])
