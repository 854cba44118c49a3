"""Finds and ends the processes that a model starts. Most of this needs Linux."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import os
import signal
import sys
import time
from pathlib import Path

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_LONGEST_DEATH_S = 3.0


def adopt_orphans() -> None:
    """A descendant whose parent ends, such as a daemon, becomes our child and not init's."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def tie_group(group: int) -> tuple[int, ...]:
    """Descriptors whose closing, by our death too, makes the kernel kill that process group."""
    if sys.platform != "linux":
        return ()
    ends = os.pipe()
    # Whichever end closes first, the other's owner is signalled.
    for end in ends:
        with contextlib.suppress(OSError):  # the group has ended, or a sandbox lacks this
            fcntl.fcntl(end, fcntl.F_SETOWN, -group)
            fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)
    return ends


def die_first_for_memory() -> None:
    """Points the kernel's OOM killer at this process, and away from the one with the results."""
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def keep_from_forks(*descriptors: int) -> None:
    """A model's fork that returns into our code must not take orders, or answer them twice."""
    left = list(descriptors)

    def detach() -> None:
        while left:
            nowhere = os.open(os.devnull, os.O_RDWR)
            os.dup2(nowhere, left.pop(), inheritable=False)
            os.close(nowhere)

    os.register_at_fork(after_in_child=detach)


def children(pid: int) -> list[int]:
    found = []
    if Path("/proc/thread-self/children").exists():
        with contextlib.suppress(OSError):
            for thread in Path(f"/proc/{pid}/task").iterdir():
                with contextlib.suppress(OSError):
                    found += [*map(int, (thread / "children").read_bytes().split())]
        return found
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == pid:
                found.append(int(stat.parent.name))
    return found


def descendants(pid: int) -> list[int]:
    found = children(pid)
    for child in found:
        found += children(child)
    return found


def end_children(spared: set[int]) -> None:
    """Each death hands us the next generation, until none is left."""
    deadline = time.monotonic() + _LONGEST_DEATH_S
    while (left := set(children(os.getpid())) - spared) and time.monotonic() < deadline:
        for pid in left:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, os.WNOHANG)
        time.sleep(0.001)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))
