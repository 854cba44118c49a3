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

# Any value of these is dropped alike. Another axis may be dropped at one value and refused at
# the next, so those cases run, and merge afterwards.
_SHAPES = ("sequence_length", "image_size")


class Scheduler:
    def __init__(self, context: RunContext, cases: list[Case]) -> None:
        self._context = context
        self._pending = {case.id: case for case in cases}
        self._candidates: dict[str, list[Case]] = defaultdict(list)  # by baseline
        self._measured: dict[str, str] = {}  # case ids by resolved config
        self._alpha = 0.0

    def run(self) -> None:
        preset = self._context.preset
        for case in list(self._pending.values()):
            if obstacle := known_obstacle(case):
                ending = CaseEnded(obstacle.status, obstacle.reason, obstacle.hint)
                self._finish(Evidence(case).failure(ending))
        pairs = find_pairs(preset, list(self._pending.values()))
        for pair in pairs:
            self._candidates[pair.baseline.id].append(pair.candidate)
        self._alpha = error_rate(len(pairs), bool(preset.compare and preset.compare.fail_on_slower))
        self._context.pace.jobs = len(self._pending) - len(self._candidates)

        in_pairs = {pair.candidate.id for pair in pairs}
        for case in [case for case in self._pending.values() if case.id not in in_pairs]:
            if case.id in self._pending and not self._context.control.stopping:
                self._run_with_candidates(Evidence(case))

    def _run_with_candidates(self, baseline: Evidence) -> None:
        self._context.emit(CaseStarted(baseline.case.id))
        if baseline.case.id not in self._candidates:
            self._job(baseline, None)
        for case in self._candidates[baseline.case.id]:
            if not self._context.control.stopping:
                self._context.emit(CaseStarted(case.id))
                self._job(Evidence(case), baseline)

    def _job(self, evidence: Evidence, baseline: Evidence | None) -> None:
        context = self._context
        context.control.skipping = False
        context.pace.start_job()
        if baseline is None:
            result = measure_alone(context, evidence)
            self._finish(result)
            self._merge_duplicates(evidence, result)
        elif baseline.ending is not None:
            self._finish(measure_alone(context, evidence))
        else:
            self._compare(baseline, evidence)
        context.pace.finish_job()

    def _compare(self, baseline: Evidence, candidate: Evidence) -> None:
        context = self._context
        try:
            comparison = PairedRun(context, baseline, candidate, self._alpha).compare()
        except CaseEnded as ending:
            self._salvage(baseline, candidate, ending)
            return
        if context.preset.profile.verify and candidate.config["mode"] != "load":
            verify(context, baseline, candidate)
        self._finish(baseline.result("comparison"))
        self._finish(candidate.result("comparison"))
        context.emit(ComparisonUpdated(comparison, final=True))

    def _salvage(self, baseline: Evidence, candidate: Evidence, ending: CaseEnded) -> None:
        """One side has failed, and the other still gets its number."""
        if ending.status == "cancelled":
            baseline.ending = None
            self._finish(candidate.failure(ending))
            # A baseline that has its number already keeps it.
            has_number = len(baseline.records) >= self._context.preset.measure.processes
            self._finish(baseline.result("comparison") if has_number else baseline.failure(ending))
            return
        failed, other = (baseline, candidate) if baseline.ending else (candidate, baseline)
        self._finish(failed.failure(ending))
        if len(other.records) >= self._context.preset.measure.processes:
            self._finish(other.result("comparison"))
        else:
            self._finish(measure_alone(self._context, other))

    def _finish(self, result: CaseResult) -> None:
        self._pending.pop(result.id, None)
        self._context.emit(CaseFinished(result))

    def _merge_duplicates(self, evidence: Evidence, result: CaseResult) -> None:
        """Only a worker can tell that `auto` is `cpu`, or that a hub model reads no text."""
        if result.status != "ok":
            return
        asked, became = evidence.case.config, result.config
        if (twin := self._measured.setdefault(identity(became), result.id)) != result.id:
            self._context.emit(CasesMerged([result.id], twin))
        dropped = tuple(axis for axis in asked if axis not in became and axis in _SHAPES)
        resolved = [axis for axis in became if asked.get(axis) != became[axis]]
        if not (dropped or resolved):
            return

        def is_duplicate(other: Case) -> bool:
            return (
                other.id not in self._candidates
                and identity(other.config, (*dropped, *resolved)) == same_rest
                and all(other.config.get(a) in (asked.get(a), became[a]) for a in resolved)
            )

        same_rest = identity(asked, (*dropped, *resolved))
        paired = {case.id for cases in self._candidates.values() for case in cases}
        siblings = (c for c in self._pending.values() if c.model.name == became["model"])
        if merged := [c.id for c in siblings if c.id not in paired and is_duplicate(c)]:
            for case_id in merged:
                del self._pending[case_id]
            self._context.pace.jobs -= len(merged)
            self._context.emit(CasesMerged(merged, twin))
