"""The parts of a session that set a case against its device's limits."""

from typing import Literal

from msgspec import Struct

Bound = Literal["compute", "memory", "overhead", "input"]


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
