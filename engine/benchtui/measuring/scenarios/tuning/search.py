"""A search: the race, and then its best measured again against the plain model."""

from collections.abc import Sequence

from msgspec.structs import replace

from benchtui.measuring.context import RunContext
from benchtui.measuring.control import CaseEnded
from benchtui.measuring.events import RunWarning
from benchtui.measuring.plans.standing import Standing
from benchtui.measuring.scenarios.steps.result import failure_of
from benchtui.measuring.scenarios.tuning.budget import OutOfTime
from benchtui.measuring.scenarios.tuning.field import Desk, as_rough
from benchtui.measuring.scenarios.tuning.finalists import (
    Shortlist,
    better_of,
    is_quicker,
    may_beat,
    may_qualify,
)
from benchtui.measuring.scenarios.tuning.limits import unmet
from benchtui.measuring.scenarios.tuning.racing import FINAL_ROUNDS, Racing
from benchtui.measuring.scenarios.tuning.saving import save_winner
from benchtui.measuring.scenarios.tuning.tracks import Final
from benchtui.results.comparison.paired import completed
from benchtui.results.session.case import FAULTS, CaseResult
from benchtui.results.session.model import Comparison
from benchtui.results.session.tuning import Outcome
from benchtui.results.statistics.requirements import samples_needed, with_requirements

_FEWEST_ROUNDS, _CLOSE_ROUNDS = 3, 10
_CLOSE = 1.15
_MORE_HELPINGS = 4
_NO_TIME = "The budget ended before it could be measured again."


