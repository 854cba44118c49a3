"""Brings the results of all jobs into one session, and knows what that still lacks."""

from collections import defaultdict

from msgspec.structs import replace

from benchtui.measuring.context import RunContext
from benchtui.measuring.events import (
    CaseFinished,
    CasesMerged,
    ComparisonUpdated,
    Event,
    RunWarning,
)
from benchtui.measuring.slurm.hardware import differences
from benchtui.measuring.slurm.shares import IdPair
from benchtui.preset.cases import Case, identity
from benchtui.preset.placement import placed_obstacle, placed_pairs
from benchtui.preset.secrets import Secrets
from benchtui.results.session import FAULTS, CaseResult, Comparison, Node, Notice
from benchtui.worker.terms import FailureStatus

_UNLIKE = "unlike_nodes"


class Ledger:
    def __init__(self, context: RunContext, cases: list[Case]) -> None:
        self._context = context
        self._secrets = Secrets(context.preset.to_table())
        self._cases = {case.id: case for case in cases}
        earlier = context.earlier
        self.measured = dict(earlier.results) if earlier else {}
        self._open = set(self._cases) - set(self.measured)
        self._compared = set(earlier.compared if earlier else ())
        self._is_retry = bool(earlier and earlier.retry)
        self._twins: dict[str, str] = {}
        self._by_config: dict[str, list[str]] = defaultdict(list)
        for result in self.measured.values():
            self._by_config[identity(self._secrets.hide(result.config))].append(result.id)
        self._first_node = next((r.node for r in self.measured.values() if r.node), None)
        self._warned: set[str] = set()
        obstacles = {i: placed_obstacle(context.preset, self._cases[i]) for i in self._open}
        self._obstacles = {i: obstacles[i] for i in self._cases if obstacles.get(i)}
        runnable = [case for case in cases if case.id not in self._obstacles]
        pairs = earlier.pairs if earlier else placed_pairs(context.preset, runnable)
        self._pairs = [(pair.baseline.id, pair.candidate.id) for pair in pairs]
        self.planned_pairs = earlier.planned_pairs if earlier else len(pairs)

    def expects(self, event: Event) -> bool:
        """An inherited job may still run a case that a resume has merged away."""
        match event:
            case CaseFinished(result):
                ids = [result.id]
            case ComparisonUpdated(found):
                ids = [found.baseline, found.candidate]
            case _:
                ids = [getattr(event, "case_id", "")]
        return all(i in self._cases or i in self.measured for i in ids if i)

    def refuse_obstacles(self) -> None:
        with self._context.at_once():
            for case_id, found in self._obstacles.items():
                assert found is not None
                self.fail(case_id, found.status, found.reason, found.hint)

    def lacking(self, taken: set[str]) -> tuple[list[Case], list[IdPair]]:
        """The cases and comparisons still to make, apart from those of the `taken` cases."""
        usable = (self._open | set(self.measured)) - taken
        sides = ((self._twins.get(a, a), self._twins.get(b, b)) for a, b in self._pairs)
        pairs = [
            (a, b)
            for a, b in dict.fromkeys(sides)
            if a != b and (a, b) not in self._compared and {a, b} <= usable
        ]
        needed = (self._open - taken).union(*pairs)
        return [case for case in self._cases.values() if case.id in needed], pairs

    def fail(
        self,
        case_id: str,
        status: FailureStatus,
        reason: str,
        hint: str,
        *,
        node: Node | None = None,
        log: str | None = None,
    ) -> None:
        """A case that already has its result keeps it."""
        if case_id in self._open:
            self._open.remove(case_id)
            config = self._cases[case_id].config
            result = CaseResult(
                id=case_id,
                config=config,
                status=status,
                reason=reason,
                hint=hint,
                node=node,
                log=log,
            )
            self._context.emit(CaseFinished(result))
        elif case_id in self.measured:
            self._context.emit(CaseFinished(self.measured[case_id]))

    def take(self, event: Event, node: Node | None, *, is_old: bool) -> None:
        """An old event is from before this run, and the session may have it already."""
        match event:
            case CaseFinished(result):
                is_void = result.status == "cancelled" or (
                    self._is_retry and result.status in FAULTS
                )
                if not (is_old and (is_void or not self._is_wanted(result))):
                    self._take_result(replace(result, node=result.node or node))
            case CasesMerged(case_ids, into):
                self._merge(case_ids, into)
            case ComparisonUpdated(comparison):
                self._take_comparison(comparison)

    def _is_wanted(self, result: CaseResult) -> bool:
        """A baseline is sent again after each comparison, with more samples."""
        if (known := self.measured.get(result.id)) is None:
            return result.id in self._open
        return _processes(result) > _processes(known) or (
            result.output_error is not None and known.output_error is None
        )

    def _take_result(self, result: CaseResult) -> None:
        is_new = result.id not in self.measured
        self._open.discard(result.id)
        self.measured.pop(result.id, None)
        if result.status == "ok":
            result = self.measured[result.id] = self._with_notice(result)
        self._context.emit(CaseFinished(result))
        if result.status == "ok" and is_new and self._context.preset.compare is None:
            self._merge_across_jobs(result)

    def _take_comparison(self, comparison: Comparison) -> None:
        if (pair := (comparison.baseline, comparison.candidate)) not in self._compared:
            self._compared.add(pair)
            self._context.emit(ComparisonUpdated(comparison, final=True))

    def _with_notice(self, result: CaseResult) -> CaseResult:
        node, first = result.node, self._first_node or result.node
        self._first_node = first
        if not (node and first) or any(notice.code == _UNLIKE for notice in result.warnings):
            return result
        if not (unlike := "; ".join(differences(node, first))):
            return result
        message = (
            f"Node {node.name} is unlike {first.name}, where other cases ran: {unlike}. Do not "
            "compare numbers across them. slurm.constraint keeps the jobs on like nodes."
        )
        if unlike not in self._warned:
            self._warned.add(unlike)
            self._context.emit(RunWarning(message))
        return replace(result, warnings=[*result.warnings, Notice(_UNLIKE, message)])

    def _merge_across_jobs(self, result: CaseResult) -> None:
        """As on one machine, cases that turned out the same become the first of them."""
        same = self._by_config[identity(result.config)]
        for other in (self.measured[i] for i in same if i in self.measured):
            first, later = sorted((other, result), key=lambda case: int(case.id))
            if self._is_spare(later) and not _are_unlike(first, later):
                self._merge([later.id], first.id)
                break
        same.append(result.id)

    def _is_spare(self, result: CaseResult) -> bool:
        """A case whose option was ignored stays, or its warning would leave with it."""
        asked = self._cases.get(result.id)
        options = asked and self._secrets.hide(asked.config).get("options")
        return asked is not None and options == result.config.get("options")

    def _merge(self, case_ids: list[str], into: str) -> None:
        into = self._twins.get(into, into)
        if present := [
            i for i in case_ids if i != into and (i in self._open or i in self.measured)
        ]:
            for case_id in present:
                self._open.discard(case_id)
                self.measured.pop(case_id, None)
                self._twins[case_id] = into
            self._context.emit(CasesMerged(present, into))


def _processes(result: CaseResult) -> int:
    return len(result.latency.samples_s) if result.latency else 0


def _are_unlike(one: CaseResult, other: CaseResult) -> bool:
    return not (one.node and other.node) or bool(differences(one.node, other.node))
