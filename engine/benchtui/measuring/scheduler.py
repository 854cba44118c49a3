"""Takes a preset's cases in order, alone or in pairs, until each has a status."""

import traceback
from collections import defaultdict

from msgspec.structs import replace

from benchtui.measuring.context import RunContext
from benchtui.measuring.control import CaseEnded
from benchtui.measuring.duplicates import Duplicates
from benchtui.measuring.events import (
    CaseFinished,
    CasesMerged,
    CaseStarted,
    ComparisonUpdated,
    RunWarning,
)
from benchtui.measuring.evidence import Evidence
from benchtui.measuring.paired import PairedRun
from benchtui.measuring.solo import measure_alone
from benchtui.measuring.verification import verify
from benchtui.preset.cases import Case, identity
from benchtui.preset.pairs import find_pairs
from benchtui.preset.support import known_obstacle
from benchtui.results.scaling import Scaling
from benchtui.results.session import CaseResult, Comparison
from benchtui.results.verdicts import error_rate

Job = tuple[str, ...]  # the id of one case, or those of a baseline and a candidate


class Scheduler:
    """A case with an earlier number runs only as the other side of a pair, and keeps it."""

    def __init__(self, context: RunContext, cases: list[Case]) -> None:
        self._context = context
        self._cases = {case.id: case for case in cases}
        self._kept = dict(context.earlier.results) if context.earlier else {}
        self._pending = set(self._cases) - set(self._kept)
        self._evidence: dict[str, Evidence] = {}  # of cases that a later job may add to
        self._latest: dict[str, CaseResult] = {}
        self._duplicates = Duplicates(cases)
        self._twins: dict[str, str] = {}  # the case that each merged one turned out to repeat
        self._by_config = {identity(kept.config): kept.id for kept in self._kept.values()}
        self._alpha = 0.0
        known: list[Case | CaseResult] = [*cases, *self._kept.values()]
        has_ranks = any(case.config["workers"] > 1 for case in known)
        self._scaling = Scaling(self._kept.values()) if has_ranks else None

    def run(self) -> None:
        context = self._context
        self._refuse_obstacles()
        jobs = self._plan_jobs()
        context.pace.jobs = len(jobs)
        done: set[Job] = set()
        with context.presence:
            for planned in jobs:
                if context.control.stopping:
                    return
                job = tuple(dict.fromkeys(self._twins.get(i, i) for i in planned))
                if job in done or (len(job) == 1 and job[0] not in self._pending):
                    context.pace.jobs -= 1
                    continue
                done.add(job)
                context.control.skipping = False
                context.pace.start_job()
                self._run_job(job)
                context.pace.finish_job()

    def _refuse_obstacles(self) -> None:
        with self._context.at_once():
            for case in list(self._cases.values()):
                if case.id in self._pending and (obstacle := known_obstacle(case)):
                    ending = CaseEnded(obstacle.status, obstacle.reason, obstacle.hint)
                    self._context.emit(CaseFinished(Evidence(case).failure(ending)))
                    self._pending.remove(case.id)
                    del self._cases[case.id]

    def _plan_jobs(self) -> list[Job]:
        preset, earlier = self._context.preset, self._context.earlier
        pairs = earlier.pairs if earlier else find_pairs(preset, list(self._cases.values()))
        is_gated = bool(preset.compare and preset.compare.fail_on_slower)
        self._alpha = error_rate(earlier.planned_pairs if earlier else len(pairs), is_gated)
        paired: dict[str, list[Job]] = defaultdict(list)
        for pair in pairs:
            if pair.baseline.id in self._cases and pair.candidate.id in self._cases:
                paired[pair.baseline.id].append((pair.baseline.id, pair.candidate.id))
                paired.setdefault(pair.candidate.id, [])
        return [job for case_id in self._cases for job in paired.get(case_id, [(case_id,)])]

    def _run_job(self, job: Job) -> None:
        for case_id in job:
            if case_id not in self._evidence:
                self._evidence[case_id] = Evidence(self._cases[case_id])
                self._evidence[case_id].is_explained = case_id in self._kept
        sides = [self._evidence[i] for i in job if self._evidence[i].ending is None]
        if len(sides) == 1 and sides[0].case.id in self._kept:
            return
        for side in sides:
            self._context.emit(CaseStarted(side.case.id))
        try:
            if len(sides) == 2:
                self._compare(*sides)
            elif sides:
                self._finish([self._result(sides[0])])
        except Exception as error:
            if self._context.control.stopping:
                raise
            self._give_up(sides, error)

    def _give_up(self, sides: list[Evidence], error: Exception) -> None:
        """A model can make a worker report nonsense, and even a bug of ours must spare the rest."""
        reason = f"benchtui could not measure it: {type(error).__name__}: {error}"
        ending = CaseEnded("failed", reason, "The case's log has the traceback. Please report it.")
        for side in sides:
            side.ending, side.log = ending, side.log + traceback.format_exc()
            if side.case.id in self._pending:
                self._finish([side.failure(ending)])
            elif known := self._kept.get(side.case.id) or self._latest.get(side.case.id):
                self._context.emit(RunWarning(f"#{known.id} was not compared. {reason}"))
                self._finish([known])

    def _compare(self, baseline: Evidence, candidate: Evidence) -> None:
        context = self._context
        try:
            comparison = PairedRun(context, baseline, candidate, self._alpha).compare()
        except CaseEnded as ending:
            self._salvage([baseline, candidate], ending)
            return
        if context.preset.profile.verify and candidate.config["mode"] != "load":
            known = len(candidate.notices)
            verify(context, baseline, candidate)
            if kept := self._kept.get(candidate.case.id):
                warnings = [*kept.warnings, *candidate.notices[known:]]
                checked = replace(kept, output_error=candidate.output_error, warnings=warnings)
                self._kept[kept.id] = checked
        self._finish([self._result(baseline), self._result(candidate)], comparison)

    def _salvage(self, sides: list[Evidence], ending: CaseEnded) -> None:
        """One side has failed, and the other still gets its number. A skip is for both."""
        for side in sorted(sides, key=lambda side: side.ending is None):
            if ending.status == "cancelled":
                side.ending = None  # a later comparison may still want it
            latest = self._latest.get(side.case.id)
            if side.ending and latest and latest.status == "ok":
                self._kept.setdefault(latest.id, latest)
            if side.case.id in self._kept:
                if side.ending:
                    said = f"#{side.case.id} keeps its number, but did not run for a comparison"
                    self._context.emit(RunWarning(f"{said}: {side.failure(ending).reason}"))
                self._finish([self._kept[side.case.id]])
            elif side.ending or (ending.status == "cancelled" and not self._has_enough(side)):
                self._finish([side.failure(ending)])
            else:
                self._finish([self._result(side)])

    def _result(self, evidence: Evidence) -> CaseResult:
        if kept := self._kept.get(evidence.case.id):
            return kept
        if self._has_enough(evidence):
            return evidence.result("comparison")
        return measure_alone(self._context, evidence)

    def _has_enough(self, evidence: Evidence) -> bool:
        return len(evidence.records) >= self._context.preset.measure.processes

    def _finish(self, results: list[CaseResult], comparison: Comparison | None = None) -> None:
        context = self._context
        with context.at_once():
            for result in results:
                self._pending.discard(result.id)
                self._announce(result)
                if result.status == "ok":
                    self._merge_duplicates(self._cases[result.id], result)
                if context.preset.compare is None:
                    del self._evidence[result.id]
            if comparison:
                context.emit(ComparisonUpdated(comparison, final=True))

    def _announce(self, result: CaseResult) -> None:
        """A case with one worker gives the scaling of those that have more."""
        for known in self._scaling.add(result) if self._scaling else [result]:
            self._latest[known.id] = known
            self._context.emit(CaseFinished(known))

    def _merge_duplicates(self, case: Case, result: CaseResult) -> None:
        asked, became = case.config, result.config
        twin = self._by_config.setdefault(identity(became), result.id)
        # A case whose option was ignored stays, or its warning would leave with it.
        is_spare = twin != result.id and self._context.preset.compare is None
        if is_spare and asked.get("options") == became.get("options"):
            self._merge([result.id], twin)
        else:
            twin = result.id
        found = self._duplicates.of(asked, became)
        if unstarted := [i for i in found if i in self._pending and i not in self._evidence]:
            self._merge(unstarted, twin)

    def _merge(self, case_ids: list[str], twin: str) -> None:
        self._pending.difference_update(case_ids)
        self._twins.update(dict.fromkeys(case_ids, twin))
        self._context.emit(CasesMerged(case_ids, twin))
