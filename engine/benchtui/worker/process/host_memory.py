"""This process's resident memory, from the kernel's own high-water mark.

Polling would miss an allocation that lives only inside a step.
"""

from __future__ import annotations

import ctypes
import gc
import resource
import sys
from pathlib import Path


def resident_bytes() -> int | None:
    # macOS offers only the peak, which is the present level while a process has only grown.
    return peak_bytes() if sys.platform == "darwin" else _status_bytes("VmRSS")


def peak_bytes() -> int | None:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux, ru_maxrss would carry the peak of the process that started this one.
    return _status_bytes("VmHWM")


def reset_peak() -> bool:
    """Bring the high-water mark down to the present level, where the system allows it."""
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return False
    return True


def release_garbage() -> None:
    """Hand freed memory back, so that it is neither counted nor reused unseen."""
    gc.collect()
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    if trim is not None:
        trim(0)


def _status_bytes(key: str) -> int | None:
    try:
        lines = Path("/proc/self/status").read_text(errors="replace").splitlines()
    except OSError:
        return None
    return next((int(line.split()[1]) * 1024 for line in lines if line.startswith(key)), None)
