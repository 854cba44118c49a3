"""The parts of a session that explain a case's numbers. docs/profiling.md defines them."""

from typing import Literal

from msgspec import Struct

Bound = Literal["compute", "memory", "overhead"]


class Flops(Struct, frozen=True, kw_only=True):
    total: int
    elementwise: int | None = None
    uncounted: list[str] = []
    groups: dict[str, int] = {}


class Layer(Struct, frozen=True, kw_only=True):
    """One row of the tree, which is listed parents first. Its figures include its children's."""

    name: str
    depth: int
    kind: str
    parameters: int = 0
    flops: int = 0
    elementwise: int = 0
    forward_s: float | None = None
    backward_s: float | None = None
    memory_bytes: int | None = None


class Share(Struct, frozen=True, kw_only=True):
    time_s: float
    memory_bytes: int | None = None
    parameters: int | None = None


class Operator(Struct, frozen=True, kw_only=True):
    name: str
    calls: int
    time_s: float
    memory_bytes: int | None = None


class Breakdown(Struct, frozen=True, kw_only=True):
    execution: str
    step_s: float
    forward_s: float
    backward_s: float | None = None
    optimizer_s: float | None = None
    remainder_s: float
    groups: dict[str, Share] = {}
    operators: list[Operator] = []


class Line(Struct, frozen=True, kw_only=True):
    file: str
    line: int
    function: str
    source: str
    calls: int
    allocated_bytes: int
    kept_bytes: int


class Roofline(Struct, frozen=True, kw_only=True):
    """How near the step is to what the device was measured to do."""

    flops_per_s: float
    peak_flops_per_s: float | None = None
    compute_share: float | None = None
    bytes_per_s: float | None = None
    peak_bytes_per_s: float | None = None
    bandwidth_share: float | None = None
    bound: Bound | None = None


class BatchProbe(Struct, frozen=True, kw_only=True):
    batch_size: int
    fits: bool
    peak_bytes: int | None = None
    samples_per_s: float | None = None


class MaxBatch(Struct, frozen=True, kw_only=True):
    limit_bytes: int | None = None
    limited_by: Literal["device", "memory_limit"]
    predicted: int | None = None
    confirmed: int  # it ran in a fresh worker
    is_largest: bool  # False if the search ended before a batch just above it had failed
    best_throughput: int | None = None
    probes: list[BatchProbe] = []
