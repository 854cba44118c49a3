"""The host's memory and CPU, through psutil."""

import contextlib
import os
import sys
import time
from dataclasses import dataclass

import psutil

from benchtui.machine.telemetry.readings import HostReading
from benchtui.system import child_processes

_SHORTEST_CPU_WINDOW_S = 0.2


class Host:
    def __init__(self) -> None:
        psutil.cpu_percent()
        self._cpu_read_at = time.monotonic()
        self._cpu_percent: float | None = None

    def read(self, process_bytes: int | None) -> HostReading:
        if time.monotonic() - self._cpu_read_at >= _SHORTEST_CPU_WINDOW_S:
            self._cpu_read_at, self._cpu_percent = time.monotonic(), psutil.cpu_percent()
        memory = psutil.virtual_memory()
        return HostReading(
            process_bytes=process_bytes,
            used_bytes=memory.total - memory.available,
            total_bytes=memory.total,
            cpu_percent=self._cpu_percent,
        )


def resident_bytes(process: psutil.Process) -> int | None:
    try:
        return process.memory_info().rss or None
    except psutil.Error:
        return None


def descendants(process: psutil.Process) -> list[psutil.Process]:
    found = []
    with contextlib.suppress(psutil.Error):
        if sys.platform != "linux":
            return process.children(recursive=True)
    # psutil would read every process on the machine.
    for pid in child_processes.descendants(process.pid):
        with contextlib.suppress(psutil.Error):
            found.append(psutil.Process(pid))
    return found


def joint_bytes(processes: list[psutil.Process]) -> int:
    """Counts once the pages that forks share. It walks their page tables, so it is slow."""
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            memory = process.memory_full_info()
            total += getattr(memory, "pss", memory.uss)
    return total


@dataclass(frozen=True)
class Counters:
    """Running totals, whose change over the timed steps shows what else the machine did."""

    wall_s: float
    other_cpu_s: float
    swapped_bytes: int

    @classmethod
    def now(cls, workers: list[psutil.Process]) -> "Counters":
        ours = time.process_time()
        for worker in workers:
            with contextlib.suppress(psutil.Error):
                ours += sum(worker.cpu_times()[:4])  # its own time, and its ended children's
        times = psutil.cpu_times(percpu=True)
        allowed = os.sched_getaffinity(0) if sys.platform == "linux" else range(len(times))
        busy = sum(
            t.user + t.nice + t.system + getattr(t, "steal", 0.0)
            for t in (times[cpu] for cpu in allowed if cpu < len(times))
        )
        return cls(time.monotonic(), busy - ours, _swapped_bytes())


def _swapped_bytes() -> int:
    swap = psutil.swap_memory()
    if sys.platform == "darwin":
        return swap.used  # there `sin` and `sout` count the paging of any file
    return swap.sin + swap.sout if swap.total else 0
