"""Signs that a step has work done outside the framework's operators, as by another runtime."""

from __future__ import annotations

import weakref
from typing import Any

UNCOUNTED_NAME = "work outside the framework"


class OutsideWork:
    def __init__(self) -> None:
        self.is_seen = False
        # Ordinary models give these weaker signs too, so they matter only if nothing was counted.
        self.is_possible = False
        self._arrays: list[weakref.ref[Any]] = []

    def note_array(self, array: Any) -> None:
        """Data has been turned into this NumPy array."""
        self._arrays.append(weakref.ref(array))

    def settle(self) -> None:
        """Needs the output alive. An array that lives on in it was returned, not worked on."""
        self.is_seen |= any(array() is None for array in self._arrays)