class Searching:
    def __init__(
        self, context: RunContext, standing: Standing, case_ids: Sequence[str], desk: Desk
    ) -> None:
        self._context, self._desk = context, desk
        self._limits = context.preset.require.limits
        self._racing = racing = Racing(context, standing, case_ids, desk)
        self._field, self._budget, self._track = racing.field, racing.budget, racing.track

    def run(self) -> None:
        """After a stop, the candidates that are left stay pending."""
        control = self._context.control
        self._context.pace.is_open_ended = True
        try:
            control.limit = self._budget.check
            try:
                self._racing.run()
            finally:
                control.limit = lambda _: None
            self._decide()
        except CaseEnded:
            if not control.stopping:
                raise
            self._racing.tell()

    def _decide(self) -> None:
        field, goal, plain = self._field, self._racing.tuning.goal, None
        best: Final | None = None
        in_doubt, shortlist = [], Shortlist(field, goal, self._limits)
        for case_id in shortlist.order:
            if not self._racing.has_plain or (best and not may_beat(field, case_id, best, goal)):
                continue
            if not self._admits(case_id, shortlist) or not (final := self._settled_final(case_id)):
                continue
            plain, result, _ = final
            if (strain := unmet(result, self._limits)) is None:
                best = better_of(field, best, final) if best else final
            else:
                field.drop_missed(result, strain)
                in_doubt += [result] if strain.is_in_doubt else []
        if best is None:
            self._end_with_none(plain, shortlist)
            return
        ahead = [one.id for one in in_doubt if goal == "memory" or is_quicker(one, best[1], goal)]
        self._racing.tuning = replace(self._racing.tuning, unproven=ahead)
        self._crown(*best)

    def _admits(self, case_id: str, shortlist: Shortlist) -> bool:
        """To a final: there is time for it, and its answers pass."""
        field, assured = self._field, shortlist.assured
        due = filter(None, (case_id, assured))
        needed_s = sum(self._racing.final_s(i, _FEWEST_ROUNDS) for i in due)
        if case_id not in (field.plain, assured) and self._budget.left_s < needed_s:
            if assured and case_id in field.alive:
                self._racing.drop_untried(case_id, _NO_TIME)
            return False
        shortlist.take(case_id)
        field.recall(case_id)
        self._racing.checks(case_id)
        return case_id in field.alive

    def _end_with_none(self, plain: CaseResult | None, shortlist: Shortlist) -> None:
        field, has_plain = self._field, self._racing.has_plain
        for case_id in list(field.alive):
            self._racing.drop_untried(case_id, _NO_TIME)
        misses = {i: strain.share for i, strain in field.strains.items() if not strain.is_safe}
        self._racing.tuning = replace(
            self._racing.tuning,
            nearest_miss=min(misses, key=misses.__getitem__, default=None),
            untried=shortlist.best_untried_hope if has_plain else None,
        )
        known = (plain or field.rough.get(field.plain)) if has_plain else None
        self._end("none", None, [*filter(None, [known])], [])

    def _settled_final(self, case_id: str) -> Final | None:
        """Among the fewest samples that show a percentile, one stall leaves it in doubt."""
        final = self._final(case_id)
        strain = final and unmet(final[1], self._limits)
        if not (strain and strain.is_in_doubt and samples_needed({strain.name: 0})):
            return final
        needed_s = self._racing.final_s(case_id, FINAL_ROUNDS, _MORE_HELPINGS)
        # Past the timeout, a case takes no samples for its percentiles at all.
        most_s = min(self._budget.left_s / 2, self._context.preset.measure.timeout)
        return final if needed_s > most_s else self._final(case_id, _MORE_HELPINGS)

    def _final(self, case_id: str, helpings: int = 1, *, retries: bool = True) -> Final | None:
        """In fresh processes, since the best of many noisy laps is too good."""
        field = self._field
        plain, side = self._desk.side(field.plain), self._desk.side(case_id)
        side.verification = field.sides[case_id].verification
        may_qualify_itself = (
            field.plain in field.strains and not field.strains[field.plain].is_missed
        )
        plain.percentile_helpings, side.percentile_helpings = int(may_qualify_itself), helpings
        is_close = (
            field.plain in field.race.ratings and field.race.behind(field.plain, case_id) < _CLOSE
        )
        rounds = _CLOSE_ROUNDS if is_close else FINAL_ROUNDS
        while (
            rounds > _FEWEST_ROUNDS and self._racing.final_s(case_id, rounds) > self._budget.left_s
        ):
            rounds -= 1
        self._desk.start(side)
        self._racing.progress(case_id)
        try:
            if case_id == field.plain:
                return (alone := self._track.alone(side)), alone, None
            base, new, found = self._track.final(plain, side, rounds)
        except CaseEnded as ending:
            if plain.ending and ending.status in FAULTS and retries:
                # Without it the whole search would be lost.
                return self._final(case_id, helpings, retries=False)
            self._racing.ended(plain if plain.ending else side, ending)
            return None
        return base, new, found and completed(found, base, new, self._context.preset)

    def _crown(self, plain: CaseResult, best: CaseResult, found: Comparison | None) -> None:
        field, ties = self._field, []
        gain = ("memory", "smaller") if self._racing.tuning.goal == "memory" else ("time", "faster")
        is_better = (found and gain in found.changes) or unmet(plain, self._limits) is not None
        winner = best if is_better else plain
        for case_id in (i for i in field.contenders if i not in (best.id, plain.id)):
            if case_id in field.alive and field.race.is_beaten(case_id, best.id):
                field.drop_beaten(case_id, best.id)
            if case_id in field.alive and self._budget.left_s > 0:
                self._racing.checks(case_id)
            if case_id in field.alive:
                ties.append(as_rough(field.rough[case_id]))
        tied = [one.id for one in ties if may_qualify(field, one, self._limits)]
        is_level = winner is not best and not (found and found.verdict == "slower")
        self._racing.tuning = replace(
            self._racing.tuning, ties=[best.id, *tied] if is_level else tied
        )
        if self._context.preset.tune and self._context.preset.tune.save:
            self._save(winner)
        results = {one.id: one for one in (plain, best, *ties)}.values()
        self._end(
            "plain" if winner.id == plain.id else "better",
            winner.id,
            [*results],
            [*filter(None, [found])],
        )

    def _save(self, winner: CaseResult) -> None:
        try:
            folder = save_winner(self._context, self._desk.side(winner.id))
            self._racing.tuning = replace(self._racing.tuning, saved_to=str(folder))
        except CaseEnded as ending:
            if self._context.control.stopping:
                raise
            self._context.emit(
                RunWarning(f"The winner was not saved: {ending.reason} {ending.hint}")
            )

    def _end(
        self,
        outcome: Outcome,
        winner: str | None,
        results: list[CaseResult],
        made: list[Comparison],
    ) -> None:
        self._field.rough |= {result.id: result for result in results}
        self._racing.tuning = replace(self._racing.tuning, outcome=outcome, winner=winner)
        if self._racing.has_plain and not results:
            results = [failure_of(self._desk.side(self._field.plain), OutOfTime())]
        held = winner or self._field.plain
        results = [with_requirements(r, self._limits) if r.id == held else r for r in results]
        with self._context.at_once():
            self._desk.finish(results, made)
            self._racing.tell()
