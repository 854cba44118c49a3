"""NVIDIA GPUs through NVML. Any one query may be unsupported, so each is guarded alone."""

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from typing import Any

import pynvml

from benchtui.machine.telemetry.readings import GpuReading

# Idle, application clocks, sync boost and display settings are not slow-downs under load.
_THROTTLE_BITS = {
    0x4: "power cap",
    0x8: "hardware slowdown",
    0x20: "heat",
    0x40: "heat",
    0x80: "power brake",
}


@dataclass(frozen=True)
class Card:
    handle: Any
    uuid: str | None
    name: str | None

    def read(self, worker: int | None = None, ours: Collection[int] = ()) -> GpuReading:
        """`ours` are the pids of this run's other workers, which are not someone else's load."""
        memory = self._ask("MemoryInfo")
        rates = self._ask("UtilizationRates")
        power_mw = self._ask("PowerUsage")
        reasons = self._ask("CurrentClocksEventReasons", "CurrentClocksThrottleReasons")
        process_bytes, others = self._processes(worker, ours)
        return GpuReading(
            # The meaning of `used` changed between versions of the call; `free` did not.
            used_bytes=memory.total - memory.free if memory else None,
            total_bytes=memory.total if memory else None,
            process_bytes=process_bytes,
            other_processes=others,
            utilization_percent=rates.gpu if rates else None,
            power_w=None if power_mw is None else power_mw / 1000,
            temperature_c=self._ask("TemperatureV", "Temperature", of=pynvml.NVML_TEMPERATURE_GPU),
            clock_mhz=self._ask("ClockInfo", of=pynvml.NVML_CLOCK_SM),
            throttling=None
            if reasons is None
            else sorted({name for bit, name in _THROTTLE_BITS.items() if reasons & bit}),
        )

    def energy_j(self) -> float | None:
        """Used since the driver loaded. It ticks every 20-100 ms."""
        millijoules = self._ask("TotalEnergyConsumption")
        return None if millijoules is None else millijoules / 1000

    def _processes(
        self, worker: int | None, ours: Collection[int]
    ) -> tuple[int | None, int | None]:
        # The name without _v3 raises an error of another family on an old driver.
        processes = self._ask("ComputeRunningProcesses_v3")
        if processes is None:
            return None, None
        # In a container the pids are the host's, or the sizes are 0. Then ours is unknown, and
        # only a count tells whether anyone else is there.
        used = next((p.usedGpuMemory for p in processes if p.pid == worker), None)
        own = {*ours, worker} - {None}
        strangers = sum(process.pid not in own for process in processes)
        if strangers == len(processes):
            strangers = max(0, strangers - len(own))
        return used or None, strangers

    def _ask(self, *queries: str, of: int | None = None) -> Any:
        """The first answer among a query's names, newest first."""
        arguments = (self.handle,) if of is None else (self.handle, of)
        for query in queries:
            function = getattr(pynvml, f"nvmlDeviceGet{query}", None)
            if function and (answer := _guarded(function, *arguments)) is not None:
                return answer
        return None


@cache
def problem() -> str | None:
    """Why NVML cannot be used, or None once it has started."""
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        return str(error)
    return None


def driver_version() -> str | None:
    return None if problem() else _text(_guarded(pynvml.nvmlSystemGetDriverVersion))


def all_cards() -> list[Card]:
    count = 0 if problem() else _guarded(pynvml.nvmlDeviceGetCount) or 0
    handles = (_guarded(pynvml.nvmlDeviceGetHandleByIndex, index) for index in range(count))
    return [_card(handle) for handle in handles if handle is not None]


def card_by_uuid(uuid: str) -> Card | None:
    """The card behind a framework's device. Their numbers need not agree, and UUIDs do."""
    if problem():
        return None
    bare = uuid.removeprefix("GPU-").removeprefix("MIG-")
    for prefix in ("GPU-", "MIG-"):
        if (handle := _guarded(pynvml.nvmlDeviceGetHandleByUUID, prefix + bare)) is not None:
            return _card(handle)
    return None


def visible_cards() -> list[Card]:
    """The cards that CUDA_VISIBLE_DEVICES leaves, which NVML itself ignores.

    Among unlike cards CUDA may count in another order, so a case's card is found by its UUID.
    """
    cards = all_cards()
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return cards
    visible = []
    for entry in map(str.strip, listed.split(",")):
        if entry.isdecimal():
            found = cards[int(entry) : int(entry) + 1]
        elif entry.startswith("MIG-"):
            found = list(filter(None, [card_by_uuid(entry)]))
        else:
            found = [c for c in cards if entry[:4] == "GPU-" and (c.uuid or "").startswith(entry)]
        if len(found) != 1:
            break  # as CUDA does, at the first entry that it cannot use
        visible += found
    return visible


def _card(handle: Any) -> Card:
    uuid, name = (_guarded(q, handle) for q in (pynvml.nvmlDeviceGetUUID, pynvml.nvmlDeviceGetName))
    return Card(handle, _text(uuid), _text(name))


def _guarded(query: Callable[..., Any], *arguments: object) -> Any:
    try:
        return query(*arguments)
    except pynvml.NVMLError:
        return None


def _text(value: str | bytes | None) -> str | None:
    return value.decode() if isinstance(value, bytes) else value
