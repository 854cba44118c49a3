"""This process's resident memory, from the kernel's own high-water mark.

Polling would miss an allocation that lives only inside a step.
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import resource
import sys
from pathlib import Path

from benchtui.system.child_processes import descendants

_STATUS = "/proc/self/status"


def resident_bytes() -> int | None:
    # macOS offers only the peak, which is the present level while a process has only grown.
    return peak_bytes() if sys.platform == "darwin" else _field_bytes(_STATUS, "VmRSS")


def peak_bytes() -> int | None:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux, ru_maxrss would carry the peak of the process that started this one.
    return _field_bytes(_STATUS, "VmHWM")


def children_bytes() -> int | None:
    """What the model's own processes, such as a data loader's, have written and share with none.

    A share of the pages that forks have in common would change with the number of workers alive.
    """
    files = (f"/proc/{pid}/smaps_rollup" for pid in descendants(os.getpid()))
    return sum(_field_bytes(file, "Private_Dirty") or 0 for file in files) or None


def reset_peak() -> None:
    """Bring the high-water mark down to the present level, where the system allows it."""
    with contextlib.suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def release_garbage() -> None:
    """Hand freed memory back, so that it is neither counted nor reused unseen."""
    gc.collect()
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    if trim is not None:
        trim(0)


def _field_bytes(file: str, key: str) -> int | None:
    try:
        lines = Path(file).read_text(errors="replace").splitlines()
    except OSError:
        return None
    return next((int(line.split()[1]) * 1024 for line in lines if line.startswith(key)), None)
