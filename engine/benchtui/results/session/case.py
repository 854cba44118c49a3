"""One case's result. Units are in the names, and an unknown value is None, never 0."""

from typing import Any, Literal

from msgspec import Struct

from benchtui.results.session.data import Audio, Data
from benchtui.results.session.environment import Node
from benchtui.results.session.limits import MaxBatch, Roofline
from benchtui.results.session.parallel import Parallel
from benchtui.results.session.serving import Serving
from benchtui.spec.conversion import Conversion, Output, Quantized, RanAs
from benchtui.spec.estimate import Estimate
from benchtui.spec.profile import Breakdown, Flops, Layer, Line
from benchtui.spec.records import Loading, Memory, Setup, Trained
from benchtui.spec.refusal import FailureStatus
from benchtui.spec.warnings import Notice

Status = Literal["ok", "estimated", "pending"] | FailureStatus
StopReason = Literal[
    "tolerance", "process_spread", "told_apart", "max_time", "iterations", "comparison", "imported"
]
Statistic = Literal["median", "mean", "best_mean"]

FAULTS = ("failed", "crashed", "timeout", "out_of_memory")


class Level(Struct, frozen=True, kw_only=True):
    """One kind of step, where they are uneven."""

    share: float  # of the steps
    time_s: float


class Latency(Struct, frozen=True, kw_only=True):
    median_s: float
    ci_low_s: float | None = None
    ci_high_s: float | None = None
    min_s: float
    max_s: float
    mean_s: float
    mean_ci_low_s: float | None = None
    mean_ci_high_s: float | None = None
    stdev_s: float | None = None
    iqr_s: float | None = None
    p90_s: float | None = None
    p99_s: float | None = None
    # Under a load:
    p90_ci_low_s: float | None = None
    p90_ci_high_s: float | None = None
    p99_ci_low_s: float | None = None
    p99_ci_high_s: float | None = None
    outliers: int
    levels: list[Level] = []  # the quick and the slow steps, if they are uneven
    period_steps: int | None = None  # after which their pattern repeats
    device_median_s: float | None = None
    stop_reason: StopReason
    steps_per_sample: int = 1
    samples_s: list[list[float]] = []  # only an imported case may have none
    warmup_samples_s: list[list[float]] = []
    reference_s: list[float] = []
    cache_reference_s: list[float] = []

    def __post_init__(self) -> None:
        if min(self.reference_s + self.cache_reference_s, default=1) <= 0:
            raise ValueError("a case has a reference that took no time")


class Relative(Struct, frozen=True, kw_only=True):
    """A case's time over that of the first case with which it took turns."""

    reference: str  # that case's id
    ratio: float
    ci_low: float | None = None
    ci_high: float | None = None
    statistic: Statistic = "median"


class Throughput(Struct, frozen=True, kw_only=True):
    samples_per_s: float | None = None
    tokens_per_s: float | None = None
    joules_per_sample: float | None = None


class Generation(Struct, frozen=True, kw_only=True):
    first_token_s: float
    per_token_s: float | None = None
    new_tokens: int
    prefill_tokens_per_s: float | None = None
    decode_tokens_per_s: float | None = None
    first_token_samples_s: list[list[float]] = []
    per_token_samples_s: list[list[float]] = []


class Revision(Struct, frozen=True, kw_only=True):
    commit: str
    subject: str
    dirty: bool = False  # the working tree, with edits on top of that commit


class Requirement(Struct, frozen=True, kw_only=True):
    """In seconds, bytes, samples a second or as a share. An end that is not known is None."""

    name: str
    limit: float
    value: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    verdict: Literal["met", "missed", "unclear"]
    note: str | None = None  # why it cannot be told


class Imported(Struct, frozen=True, kw_only=True):
    """Marks another tool's case, and holds the figures that mean none of benchtui's own."""

    file: str
    time_s: float | None = None  # a step's time, where the file gives one number and no more
    statistic: Statistic | None = None  # which number that is
    memory_bytes: int | None = None  # where the file does not say which memory, or it is the card's

    def __post_init__(self) -> None:
        if self.time_s is not None and not (self.time_s > 0 and self.statistic):
            raise ValueError("an imported time must be above 0, and name its statistic")


class CaseResult(Struct, frozen=True, kw_only=True):
    id: str
    config: dict[str, Any]
    added_as: dict[str, Any] | None = None  # its config, if a plan added it during the run
    status: Status = "pending"
    reason: str | None = None
    hint: str | None = None
    log: str | None = None
    device_name: str | None = None
    node: Node | None = None
    versions: dict[str, str] = {}
    code_hashes: dict[str, str] = {}  # of a builder, and the user's files that it imported
    revision: Revision | None = None
    parameters: int | None = None
    latency: Latency | None = None
    relative: Relative | None = None
    setup: Setup | None = None
    throughput: Throughput | None = None
    generation: Generation | None = None
    serving: Serving | None = None
    data: Data | None = None
    audio: Audio | None = None
    loading: Loading | None = None
    training: Trained | None = None
    memory: Memory | None = None
    parallel: Parallel | None = None
    flops: Flops | None = None
    layers: list[Layer] = []
    breakdown: Breakdown | None = None
    lines: list[Line] = []
    trace: str | None = None  # a file's name, beside the session
    roofline: Roofline | None = None
    max_batch: MaxBatch | None = None
    conversion: Conversion | None = None
    quantized: Quantized | None = None
    ran_as: RanAs | None = None
    output: Output | None = None
    output_error: float | None = None  # from the baseline's with `verify`, else from the original's
    requirements: list[Requirement] = []
    estimate: Estimate | None = None
    imported: Imported | None = None
    warnings: list[Notice] = []

    @property
    def time_s(self) -> float | None:
        """The time of a step to show or plot. Unlike `latency`, it covers imported cases."""
        if self.latency:
            return self.latency.median_s
        return self.imported.time_s if self.imported else None

    @property
    def samples_per_s(self) -> float | None:
        return self.throughput.samples_per_s if self.throughput else None

    @property
    def is_saturated(self) -> bool:
        """It has a rate, and no latency."""
        return bool(self.serving and self.serving.saturated)

    @property
    def has_uneven_steps(self) -> bool:
        """Then the mean leads, and not the median."""
        return bool(self.latency and (self.latency.levels or (self.data and self.data.by_length)))

    @property
    def leading_statistic(self) -> Statistic | None:
        return "mean" if self.has_uneven_steps else self.statistic

    @property
    def leading_time_s(self) -> float | None:
        return self.latency.mean_s if self.latency and self.has_uneven_steps else self.time_s

    @property
    def statistic(self) -> Statistic | None:
        """What `time_s` is."""
        if self.latency:
            return "median"
        return self.imported.statistic if self.imported else None

    def __post_init__(self) -> None:
        """A pass with no number, or a failure with no reason, can be neither made nor read."""
        if self.status == "ok":
            samples = self.latency.samples_s if self.latency else []
            if self.imported:
                has_number = self.time_s or self.memory or self.imported.memory_bytes
            else:
                has_number = bool(samples) or self.is_saturated
            if not (has_number and all(samples)):
                raise ValueError(f"case {self.id} is ok but has no timing")
            if self.latency and not min([self.latency.median_s, *map(min, samples)]) > 0:
                raise ValueError(f"case {self.id} has a step that took no time")
        elif self.status == "estimated":
            if self.estimate is None or self.latency or self.memory:
                raise ValueError(f"case {self.id} must have an estimate, and no measurement")
        elif self.status != "pending" and not self.reason:
            raise ValueError(f"case {self.id} is {self.status} but has no reason")
