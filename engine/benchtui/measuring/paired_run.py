"""Takes a baseline and a candidate to their results and a verdict, or saves what it can."""

from collections.abc import Sequence
from typing import Protocol

from msgspec.structs import replace

from benchtui.measuring.context import RunContext
from benchtui.measuring.control import CaseEnded
from benchtui.measuring.events import RunWarning
from benchtui.measuring.plans.standing import Standing
from benchtui.measuring.scenarios.serving.comparison import compare_loads
from benchtui.measuring.scenarios.serving.loading import Loading
from benchtui.measuring.scenarios.steps.comparison import Comparing
from benchtui.measuring.scenarios.steps.measurements import Measurements
from benchtui.measuring.scenarios.steps.result import failure_of, result_of
from benchtui.measuring.scenarios.steps.verification import verify
from benchtui.results.comparison.paired import after_its_neighbour, completed
from benchtui.results.session.case import CaseResult
from benchtui.results.session.model import Comparison
from benchtui.spec.modes import MODES


class Scheduling(Protocol):
    """What a comparison needs of the scheduler."""

    def measure(self, sides: list[Measurements]) -> None: ...

    def loading(self, side: Measurements) -> Loading: ...

    def keep_number(self, side: Measurements, message: str) -> None: ...

    def finish(self, results: list[CaseResult], comparisons: Sequence[Comparison] = ()) -> None: ...


class PairedRun:
    def __init__(
        self,
        context: RunContext,
        standing: Standing,
        scheduler: Scheduling,
        baseline: Measurements,
        candidate: Measurements,
    ) -> None:
        self._context = context
        self._standing = standing
        self._scheduler = scheduler
        self._sides = baseline, candidate

    def compare(self, alpha: float) -> None:
        preset = self._context.preset
        try:
            if (found := self._judge(alpha)) is None:
                return
            if preset.profile.verify and not any(side.case.model.is_remote for side in self._sides):
                found = self._verified(found)
            results = list(map(self._result, self._sides))
        except CaseEnded as ending:
            self._salvage(ending)
            return
        found = completed(found, results[0], results[1], preset)
        if preset.is_history:
            made = [*self._standing.compared.values(), found]
            results = [after_its_neighbour(result, made) for result in results]
        self._scheduler.finish(results, [found])

    def _judge(self, alpha: float) -> Comparison | None:
        """Sides that cannot be compared are finished here."""
        context, scheduler, sides = self._context, self._scheduler, self._sides
        if not any(side.case.serves for side in sides):
            return Comparing(context, sides, alpha).compare()[0]
        why = "one is a step, and the other a load"
        if all(side.case.serves for side in sides):
            if found := compare_loads(context, list(map(scheduler.loading, sides)), alpha):
                return found
            why = "one has no steady latency"
        ids = " and ".join(f"#{side.case.id}" for side in sides)
        context.emit(RunWarning(f"{ids} were not compared, as {why}."))
        for side in sides:
            if side.case.id in self._standing.kept:
                scheduler.finish([self._result(side)])
            else:
                scheduler.measure([side])
        return None

    def _verified(self, found: Comparison) -> Comparison:
        baseline, candidate = self._sides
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

    def _salvage(self, ending: CaseEnded) -> None:
        """One side has failed, and the other still gets its number. A skip is for both."""
        scheduler, is_skip = self._scheduler, ending.status == "cancelled"
        for side in sorted(self._sides, key=lambda side: side.ending is None):
            case_id, has_failed = side.case.id, side.ending is not None and not is_skip
            side.forget_ending()
            if has_failed and self._standing.has_number(case_id):
                said = f"#{case_id} keeps its number, but did not run for a comparison"
                scheduler.keep_number(side, f"{said}: {failure_of(side, ending).reason}")
            elif has_failed or (is_skip and not self._has_number_ready(side)):
                scheduler.finish([failure_of(side, ending)])
            elif self._has_number_ready(side) and (
                case_id in self._standing.kept or not side.case.serves
            ):
                scheduler.finish([self._result(side)])
            else:
                scheduler.measure([side])

    def _result(self, side: Measurements) -> CaseResult:
        if side.case.id in self._standing.kept:
            return self._standing.results[side.case.id]
        if not side.case.serves:
            return result_of(side, "comparison")
        return self._scheduler.loading(side).result("comparison")

    def _has_number_ready(self, side: Measurements) -> bool:
        rounds = len(side.records) // side.case.config.replicas
        has_enough = rounds >= self._context.preset.measure.least_processes
        return has_enough or side.case.id in self._standing.kept
