"""Races the candidates in heats, and drops each one that is out."""

import math
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from benchtui.measuring.context import RunContext
from benchtui.measuring.control import CaseEnded
from benchtui.measuring.events import TuningChanged
from benchtui.measuring.plans.entries import HEAT
from benchtui.measuring.plans.standing import Standing
from benchtui.measuring.scenarios.steps.measurements import Measurements
from benchtui.measuring.scenarios.tuning.answers import Answers
from benchtui.measuring.scenarios.tuning.budget import Budget, OutOfTime
from benchtui.measuring.scenarios.tuning.field import Desk, Field
from benchtui.measuring.scenarios.tuning.limits import gives_other_answers, strain_of
from benchtui.measuring.scenarios.tuning.tracks import Loads, Steps
from benchtui.results.comparison.frontier import frontier_of
from benchtui.results.session.case import CaseResult
from benchtui.results.session.tuning import OUT_OF_TIME, Contender, Tuning
from benchtui.results.statistics.requirements import samples_needed
from benchtui.spec.kinds import seconds_of

_MOST_LAPS = 10
FINAL_ROUNDS = 5
_RESERVES = 2
_NO_PLAIN = "The plain model did not run."


class Racing:
    def __init__(
        self, context: RunContext, standing: Standing, case_ids: Sequence[str], desk: Desk
    ) -> None:
        settings = context.preset.tune
        assert settings is not None
        self._context, self._standing, self._desk = context, standing, desk
        self._limits = context.preset.require.limits
        self.field = field = Field(standing, case_ids, desk)
        self.tuning = standing.tuning or Tuning(goal=settings.goal, plain=field.plain)
        spent_s = self.tuning.spent_s
        self.budget = Budget(
            context.machine.now_s, seconds_of(settings.budget), spent_s, field.plain
        )
        is_load = standing.cases[field.plain].config.mode == "serve"
        self.track = (Loads if is_load else Steps)(context, self.ended, self.progress)
        self._answers = Answers(context, standing.cases[field.plain])

    def run(self) -> None:
        field, budget = self.field, self.budget
        # An earlier run's best must get to the final, however little time is left.
        budget.spared = {field.plain, *(one.case_id for one in self.tuning.contenders[:1])}
        for case_id in () if budget.is_race_over else self.tuning.beaten:
            field.recall(case_id)
        while self.has_plain and field.waiting and not (budget.is_race_over and field.rough):
            anchor = field.leader or next(iter(field.contenders), None)
            heat = field.entries.next_heat(field.waiting, anchor)
            firsts = [i for i in field.waiting if i in budget.spared]
            self._lap(list(dict.fromkeys([*filter(None, [anchor]), *firsts, *heat])))
            budget.spared -= field.race.ratings.keys()
        while self.has_plain and not budget.is_race_over and (open_ids := self._undecided()):
            best = field.contenders[0]
            rest = sorted((i for i in open_ids if i != best), key=field.race.laps_of)
            self._lap([best, *rest[: 2 * HEAT]])
        for case_id in field.waiting:
            if self._standing.is_pending(case_id):
                self.drop_untried(case_id, OutOfTime().reason)
            else:
                field.put_back(case_id)

    def drop_untried(self, case_id: str, reason: str) -> None:
        if self.has_plain:
            self.field.drop(case_id, OUT_OF_TIME, reason)
        else:
            self.field.drop(case_id, "not tried", _NO_PLAIN)

    @property
    def has_plain(self) -> bool:
        return self._standing.is_pending(self.field.plain)

    def _undecided(self) -> list[str]:
        field, race = self.field, self.field.race
        best, *rest = field.contenders or [""]
        return [i for i in rest if race.laps_of(i) < _MOST_LAPS and not race.is_tied(i, best)]

    def _lap(self, case_ids: Sequence[str]) -> None:
        field, sides = self.field, [self.field.sides[case_id] for case_id in case_ids]
        for side in sides:
            self._desk.start(side)
        self.budget.start_lap()
        scores = self.track.lap(sides)
        field.race.add(scores := {i: score for i, score in scores.items() if i in field.alive})
        for case_id in scores:
            self._take_figures(case_id)
        for case_id in scores:
            self._judge(case_id)
        self._check_leaders()
        if leader := field.leader:
            self._drop_behind(leader)
        self.budget.final_s = (
            self.final_s(field.contenders[0], FINAL_ROUNDS) if field.contenders else 0
        )
        self.tuning = replace(self.tuning, rounds=self.tuning.rounds + 1)
        self.tell()

    def _take_figures(self, case_id: str) -> None:
        field = self.field
        field.rough[case_id] = self.track.result(field.sides[case_id])
        field.strains[case_id] = strain_of(field.rough[case_id], self._limits)

    def _judge(self, case_id: str) -> None:
        field = self.field
        if case_id not in field.alive:
            return
        checked = field.sides[case_id].verification
        if checked.has_failed:
            field.strains.pop(case_id)
            field.drop(case_id, "could not be checked", checked.notices[0].message)
        elif gives_other_answers(field.rough[case_id], self._limits, differs=checked.differs):
            field.strains.pop(case_id)
            field.drop(
                case_id, "gave other answers", "It gives other answers than the plain model."
            )
            field.drop_recipe(case_id, "gave other answers", "gives other answers.")
        elif (strain := field.strains[case_id]).is_missed:
            reason = f"It misses the limit on {strain.name}, by about {strain.share:.1f}x."
            field.drop(case_id, "missed a limit", reason)

    def _check_leaders(self) -> None:
        """A wrong answer is often a quick one, and must put nobody out."""
        field = self.field
        while (case_id := field.leader) and self.checks(case_id):
            pass

    def checks(self, case_id: str) -> bool:
        """Whether its answers were still to be checked."""
        side = self.field.sides[case_id]
        control, budget = self._context.control, self.budget
        # The race's end must not cut a check short, which would pass. A hang fails it.
        limit, control.limit, spared = control.limit, budget.check, budget.spared
        budget.spared = {case_id}
        budget.start_lap()
        try:
            if not self._answers.check(side):
                return False
        except CaseEnded as ending:
            self.ended(side, ending)
            return True
        finally:
            control.limit, budget.spared = limit, spared
        if side.records:
            self._take_figures(case_id)
        self._judge(case_id)
        return True

    def _drop_behind(self, leader: str) -> None:
        field, race = self.field, self.field.race
        for case_id in field.contenders:
            if race.is_beaten(case_id, leader):
                field.drop_beaten(case_id, leader)
        on_a_cpu = field.rough[leader].config.get("device") == "cpu"
        for case_id, why in list(field.entries.hopeless(field.waiting, leader, on_a_cpu=on_a_cpu)):
            field.drop(case_id, "not tried", why)

    def final_s(self, case_id: str, rounds: int, helpings: int = 1) -> float:
        needed_s = 0.0
        for side in (self.field.sides[i] for i in {self.field.plain, case_id}):
            if (record := next(reversed(side.records), None)) and (
                time := self.field.rough.get(side.case.id)
            ):
                needed_s += rounds * (
                    record.setup_s + max(record.spent_s, min(max(record.setup_s, 0.7), 2.5))
                )
                # Over data both sides take the same steps, which a second look makes many.
                if side.case.id == case_id or (helpings > 1 and time.data):
                    needed_s += helpings * samples_needed(self._limits) * _sample_s(time)
        return 1.2 * needed_s

    def ended(self, side: Measurements, ending: CaseEnded) -> None:
        control = self._context.control
        if control.stopping:
            raise ending
        control.skipping = False
        if isinstance(ending, OutOfTime):
            side.forget_ending()
        elif ending.status == "pruned":
            field, result = self.field, self.track.result(side)
            field.rough[result.id], field.strains[result.id] = result, strain_of(result, {})
            field.drop(result.id, "missed a limit", ending.reason)
        else:
            self.field.fail(side, ending)

    def progress(self, case_id: str) -> None:
        share = self.budget.spent_s / self.budget.total_s
        self._context.emit(self._context.pace.progress(case_id, share))

    def tell(self) -> None:
        field, race = self.field, self.field.race
        if ranked := field.contenders:
            yardstick = field.plain if field.plain in race.ratings else ranked[-1]
            contenders = [
                Contender(
                    case_id=i, gain=race.behind(yardstick, i), margin=math.exp(race.margin(i))
                )
                for i in ranked
            ]
            self.tuning = replace(self.tuning, contenders=contenders, yardstick=yardstick)
        elif race.ratings:
            self.tuning = replace(self.tuning, contenders=[])
        # With no ratings, this run knows less than the one that it resumes.
        beaten = field.reserves[:_RESERVES] if race.ratings else self.tuning.beaten
        unraced = Counter("beaten" for i in field.waiting if not self._standing.is_pending(i))
        known = self._standing.results | field.rough
        self.tuning = replace(
            self.tuning,
            beaten=beaten,
            out=dict(+field.out + unraced),
            spent_s=self.budget.spent_s,
            frontier=frontier_of(
                (
                    one
                    for one in known.values()
                    if one.id in field.strains or one.id not in field.rough
                ),
                known.get(field.plain),
            ),
        )
        self._context.emit(TuningChanged(self.tuning))


def _sample_s(case: CaseResult) -> float:
    """How long one more sample takes."""
    rate = case.serving.achieved_per_s if case.serving else None
    return 1 / rate if rate else case.time_s or 0
