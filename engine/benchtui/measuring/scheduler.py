"""Carries out a plan's actions, and keeps the standing and the session up to date."""

from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from benchtui.measuring import events
from benchtui.measuring.context import RunContext
from benchtui.measuring.control import CaseEnded, OwnFault
from benchtui.measuring.paired_run import PairedRun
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
from benchtui.measuring.scenarios.serving.loading import Loading
from benchtui.measuring.scenarios.steps.interleaved import Interleaved, Listeners
from benchtui.measuring.scenarios.steps.measurements import Measurements
from benchtui.measuring.scenarios.steps.result import failure_of
from benchtui.measuring.scenarios.tuning.field import Desk
from benchtui.measuring.scenarios.tuning.search import Searching
from benchtui.preset.pairs import Pair
from benchtui.preset.schema import Preset
from benchtui.results.session.case import CaseResult
from benchtui.results.session.model import Comparison
from benchtui.results.session.scaling import Scaling
from benchtui.results.statistics.requirements import with_requirements


def _plan_for(preset: Preset) -> Plan:
    if preset.fit:
        return fit
    if preset.tune:
        return tune
    if preset.is_history and preset.runs_here:  # a cluster's job has only some of the pairs
        return history
    return compare if preset.compare else sweep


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
                self.finish([failure_of(self._side(i), why) for i, why in reasons.items()])
            case Measure(case_ids, later):
                self._attempt(later, partial(self.measure, list(map(self._side, case_ids))))
            case Compare(baseline, candidate, alpha, later):
                base, new = self._side(baseline), self._side(candidate)
                self._compared |= {baseline: base, candidate: new}
                self._attempt(later, partial(self._compare, base, new, alpha))
            case Search(case_ids):
                self._attempt(0, partial(self._search, case_ids))
            case Estimate(case_id, later):
                self._attempt(later, partial(self._estimate, self._side(case_id)))

    def _search(self, case_ids: Sequence[str]) -> None:
        desk = Desk(self._side, self._start, self.finish)
        Searching(self._context, self._standing, case_ids, desk).run()

    def _estimate(self, side: Measurements) -> None:
        self._start(side)
        try:
            self.finish([estimate(self._context, side)])
        except CaseEnded as ending:
            self.finish([replace(failure_of(side, ending), log=ending.log or None)])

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

    def measure(self, sides: list[Measurements]) -> None:
        if sides[0].case.serves:
            self._serve(sides[0])
            return
        sides = [side for side in sides if not side.case.serves]
        tell = Listeners(
            self._start,
            lambda result: self.finish([result]),
            lambda side: self._standing.repeats_of(side.case.id, side.config),
        )
        Interleaved(self._context, sides, tell).measure()

    def _serve(self, side: Measurements) -> None:
        self._start(side)
        try:
            self.finish([self.loading(side).measure()])
        except CaseEnded as ending:
            self.finish([failure_of(side, ending)])

    def loading(self, side: Measurements) -> Loading:
        loading = self._loadings.pop(side.case.id, None) or Loading(self._context, side)
        if side.case.id in self._compared:
            self._loadings[side.case.id] = loading
        return loading

    def _compare(self, baseline: Measurements, candidate: Measurements, alpha: float) -> None:
        self._start(baseline)
        self._start(candidate)
        PairedRun(self._context, self._standing, self, baseline, candidate).compare(alpha)

    def _give_up(self, sides: list[Measurements], fault: OwnFault) -> None:
        for side in sides:
            if self._standing.has_number(side.case.id):
                self.keep_number(side, f"#{side.case.id} was not compared. {fault.reason}")
            else:
                self.finish([failure_of(side, fault)])

    def keep_number(self, side: Measurements, message: str) -> None:
        self._standing.given_up.add(side.case.id)
        self._context.emit(events.RunWarning(message))
        self.finish([self._standing.results[side.case.id]])

    def finish(self, results: list[CaseResult], comparisons: Sequence[Comparison] = ()) -> None:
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
