"""Lets one user's runs on this machine notice that they are on the same device.

Each run holds a locked file that names what it uses. A dead run's file is unlocked.
"""

import contextlib
import fcntl
import os
import platform
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Self

from benchtui.system.locks import is_held, try_lock


class OtherRuns:
    """If the folder cannot be written, the run goes on and notices nobody."""

    def __init__(self) -> None:
        self._file: tuple[int, Path] | None = None
        self._announced: frozenset[str] = frozenset()
        self.noticed: set[str] = set()  # the runs that the user has been told of

    def __enter__(self) -> Self:
        for folder in _folders():
            with contextlib.suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                descriptor, name = tempfile.mkstemp(prefix=f"{os.getpid()}-", dir=folder)
                try_lock(descriptor, fcntl.LOCK_EX)
                self._file = descriptor, Path(name)
                break
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            with contextlib.suppress(OSError):
                self._file[1].unlink()
            os.close(self._file[0])
        self._file, self._announced = None, frozenset()

    def announce(self, units: frozenset[str]) -> None:
        """Stands until the next one, which covers the gaps between workers."""
        if self._file and units and units != self._announced:
            self._announced, data = units, " ".join(units).encode()
            with contextlib.suppress(OSError):
                os.pwrite(self._file[0], data, 0)
                os.ftruncate(self._file[0], len(data))

    def on(self, units: frozenset[str]) -> list[str]:
        """The process ids of the other runs that use any of these."""
        found = []
        for path in self._other_files():
            with contextlib.suppress(OSError):
                theirs = path.read_text(errors="replace").split()
                # An empty one may be a moment away from its lock.
                if theirs and not is_held(path):
                    path.unlink()
                elif units.intersection(theirs):
                    found.append(path.name.partition("-")[0])
        return found

    def _other_files(self) -> list[Path]:
        with contextlib.suppress(OSError):
            if self._file:
                return [path for path in self._file[1].parent.iterdir() if path != self._file[1]]
        return []


def units_of(device: str, uuid: str | None) -> frozenset[str]:
    """What a case occupies: an accelerator, or each CPU that it may run on."""
    if device == "cpu" and sys.platform == "linux":
        return frozenset(f"cpu{number}" for number in os.sched_getaffinity(0))
    return frozenset() if device == "auto" else frozenset([uuid or device])


def _folders() -> list[Path]:
    import platformdirs

    # The nodes of a cluster share a home folder.
    folders = [platformdirs.user_cache_path("benchtui") / "runs" / platform.node()]
    with contextlib.suppress(OSError), warnings.catch_warnings(action="ignore"):
        folders.insert(0, platformdirs.user_runtime_path("benchtui") / "runs")
    return folders
