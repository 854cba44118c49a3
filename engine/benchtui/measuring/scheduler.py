"""Carries out a plan's actions, and keeps the standing and the session up to date."""

from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from benchtui.measuring import events
from benchtui.measuring.context import RunContext
from benchtui.measuring.control import CaseEnded, OwnFault
from benchtui.measuring.plans.actions import (
    Action,
    Compare,
    Drop,
    Estimate,
    Measure,
    Plan,
    Search,
)
from benchtui.measuring.plans.compare import compare
from benchtui.measuring.plans.fit import fit
from benchtui.measuring.plans.history import history
from benchtui.measuring.plans.standing import Standing
from benchtui.measuring.plans.sweep import sweep
from benchtui.measuring.plans.tune import tune
from benchtui.measuring.scenarios.estimate.answer import estimate
from benchtui.measuring.scenarios.serving.loading import Loading, compare_loads
from benchtui.measuring.scenarios.steps.comparison import Comparing
from benchtui.measuring.scenarios.steps.interleaved import Interleaved, Listeners
from benchtui.measuring.scenarios.steps.measurements import Measurements
from benchtui.measuring.scenarios.steps.result import failure_of, result_of
from benchtui.measuring.scenarios.steps.verification import verify
from benchtui.measuring.scenarios.tuning.field import Desk
from benchtui.measuring.scenarios.tuning.search import Searching
from benchtui.preset.pairs import Pair
from benchtui.preset.schema import Preset
from benchtui.results.comparison.paired import after_its_neighbour, completed
from benchtui.results.session.case import CaseResult
from benchtui.results.session.model import Comparison
from benchtui.results.session.scaling import Scaling
from benchtui.results.statistics.requirements import with_requirements
from benchtui.spec.modes import MODES


def _plan_for(preset: Preset) -> Plan:
    if preset.fit:
        return fit
    if preset.tune:
        return tune
    if preset.is_history and preset.runs_here:  # a cluster's job has only some of the pairs
        return history
    return compare if preset.compare else sweep


def _serves(side: Measurements) -> bool:
    return side.case.config.mode == "serve"


