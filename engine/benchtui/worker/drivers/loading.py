"""The part of `load` mode that is the same on every framework."""

from __future__ import annotations

import resource
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from benchtui.spec import records
from benchtui.worker.job import Job
from benchtui.worker.process import host_memory
from benchtui.worker.workload import Device, Workload

_BLOCK_BYTES = 512  # the unit of ru_inblock
_STRAY_READS = 0.01  # of the weights' size


class Loading(Workload):
    """Each step loads the model anew. Freeing the last one is not timed."""

    def __init__(
        self,
        job: Job,
        device: Device,
        files: Sequence[Path],
        load: Callable[[], object],
        record: Callable[[Job, object], None],
    ) -> None:
        """`record` adds the findings about the first model that was loaded."""
        self.device = device
        self.model: object = None
        self._job = job
        self._load = load
        self._record = record
        self._file_bytes = sum(file.stat().st_size for file in files)
        self._timed_loads = 0
        self._blocks_read = 0
        job.findings.tokens_per_step = None

    def step(self) -> object:
        self._timed_loads += 1
        self.model = self._load()
        return self.model

    def reset(self) -> None:
        self.model = None
        host_memory.release_garbage()

    def check_first_output(self, output: object) -> None:
        self._record(self._job, output)

    def begin_timing(self) -> None:
        self._timed_loads = 0
        self._blocks_read = _blocks_read()

    def finish(self) -> None:
        if not (self._file_bytes and self._timed_loads):
            return
        facts = self._job.findings.loading = records.Loading(file_bytes=self._file_bytes)
        if sys.platform == "linux":
            read = (_blocks_read() - self._blocks_read) * _BLOCK_BYTES
            share = read / (self._file_bytes * self._timed_loads)
            facts.file_cache = (
                "warm" if share < _STRAY_READS else "cold" if share > 0.9 else "partly warm"
            )


def _blocks_read() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_inblock
