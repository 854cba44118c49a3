"""File locks, which the kernel frees when their process dies."""

import fcntl
from pathlib import Path


def is_held(path: Path) -> bool:
    """Whether a living process has locked this file."""
    try:
        with path.open("rb") as file:
            return not try_lock(file.fileno(), fcntl.LOCK_SH)
    except OSError:
        return False


def try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        pass  # some cluster file systems have no locks, and a run must still start there
    return True