class Scheduler:
    def __init__(self, context: RunContext, standing: Standing) -> None:
        self._context = context
        self._standing = standing
        self._compared: dict[str, Measurements] = {}  # a later comparison may add to these
        self._loadings: dict[str, Loading] = {}  # of those
        self._running: dict[str, Measurements] = {}
        self._scaling = Scaling(standing.results.values())
        for result in standing.results.values():
            if result.revision and result.id in standing.cases:
                context.checkouts.pin(standing.cases[result.id], result.revision)
        for case in standing.cases.values() if context.preset.has_revisions else ():
            context.checkouts.revision_of(case)

    def run(self) -> None:
        control, plan = self._context.control, _plan_for(self._context.preset)
        with self._context.machine.in_use():
            for action in plan(self._standing):
                if not control.stopping or isinstance(action, Drop):
                    self._carry_out(action)
                # A plan must not take a case that was cut short for a finding.
                if control.stopping:
                    return

    def _carry_out(self, action: Action) -> None:
        match action:
            case Drop(reasons):
                self._finish([failure_of(self._side(i), why) for i, why in reasons.items()])
            case Measure(case_ids, later):
                self._attempt(later, partial(self._measure, list(map(self._side, case_ids))))
            case Compare(baseline, candidate, alpha, later):
                sides = [self._side(baseline), self._side(candidate)]
                self._compared.update((side.case.id, side) for side in sides)
                self._attempt(later, partial(self._compare, sides, alpha))
            case Search(case_ids):
                self._attempt(0, partial(self._search, case_ids))
            case Estimate(case_id, later):
                self._attempt(later, partial(self._estimate, self._side(case_id)))

    def _search(self, case_ids: Sequence[str]) -> None:
        desk = Desk(self._side, self._start, self._finish)
        Searching(self._context, self._standing, case_ids, desk).run()

    def _estimate(self, side: Measurements) -> None:
        self._start(side)
        try:
            self._finish([estimate(self._context, side)])
        except CaseEnded as ending:
            self._finish([replace(failure_of(side, ending), log=ending.log or None)])

    def _side(self, case_id: str) -> Measurements:
        context, standing = self._context, self._standing
        side = self._compared.get(case_id) or Measurements(
            standing.cases[case_id],
            self._context.machine.now_s(),
            wants_profile=case_id not in standing.kept,
            chooses_steps=self._context.preset.measure.iterations == "auto",
        )
        if context.preset.has_revisions:
            side.revision = context.checkouts.revision_of(side.case)
        return side

    def _attempt(self, later: int, work: Callable[[], None]) -> None:
        context = self._context
        context.control.skipping = False
        context.pace.start_action(later)
        try:
            work()
        except Exception as error:
            if context.control.stopping:
                raise
            self._give_up(list(self._running.values()), OwnFault(error))
        finally:
            context.conversions.release()
        context.pace.finish_action()

    def _start(self, side: Measurements) -> None:
        if side.case.id not in self._running:
            self._running[side.case.id] = side
            self._context.emit(events.CaseStarted(side.case.id))

    def _measure(self, sides: list[Measurements]) -> None:
        if _serves(sides[0]):
            self._serve(sides[0])
            return
        sides = [side for side in sides if not _serves(side)]
        tell = Listeners(
            self._start,
            lambda result: self._finish([result]),
            lambda side: self._standing.repeats_of(side.case.id, side.config),
        )
        Interleaved(self._context, sides, tell).measure()

    def _serve(self, side: Measurements) -> None:
        self._start(side)
        try:
            self._finish([self._loading(side).measure()])
        except CaseEnded as ending:
            self._finish([failure_of(side, ending)])

    def _loading(self, side: Measurements) -> Loading:
        loading = self._loadings.pop(side.case.id, None) or Loading(self._context, side)
        if side.case.id in self._compared:
            self._loadings[side.case.id] = loading
        return loading

    def _compare(self, sides: list[Measurements], alpha: float) -> None:
        for side in sides:
            self._start(side)
        try:
            if not (comparisons := self._judge(sides, alpha)):
                return
            is_local = not any(side.case.model.is_remote for side in sides)
            if self._context.preset.profile.verify and is_local:
                timed = zip(sides[1:], comparisons, strict=True)
                comparisons = [self._verified(sides[0], *pair) for pair in timed]
            results = list(map(self._result, sides))
        except CaseEnded as ending:
            self._salvage(sides, ending)
            return
        preset = self._context.preset
        pairs = zip(results[1:], comparisons, strict=True)
        comparisons = [completed(found, results[0], new, preset) for new, found in pairs]
        if preset.is_history:
            made = [*self._standing.compared.values(), *comparisons]
            results = [after_its_neighbour(result, made) for result in results]
        self._finish(results, comparisons)

    def _judge(self, sides: list[Measurements], alpha: float) -> list[Comparison]:
        """Sides that cannot be compared are finished here."""
        if not any(map(_serves, sides)):
            return Comparing(self._context, sides, alpha).compare()
        why = "one is a step, and the other a load"
        if all(map(_serves, sides)):
            if found := compare_loads(self._context, list(map(self._loading, sides)), alpha):
                return [found]
            why = "one has no steady latency"
        ids = " and ".join(f"#{side.case.id}" for side in sides)
        self._context.emit(events.RunWarning(f"{ids} were not compared, as {why}."))
        for side in sides:
            if side.case.id in self._standing.kept:
                self._finish([self._result(side)])
            else:
                self._measure([side])
        return []

    def _verified(
        self, baseline: Measurements, candidate: Measurements, found: Comparison
    ) -> Comparison:
        if not MODES[candidate.config.mode].runs_model:
            return found
        checked = candidate.verification = verify(self._context, baseline, candidate)
        if candidate.case.id in self._standing.kept:
            kept = self._standing.results[candidate.case.id]
            warnings, error = [*kept.warnings, *checked.notices], checked.error_with(kept.output)
            self._standing.keep(replace(kept, output_error=error, warnings=warnings))
        if checked.differs:
            return replace(found, verdict="unclear", output_checked=True, output_differs=True)
        is_checked = checked.error is not None or not checked.notices
        return replace(
            found, output_checked=is_checked, output_check_failed=checked.has_failed or None
        )

    def _salvage(self, sides: list[Measurements], ending: CaseEnded) -> None:
        """One side has failed, and the others still get their numbers. A skip is for all."""
        is_skip = ending.status == "cancelled"
        for side in sorted(sides, key=lambda side: side.ending is None):
            case_id, has_failed = side.case.id, side.ending is not None and not is_skip
            side.forget_ending()
            if has_failed and self._standing.has_number(case_id):
                said = f"#{case_id} keeps its number, but did not run for a comparison"
                self._keep_number(side, f"{said}: {failure_of(side, ending).reason}")
            elif has_failed or (is_skip and not self._has_number_ready(side)):
                self._finish([failure_of(side, ending)])
            elif self._has_number_ready(side) and (
                case_id in self._standing.kept or not _serves(side)
            ):
                self._finish([self._result(side)])
            else:
                self._measure([side])

    def _give_up(self, sides: list[Measurements], fault: OwnFault) -> None:
        for side in sides:
            if self._standing.has_number(side.case.id):
                self._keep_number(side, f"#{side.case.id} was not compared. {fault.reason}")
            else:
                self._finish([failure_of(side, fault)])

    def _keep_number(self, side: Measurements, message: str) -> None:
        self._standing.given_up.add(side.case.id)
        self._context.emit(events.RunWarning(message))
        self._finish([self._standing.results[side.case.id]])

    def _result(self, side: Measurements) -> CaseResult:
        if side.case.id in self._standing.kept:
            return self._standing.results[side.case.id]
        if not _serves(side):
            return result_of(side, "comparison")
        return self._loading(side).result("comparison")

    def _has_number_ready(self, side: Measurements) -> bool:
        rounds = len(side.records) // side.case.config.replicas
        has_enough = rounds >= self._context.preset.measure.least_processes
        return has_enough or side.case.id in self._standing.kept

    def _finish(self, results: list[CaseResult], comparisons: Sequence[Comparison] = ()) -> None:
        context, standing = self._context, self._standing
        if not context.preset.tune and (limits := context.preset.require.limits):
            results = [with_requirements(result, limits) for result in results]
        with context.at_once():
            # A case with one worker gives the scaling of those that have more.
            for known in (scaled for result in results for scaled in self._scaling.add(result)):
                standing.record(known)
                self._running.pop(known.id, None)
                context.emit(events.CaseFinished(known))
            for result in (
                result for result in results if result.status == "ok" and not context.preset.tune
            ):
                for merged in standing.merge_repeats_of(result, self._running):
                    context.emit(events.CasesMerged(*merged))
            for comparison in comparisons:
                standing.compared[Pair(comparison.baseline, comparison.candidate)] = comparison
                context.emit(events.ComparisonUpdated(comparison, final=True))
