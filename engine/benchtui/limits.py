"""How much of this machine the process may use, which in a container is not all of it."""

import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

CGROUP_ROOT = Path("/sys/fs/cgroup")


@cache
def usable_cores() -> int:
    """Physical cores, within the process's affinity and its cgroup's quota."""
    if not hasattr(os, "sched_getaffinity"):
        import psutil

        return psutil.cpu_count(logical=False) or 1
    siblings = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    cores = len({_read(Path(siblings.format(cpu))) or cpu for cpu in os.sched_getaffinity(0)})
    for group in _cgroups():
        quota, _, period = _read(group / "cpu.max").partition(" ")
        if quota.isdigit():
            cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def available_memory_bytes() -> int:
    import psutil

    available = psutil.virtual_memory().available
    for group in _cgroups():
        limit, used = _read(group / "memory.max"), _read(group / "memory.current")
        if limit.isdigit() and used.isdigit():
            # The file cache counts as used, but gives way.
            stats = _counters(group / "memory.stat")
            cached = stats.get("inactive_file", 0) + stats.get("active_file", 0)
            available = min(available, int(limit) - int(used) + cached)
    return available


def oom_kills() -> int:
    """A count that rises when the kernel kills a process for want of memory."""
    files = [group / "memory.events" for group in _cgroups()] + [Path("/proc/vmstat")]
    counts = (_counters(file).get("oom_kill") for file in files)
    return next((count for count in counts if count is not None), 0)


def _cgroups() -> Iterator[Path]:
    """This process's cgroup (v2) and its ancestors, since any of them may hold the limit."""
    for line in _read(Path("/proc/self/cgroup")).splitlines():
        if line.startswith("0::"):
            own = Path(line.removeprefix("0::").lstrip("/"))
            yield from (CGROUP_ROOT / group for group in (own, *own.parents))


def _counters(path: Path) -> dict[str, int]:
    return {name: int(count) for name, count in map(str.split, _read(path).splitlines())}


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
