"""What a case's processes have found so far."""

from collections import defaultdict
from dataclasses import dataclass, field

from benchtui.measuring.activity import Observations
from benchtui.measuring.control import CaseEnded
from benchtui.measuring.scenarios.steps.rank_figures import RankTimes
from benchtui.preset.cases import Case
from benchtui.results.session.limits import MaxBatch
from benchtui.results.statistics.doubts import Conditions
from benchtui.spec.axes import Config
from benchtui.spec.profile import Breakdown, Counts, Layer, Line
from benchtui.spec.protocol import Findings, SeriesName
from benchtui.spec.warnings import Notice


@dataclass
class ProcessRecord:
    """One process. Only its own trial writes to it."""

    seen: Observations = field(default_factory=Observations)
    first_step_s: float = 0.0
    warmup_s: list[float] = field(default_factory=list)
    steps_per_sample: int = 1
    samples_s: list[float] = field(default_factory=list)
    series: dict[SeriesName, list[float]] = field(default_factory=lambda: defaultdict(list))
    ranks: RankTimes = field(default_factory=RankTimes)
    reference_s: list[float] = field(default_factory=list)
    joules_per_step: float | None = None
    notices: list[Notice] = field(default_factory=list)
    is_finished: bool = False
    ending: CaseEnded | None = None

    @property
    def findings(self) -> Findings:
        return self.seen.findings


@dataclass
class ProfileRecord:
    counts: Counts | None = None
    layers: list[Layer] = field(default_factory=list)
    breakdown: Breakdown | None = None
    lines: list[Line] = field(default_factory=list)
    trace: str | None = None
    peak_flops_per_s: float | None = None
    peak_bytes_per_s: float | None = None
    max_batch: MaxBatch | None = None
    notices: list[Notice] = field(default_factory=list)


@dataclass(frozen=True)
class Verification:
    error: float | None = None
    notices: tuple[Notice, ...] = ()


class Measurements:
    def __init__(self, case: Case, started_s: float, *, wants_profile: bool = True) -> None:
        self.case = case
        self.started_s = started_s
        self.profile = None if wants_profile else ProfileRecord()  # None until it is taken
        self.verification = Verification()
        self._attempts: list[ProcessRecord] = []

    def new_record(self) -> ProcessRecord:
        self._attempts.append(ProcessRecord())
        return self._attempts[-1]

    def forget_ending(self) -> None:
        """It has been dealt with, and the case may run again."""
        for attempt in self._attempts:
            attempt.ending = None

    @property
    def ending(self) -> CaseEnded | None:
        return self._attempts[-1].ending if self._attempts else None

    @property
    def records(self) -> list[ProcessRecord]:
        """Of the processes that finished."""
        return [attempt for attempt in self._attempts if attempt.is_finished]

    @property
    def findings(self) -> Findings:
        """The first finished process's, or else the last one's."""
        known = [*self.records, *reversed(self._attempts)]
        return known[0].findings if known else Findings()

    @property
    def config(self) -> Config:
        """The case's axes, as far as its workers have resolved them."""
        return self.case.config.changed(**self.findings.resolved)

    @property
    def log(self) -> str:
        return next((one.seen.log for one in reversed(self._attempts) if one.seen.log), "")

    @property
    def samples_s(self) -> list[list[float]]:
        return [record.samples_s for record in self.records]

    @property
    def conditions(self) -> Conditions:
        total = Conditions()
        for record in self.records:
            total.add(record.seen.conditions)
        return total

    def series(self, name: SeriesName) -> list[list[float]]:
        return [record.series[name] for record in self.records if record.series.get(name)]
