"""What a case's processes have found so far."""

from collections import defaultdict
from dataclasses import dataclass, field

from benchtui.measuring.activity import Observations
from benchtui.measuring.control import CaseEnded
from benchtui.measuring.scenarios.steps.rank_figures import RankTimes
from benchtui.measuring.scenarios.steps.stopping import EVEN, Rhythm
from benchtui.preset.cases import Case
from benchtui.results.session.case import Revision
from benchtui.results.session.limits import MaxBatch
from benchtui.results.statistics.doubts import Conditions
from benchtui.results.statistics.unevenness import NOTABLE_SHARE, are_uneven, has_period, slow_share
from benchtui.spec.axes import Config
from benchtui.spec.conversion import Conversion, Converted, Made, Output
from benchtui.spec.profile import Breakdown, Counts, Layer, Line
from benchtui.spec.protocol import Findings, SeriesName
from benchtui.spec.warnings import Notice, Warn

_NOTABLE_WAIT = 0.02  # of the time


@dataclass(eq=False)
class ProcessRecord:
    """One process. Only its own trial writes to it."""

    seen: Observations = field(default_factory=Observations)
    setup_s: float = 0.0  # from its start to the end of its warm-up
    first_step_s: float = 0.0
    warmup_s: list[float] = field(default_factory=list)
    steps_per_sample: int = 1
    samples_s: list[float] = field(default_factory=list)
    turns_s: dict[int, list[float]] = field(default_factory=dict)  # the same, by cycle of turns
    lead_ins_s: list[float] = field(default_factory=list)
    # Every sample since the first step, timed or not, in which a pattern would show.
    in_order_s: list[float] = field(default_factory=list)
    reset_s: float = 0.0  # between the timed steps
    has_converged: bool = False
    series: dict[SeriesName, list[float]] = field(default_factory=lambda: defaultdict(list))
    ranks: RankTimes = field(default_factory=RankTimes)
    reference_s: list[float] = field(default_factory=list)
    cache_reference_s: list[float] = field(default_factory=list)
    joules_per_step: float | None = None
    notices: list[Notice] = field(default_factory=list)
    is_finished: bool = False
    ending: CaseEnded | None = None

    @property
    def findings(self) -> Findings:
        return self.seen.findings

    @property
    def spent_s(self) -> float:
        """Of the budget for timed steps."""
        return (sum(self.samples_s) + sum(self.lead_ins_s)) * self.steps_per_sample + self.reset_s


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
    differs: bool = False
    has_failed: bool = False  # as against sides that cannot be checked

    def error_with(self, output: Output | None) -> float | None:
        """The larger of this and the case's own, from its original."""
        errors = (self.error, output.error if output else None)
        return max((error for error in errors if error is not None), default=None)


@dataclass(frozen=True)
class Preparation:
    """Of a converted or quantised case."""

    converted: Converted | None
    data: str  # as in its orders
    output: Output
    conversion: Conversion | None
    made: Made | None


class Measurements:
    def __init__(
        self, case: Case, started_s: float, *, wants_profile: bool, chooses_steps: bool
    ) -> None:
        self.case = case
        self.started_s = started_s
        self.revision: Revision | None = None
        self.profile = None if wants_profile else ProfileRecord()  # None until it is taken
        self.verification = Verification()
        self.preparation: Preparation | None = None
        self.rhythm = EVEN
        self.has_been_paused = False  # to see whether it gains from that
        self.scoutings = 0
        self.may_be_scouted = True
        self.percentile_helpings = 1  # of the samples that a required percentile needs
        self.steps_per_sample: int | None = None  # the same in all its processes
        self.pass_steps: int | None = None  # over its data
        self.data_hash: str | None = None
        self.needs_room = False  # it cannot run beside another worker
        self.cold_ratios: list[float] = []  # a turn's lead-in against the steps after it
        self._chooses_steps = chooses_steps  # and the user has not given their number
        self._attempts: list[ProcessRecord] = []

    def new_record(self) -> ProcessRecord:
        self._attempts.append(ProcessRecord())
        return self._attempts[-1]

    def start_again(self, rhythm: Rhythm) -> None:
        """What has been timed so far was timed in the wrong way for such steps."""
        self.rhythm = rhythm
        for attempt in self._attempts:
            attempt.is_finished = False

    def forget_ending(self) -> None:
        """It has been dealt with, and the case may run again."""
        for attempt in self._attempts:
            attempt.ending = None

    @property
    def ending(self) -> CaseEnded | None:
        return self._attempts[-1].ending if self._attempts else None

    @property
    def records(self) -> list[ProcessRecord]:
        """Of the processes that finished, and count."""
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
    def has_gpu_neighbour(self) -> bool:
        return any(attempt.seen.has_gpu_neighbour for attempt in self._attempts[-1:])

    @property
    def first_timed(self) -> ProcessRecord:
        """Whether or not its samples count, it alone met the compiler's cache as it was."""
        return next(attempt for attempt in self._attempts if attempt.samples_s)

    @property
    def samples_s(self) -> list[list[float]]:
        return [record.samples_s for record in self.records]

    @property
    def may_hide_slow_steps(self) -> bool:
        """Only a user's own code keeps count of its steps."""
        is_open = self._chooses_steps and not self.rhythm.is_uneven
        return is_open and self.case.model.kind == "builder"

    @property
    def is_uneven(self) -> bool:
        """Where no process could be scouted, the samples themselves must show it."""
        if self.rhythm.is_uneven:
            return bool(self.rhythm.steps) or self._bears_out_its_rhythm()
        return not self.scoutings and are_uneven(self.samples_s)

    def _bears_out_its_rhythm(self) -> bool:
        """One process was scouted, and a noisy spell can pass for a rhythm there."""
        if slow_share([step for one in self.samples_s for step in one]) >= NOTABLE_SHARE:
            return True
        period = self.rhythm.period
        repeating = [
            record for record in self.records if period and has_period(record.in_order_s, period)
        ]
        return len(repeating) > len(self.records) / 2

    @property
    def conditions(self) -> Conditions:
        total = Conditions()
        for record in self.records:
            total.add(record.seen.conditions)
        return total

    def lacks_batches_of(self, other: "Measurements") -> bool:
        """It has only the first of a loader's batches, and the other's differ or are waited for."""
        if Warn.LOADER_LEFT_OUT.code not in self.findings.warnings:
            return False
        waits_s = sum(map(sum, other.series("wait_s")))
        has_waits = waits_s > _NOTABLE_WAIT * sum(map(sum, other.samples_s))
        return has_waits or other.findings.typical_length is not None

    def series(self, name: SeriesName) -> list[list[float]]:
        return [record.series[name] for record in self.records if record.series.get(name)]
