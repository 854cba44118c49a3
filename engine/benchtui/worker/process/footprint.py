"""The host memory and the build time that are a model's own.

A worker may have to import libraries that a later one finds ready in its template. They are left
out, so that a case's figures do not depend on its place in the run.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from time import perf_counter

from benchtui.worker.process import host_memory
from benchtui.worker.process.library_imports import LibraryImports


class Footprint:
    def __init__(self) -> None:
        self.build_s = 0.0
        self.imports = LibraryImports(self.apart)
        self._baseline_bytes: int | None = None
        self._apart_bytes = 0
        self._apart_s = 0.0
        self._is_apart = False

    @contextlib.contextmanager
    def building(self) -> Iterator[None]:
        """A part of the build. Memory counts from the start of the first part."""
        if self._baseline_bytes is None:
            host_memory.release_garbage()
            host_memory.reset_peak()
            self._baseline_bytes = host_memory.resident_bytes()
        self._apart_s, start = 0.0, perf_counter()
        with self.imports:
            yield
        self.build_s += perf_counter() - start - self._apart_s

    @contextlib.contextmanager
    def apart(self) -> Iterator[None]:
        """What is kept or freed in here, and the time that it takes, are not the model's."""
        if self._is_apart:  # the outer block counts this one too
            yield
            return
        self._is_apart = True
        start, before = perf_counter(), host_memory.resident_bytes() or 0
        try:
            yield
        finally:
            self._is_apart = False
            self._apart_bytes += (host_memory.resident_bytes() or 0) - before
            self._apart_s += perf_counter() - start

    def of_peak(self, peak_bytes: int | None) -> int | None:
        if peak_bytes is None or self._baseline_bytes is None:
            return None
        return max(0, peak_bytes - self._baseline_bytes - self._apart_bytes) or None
