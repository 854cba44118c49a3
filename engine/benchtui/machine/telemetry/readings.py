"""One look at the machine. Each figure is None where it cannot be known."""

from msgspec import Struct


class HostReading(Struct, frozen=True, kw_only=True):
    process_bytes: int | None = None  # the worker's resident memory
    used_bytes: int
    total_bytes: int
    cpu_percent: float | None = None  # of the whole machine


class GpuReading(Struct, frozen=True, kw_only=True):
    used_bytes: int | None = None  # by everything on the card
    total_bytes: int | None = None
    process_bytes: int | None = None  # by the worker, its CUDA context included
    other_processes: int | None = None
    utilization_percent: int | None = None
    power_w: float | None = None
    temperature_c: int | None = None
    clock_mhz: int | None = None
    throttling: list[str] | None = None  # the reasons; empty when it is not throttled
