"""How much of this machine the process may use, which in a container is not all of it."""

import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

CGROUP_ROOT = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")

# The files with the limit and the use, and how memory.stat names a total, in v2 and then v1.
_MEMORY_FILES = (
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)


@cache
def usable_cores() -> int:
    """Physical cores, within the process's affinity and its cgroup's quota."""
    if not hasattr(os, "sched_getaffinity"):
        import psutil

        return _performance_cores() or psutil.cpu_count(logical=False) or 1
    siblings = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    cores = len({_read(Path(siblings.format(cpu))) or cpu for cpu in os.sched_getaffinity(0)})
    for group in _cgroups("cpu"):
        quota, _, period = _read(group / "cpu.max").partition(" ")
        quota = quota or _read(group / "cpu.cfs_quota_us")
        period = period or _read(group / "cpu.cfs_period_us")
        if quota.isdigit() and period.isdigit():
            cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def available_memory_bytes() -> int:
    import psutil

    available = psutil.virtual_memory().available
    for group in _cgroups("memory"):
        for limit_file, use_file, total in _MEMORY_FILES:
            limit, used = _read(group / limit_file), _read(group / use_file)
            if limit.isdigit() and used.isdigit():
                # The file cache counts as used, but gives way.
                stats = _counters(group / "memory.stat")
                cached = sum(stats.get(f"{total}{age}_file", 0) for age in ("inactive", "active"))
                available = min(available, int(limit) - int(used) + cached)
    return max(0, available)


def oom_kills() -> int:
    """A count that rises when the kernel kills a process for want of memory."""
    names = ("memory.events", "memory.oom_control")
    files = [group / name for group in _cgroups("memory") for name in names]
    counts = (_counters(file).get("oom_kill") for file in (*files, Path("/proc/vmstat")))
    return next((count for count in counts if count is not None), 0)


def _performance_cores() -> int | None:
    """On Apple silicon, where a thread on an efficiency core would hold up the rest."""
    import subprocess

    command = ["sysctl", "-n", "hw.perflevel0.physicalcpu"]
    try:
        return int(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    except (OSError, ValueError, subprocess.CalledProcessError):
        return None


def _cgroups(controller: str) -> Iterator[Path]:
    """This process's cgroup and its ancestors, since any of them may hold the limit.

    In a container, only the last of them may exist, and it is the container's own.
    """
    for line in _read(MEMBERSHIP).splitlines():
        _, controllers, place = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            root = CGROUP_ROOT / controller if controllers else CGROUP_ROOT
            own = Path(place.lstrip("/"))
            yield from (root / group for group in (own, *own.parents))


def _counters(path: Path) -> dict[str, int]:
    return {name: int(count) for name, count in map(str.split, _read(path).splitlines())}


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
