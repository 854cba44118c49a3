"""The saved record of one run. Units are in the names, and an unknown value is None, never 0."""

from typing import Any, Literal

from msgspec import Struct

from benchtui.results.parallel import Parallel
from benchtui.results.profile import Breakdown, Flops, Layer, Line, MaxBatch, Roofline
from benchtui.results.records import record
from benchtui.results.scaling import Scaling
from benchtui.worker.terms import FailureStatus

FORMAT = "benchtui-session"
VERSION = 1

Status = Literal["ok", "pending"] | FailureStatus
StopReason = Literal[
    "tolerance", "process_spread", "max_time", "iterations", "comparison", "imported"
]
Statistic = Literal["median", "mean", "best_mean"]
State = Literal["running", "complete", "interrupted"]
Verdict = Literal["faster", "slower", "same", "unclear"]

FAULTS = ("failed", "crashed", "timeout", "out_of_memory")


class Latency(Struct, frozen=True, kw_only=True):
    median_s: float
    ci_low_s: float | None = None
    ci_high_s: float | None = None
    min_s: float
    max_s: float
    mean_s: float
    stdev_s: float | None = None
    iqr_s: float | None = None
    p90_s: float | None = None
    p99_s: float | None = None
    outliers: int
    device_median_s: float | None = None
    stop_reason: StopReason
    steps_per_sample: int = 1
    samples_s: list[list[float]] = []  # only an imported case may have none
    warmup_samples_s: list[list[float]] = []
    reference_s: list[float] = []


class Setup(Struct, frozen=True, kw_only=True):
    build_s: float | None = None
    first_step_s: float | None = None
    warmup_steps: int | None = None
    compile_s: float | None = None
    compile_cache: str | None = None
    graphs: int | None = None
    graph_breaks: int | None = None
    recompiles: int | None = None


class Throughput(Struct, frozen=True, kw_only=True):
    samples_per_s: float | None = None
    tokens_per_s: float | None = None
    joules_per_sample: float | None = None


class Generation(Struct, frozen=True, kw_only=True):
    first_token_s: float
    per_token_s: float | None = None
    new_tokens: int
    first_token_samples_s: list[list[float]] = []
    per_token_samples_s: list[list[float]] = []


class Loading(Struct, frozen=True, kw_only=True):
    file_bytes: int | None = None
    file_cache: str | None = None


class TimelinePoint(Struct, frozen=True, kw_only=True):
    time_s: float
    phase: str
    host_bytes: int | None = None
    device_bytes: int | None = None


class Memory(Struct, frozen=True, kw_only=True):
    host_peak_bytes: int | None = None
    host_delta_bytes: int | None = None
    host_build_peak_bytes: int | None = None
    device_allocated_bytes: int | None = None
    device_reserved_bytes: int | None = None
    device_process_bytes: int | None = None
    weights_bytes: int | None = None
    gradients_bytes: int | None = None
    optimizer_bytes: int | None = None
    activations_bytes: int | None = None
    overhead_bytes: int | None = None
    timeline: list[TimelinePoint] = []


class Notice(Struct, frozen=True):
    """A warning about a number. The message says what to do."""

    code: str
    message: str


class Gpu(Struct, frozen=True, kw_only=True):
    name: str | None = None
    uuid: str | None = None
    memory_bytes: int | None = None


class Environment(Struct, frozen=True, kw_only=True):
    cpu: str | None = None
    cores: int | None = None
    memory_bytes: int | None = None
    gpus: list[Gpu] = []
    driver: str | None = None
    os: str | None = None
    python: str | None = None
    libraries: dict[str, str] = {}
    variables: dict[str, str] = {}
    git_commit: str | None = None
    git_dirty: bool | None = None


class Node(Struct, frozen=True, kw_only=True):
    """The machine of a cluster on which a case ran."""

    name: str
    job_id: str | None = None
    environment: Environment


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
    status: Status = "pending"
    reason: str | None = None
    hint: str | None = None
    log: str | None = None
    device_name: str | None = None
    node: Node | None = None
    versions: dict[str, str] = {}
    parameters: int | None = None
    latency: Latency | None = None
    setup: Setup | None = None
    throughput: Throughput | None = None
    generation: Generation | None = None
    loading: Loading | None = None
    memory: Memory | None = None
    parallel: Parallel | None = None
    flops: Flops | None = None
    layers: list[Layer] = []
    breakdown: Breakdown | None = None
    lines: list[Line] = []
    trace: str | None = None  # a file's name, beside the session
    roofline: Roofline | None = None
    max_batch: MaxBatch | None = None
    output_error: float | None = None
    imported: Imported | None = None
    warnings: list[Notice] = []

    @property
    def time_s(self) -> float | None:
        """The time of a step to show or plot. Unlike `latency`, it covers imported cases."""
        if self.latency:
            return self.latency.median_s
        return self.imported.time_s if self.imported else None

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
                has_number = bool(samples)
            if not (has_number and all(samples)):
                raise ValueError(f"case {self.id} is ok but has no timing")
            if self.latency and not min([self.latency.median_s, *map(min, samples)]) > 0:
                raise ValueError(f"case {self.id} has a step that took no time")
        elif self.status != "pending" and not self.reason:
            raise ValueError(f"case {self.id} is {self.status} but has no reason")


class Comparison(Struct, frozen=True, kw_only=True):
    baseline: str
    candidate: str
    ratio: float  # candidate time / baseline time
    ci_low: float | None = None
    ci_high: float | None = None
    confidence: float = 0.95
    verdict: Verdict
    paired: bool
    round_ratios: list[float] = []  # one for each fresh pair of processes
    note: str | None = None


class Session(Struct, kw_only=True):
    format: str = FORMAT
    version: int = VERSION
    name: str
    state: State
    source: str | None = None  # the tool whose files it was imported from. It then has no preset
    started_at: str | None = None
    finished_at: str | None = None
    preset_folder: str | None = None
    preset: dict[str, Any]
    environment: Environment
    cases: list[CaseResult]
    comparisons: list[Comparison] = []

    def __post_init__(self) -> None:
        if self.source is None and any(case.imported for case in self.cases):
            raise ValueError("it has imported cases but names no source")
        # A case and its twin may come from different jobs of a cluster.
        if any(case.parallel for case in self.cases):
            self.cases[:] = map(Scaling(self.cases).of, self.cases)

    def records(self) -> list[dict[str, Any]]:
        """One flat row for each case, as `pandas.DataFrame` takes them."""
        return [record(case) for case in self.cases]
