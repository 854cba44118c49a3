"""Remembers each device's measured peaks between runs."""

import contextlib
import hashlib
import json
import platform
import time
from pathlib import Path

_KEPT_S = 7 * 24 * 3600


def folder() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("benchtui") / "peaks"


class CachedPeak:
    def __init__(self, *conditions: object) -> None:
        # A home folder may be shared by the unlike nodes of a cluster.
        key = json.dumps([platform.node(), *conditions])
        self._path = folder() / hashlib.sha256(key.encode()).hexdigest()[:24]

    def read(self) -> float | None:
        with contextlib.suppress(OSError, ValueError):
            if time.time() - self._path.stat().st_mtime < _KEPT_S:
                peak = float(self._path.read_text())
                return peak if 0 < peak < float("inf") else None
        return None

    def write(self, peak: float) -> None:
        with contextlib.suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.write_text(f"{peak:e}")
