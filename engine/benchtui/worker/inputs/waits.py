"""The time that steps spend waiting for a loader, whether we ask it or the model does."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from threading import get_ident
from time import perf_counter
from typing import Any, TypeVar

T = TypeVar("T")


class Waits:
    def __init__(self) -> None:
        self.around: Callable[[], AbstractContextManager[object]] = nullcontext  # for a profile
        self._total_s: float | None = None
        self._is_waiting = False
        self._thread = get_ident()

    def timed(self, fetch: Callable[..., T], *args: Any) -> T:
        # One loader may wrap another, and a thread that fetches ahead keeps no step waiting.
        if self._is_waiting or get_ident() != self._thread:
            return fetch(*args)
        with self.around():
            self._is_waiting, start = True, perf_counter()
            try:
                return fetch(*args)
            finally:
                self._total_s = (self._total_s or 0.0) + perf_counter() - start
                self._is_waiting = False

    def take_s(self) -> float | None:
        """Since the last call. None until there has been a loader to wait for."""
        total_s = self._total_s
        self._total_s = total_s and 0.0
        return total_s
