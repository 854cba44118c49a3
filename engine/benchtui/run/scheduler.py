"""Takes a preset's cases in order, alone or in pairs, until each has a status."""

from collections import defaultdict

from benchtui.preset.cases import Case, identity
from benchtui.preset.pairs import find_pairs
from benchtui.preset.support import known_obstacle
from benchtui.results.session import CaseResult
from benchtui.results.verdicts import error_rate
from benchtui.run.context import RunContext
from benchtui.run.control import CaseEnded
from benchtui.run.events import CaseFinished, CasesMerged, CaseStarted, ComparisonUpdated
from benchtui.run.evidence import Evidence
from benchtui.run.paired import PairedRun
from benchtui.run.solo import measure_alone
from benchtui.run.verification import verify

Job = tuple[str, ...]  # the id of one case, or those of a baseline and a candidate

# Any value of these is dropped alike. Another axis may be dropped at one value and refused at
# the next, so those cases run, and merge afterwards.
_SHAPES = ("sequence_length", "image_size")


class Scheduler:
    def __init__(self, context: RunContext, cases: list[Case]) -> None:
        self._context = context
        self._pending = {case.id: case for case in cases}
        self._evidence: dict[str, Evidence] = {}  # of cases that a later job may add to
        self._twins: dict[str, str] = {}  # the case that each merged one turned out to repeat
        self._by_config: dict[str, str] = {}
        self._alpha = 0.0

    def run(self) -> None:
        context = self._context
        for case in list(self._pending.values()):
            if obstacle := known_obstacle(case):
                ending = CaseEnded(obstacle.status, obstacle.reason, obstacle.hint)
                self._finish(Evidence(case).failure(ending))
        jobs = self._plan_jobs()
        context.pace.jobs = len(jobs)
        done: set[Job] = set()
        for planned in jobs:
            if context.control.stopping:
                return
            job = tuple(dict.fromkeys(self._twins.get(case_id, case_id) for case_id in planned))
            if job in done or (len(job) == 1 and job[0] not in self._pending):
                context.pace.jobs -= 1
                continue
            done.add(job)
            context.control.skipping = False
            context.pace.start_job()
            self._run_job(job)
            context.pace.finish_job()

    def _plan_jobs(self) -> list[Job]:
        preset = self._context.preset
        pairs = find_pairs(preset, list(self._pending.values()))
        self._alpha = error_rate(len(pairs), bool(preset.compare and preset.compare.fail_on_slower))
        paired: dict[str, list[Job]] = defaultdict(list)
        for pair in pairs:
            paired[pair.baseline.id].append((pair.baseline.id, pair.candidate.id))
            paired.setdefault(pair.candidate.id, [])
        return [job for case_id in self._pending for job in paired.get(case_id, [(case_id,)])]

    def _run_job(self, job: Job) -> None:
        for case_id in job:
            if case_id not in self._evidence:
                self._evidence[case_id] = Evidence(self._pending[case_id])
        sides = [self._evidence[i] for i in job if self._evidence[i].ending is None]
        for side in sides:
            self._context.emit(CaseStarted(side.case.id))
        if len(sides) == 2:
            self._compare(*sides)
        elif sides:
            self._complete(sides[0])

    def _compare(self, baseline: Evidence, candidate: Evidence) -> None:
        context = self._context
        try:
            comparison = PairedRun(context, baseline, candidate, self._alpha).compare()
        except CaseEnded as ending:
            self._salvage([baseline, candidate], ending)
            return
        if context.preset.profile.verify and candidate.config["mode"] != "load":
            verify(context, baseline, candidate)
        for side in (baseline, candidate):
            self._complete(side)
        context.emit(ComparisonUpdated(comparison, final=True))

    def _salvage(self, sides: list[Evidence], ending: CaseEnded) -> None:
        """One side has failed, and the other still gets its number. A skip is for both."""
        for side in sorted(sides, key=lambda side: side.ending is None):
            if ending.status == "cancelled":
                side.ending = None  # a later comparison may still want it
            if side.ending or (ending.status == "cancelled" and not self._has_enough(side)):
                self._finish(side.failure(ending))
            else:
                self._complete(side)

    def _complete(self, evidence: Evidence) -> None:
        was_paired = self._has_enough(evidence)
        result = (
            evidence.result("comparison") if was_paired else measure_alone(self._context, evidence)
        )
        self._finish(result)
        if result.status == "ok":
            self._merge_duplicates(evidence.case, result, was_paired)
        if self._context.preset.compare is None:
            del self._evidence[result.id]

    def _has_enough(self, evidence: Evidence) -> bool:
        return len(evidence.records) >= self._context.preset.measure.processes

    def _finish(self, result: CaseResult) -> None:
        self._pending.pop(result.id, None)
        self._context.emit(CaseFinished(result))

    def _merge_duplicates(self, case: Case, result: CaseResult, was_paired: bool) -> None:
        """Only a worker can tell that `auto` is `cpu`, or that a hub model reads no text."""
        asked, became = case.config, result.config
        twin = self._by_config.setdefault(identity(became), result.id)
        # A case whose option was ignored stays, or its warning would leave with it.
        is_spare = twin != result.id and not was_paired and self._context.preset.compare is None
        if is_spare and asked.get("options") == became.get("options"):
            self._merge([result.id], twin)
        else:
            twin = result.id
        dropped = [axis for axis in _SHAPES if axis in asked and axis not in became]
        resolved = [axis for axis in became if asked.get(axis) == "auto" != became[axis]]
        if not (dropped or resolved):
            return
        rest = identity(asked, (*dropped, *resolved))
        duplicates = [
            other.id
            for other in self._pending.values()
            if other.model.name == case.model.name
            and other.id not in self._evidence
            and all(other.config.get(axis) in ("auto", became[axis]) for axis in resolved)
            and identity(other.config, (*dropped, *resolved)) == rest
        ]
        if duplicates:
            self._merge(duplicates, twin)

    def _merge(self, case_ids: list[str], twin: str) -> None:
        for case_id in case_ids:
            self._pending.pop(case_id, None)
            self._twins[case_id] = twin
        self._context.emit(CasesMerged(case_ids, twin))
