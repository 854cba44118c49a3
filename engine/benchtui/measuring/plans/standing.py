"""Where a run stands: its cases, its comparisons, and what is known of each."""

from collections.abc import Container, Iterable, Iterator, Mapping
from typing import NamedTuple, Self

from benchtui.measuring.plans.duplicates import Duplicates
from benchtui.preset.cases import Case, planned_cases
from benchtui.preset.pairs import Pair, find_pairs
from benchtui.preset.schema import Preset
from benchtui.preset.support import known_obstacles
from benchtui.results.session.case import CaseResult
from benchtui.results.session.model import Comparison
from benchtui.results.session.tuning import Tuning
from benchtui.spec.axes import Config
from benchtui.spec.identity import identity
from benchtui.spec.refusal import Unsupported


class Merge(NamedTuple):
    case_ids: list[str]
    into: str


class Standing:
    """A plan only reads it. Whoever carries out the plan keeps it up to date."""

    def __init__(
        self,
        preset: Preset,
        cases: Iterable[Case],
        pairs: Iterable[Pair] = (),
        obstacles: Mapping[str, Unsupported] | None = None,
    ) -> None:
        self.preset = preset
        self.cases = {case.id: case for case in cases}
        self.pairs = list(pairs)
        self.planned_comparisons = len(self.pairs)  # of the whole session, for the error rate
        self.obstacles = obstacles or {}
        self.results: dict[str, CaseResult] = {}  # the latest of each case that has ended
        self.compared: dict[Pair, Comparison] = {}
        self.tuning: Tuning | None = None  # as an earlier run left it
        self.twins: dict[str, str] = {}  # the case that each merged one turned out to repeat
        self.kept: set[str] = set()  # they run only for a comparison, and keep their numbers
        self.given_up: set[str] = set()  # they will not run again
        self._duplicates = Duplicates(self.cases.values())
        self._first_alike: dict[str, str] = {}  # by the identity of what ran

    @classmethod
    def at_start(cls, preset: Preset) -> Self:
        """Raises `InputError` if the preset makes no case."""
        cases = planned_cases(preset)
        obstacles = known_obstacles(preset, cases)
        runnable = [case for case in cases if case.id not in obstacles]
        return cls(preset, cases, find_pairs(preset, runnable), obstacles)

    def has_number(self, case_id: str) -> bool:
        return case_id in self.results and self.results[case_id].status == "ok"

    def can_run(self, case_id: str) -> bool:
        return not (case_id in self.given_up or case_id in self.twins)

    def needs_number(self, case_id: str) -> bool:
        return self.can_run(case_id) and not self.has_number(case_id)

    def is_pending(self, case_id: str) -> bool:
        return self.can_run(case_id) and case_id not in self.results

    def twin_of(self, case_id: str) -> str:
        """The case itself, unless it was merged."""
        return self.twins.get(case_id, case_id)

    def needs_comparison(self, pair: Pair) -> bool:
        is_open = pair.baseline != pair.candidate and pair not in self.compared
        return is_open and all(map(self.can_run, pair))

    def open_pairs(self) -> list[Pair]:
        pairs = dict.fromkeys(Pair(*map(self.twin_of, pair)) for pair in self.pairs)
        return [pair for pair in pairs if self.needs_comparison(pair)]

    def remaining(self) -> list[Case]:
        """Those with no result, or needed as a side of a comparison."""
        sides = {case_id for pair in self.open_pairs() for case_id in pair}
        return [c for c in self.cases.values() if self.is_pending(c.id) or c.id in sides]

    def record(self, result: CaseResult) -> None:
        self.results[result.id] = result
        # A case that was only skipped may still be wanted by a later comparison.
        if result.status not in ("ok", "cancelled"):
            self.given_up.add(result.id)

    def keep(self, result: CaseResult) -> None:
        self.results[result.id] = result
        self.kept.add(result.id)
        self._first_alike.setdefault(identity(result.config), result.id)

    def merge(self, case_ids: Iterable[str], into: str) -> None:
        self.twins.update(dict.fromkeys(case_ids, into))

    def repeats_of(self, case_id: str, became: Config) -> list[str]:
        """The other cases that would turn out as this one has."""
        found = self._duplicates.of(self.cases[case_id].config.table, became.table)
        return [other for other in found if other != case_id]

    def merge_repeats_of(self, result: CaseResult, started: Container[str]) -> Iterator[Merge]:
        """Only a worker can tell that `auto` is `cpu`, and so that two cases are one."""
        asked, became = self.cases[result.id].config.table, result.config
        twin = self._first_alike.setdefault(identity(became), result.id)
        # A case whose option was ignored stays, or its warning would leave with it.
        is_spare = self.preset.compare is None and asked.get("options") == became.get("options")
        if twin != result.id and is_spare:
            self.merge([result.id], twin)
            yield Merge([result.id], twin)
        else:
            twin = result.id
        found = self._duplicates.of(asked, became)
        if unstarted := [i for i in found if self.is_pending(i) and i not in started]:
            self.merge(unstarted, twin)
            yield Merge(unstarted, twin)
