"""The part of a session that describes a data-parallel case."""

from msgspec import Struct


class Rank(Struct, frozen=True, kw_only=True):
    rank: int
    node: str | None = None
    device_name: str | None = None
    median_s: float | None = None
    host_peak_bytes: int | None = None
    device_allocated_bytes: int | None = None


class Parallel(Struct, frozen=True, kw_only=True):
    backend: str
    ranks: list[Rank]
    skew_s: float | None = None
    exchange_s: float | None = None
    scaling_efficiency: float | None = None
