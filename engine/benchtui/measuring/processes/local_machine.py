"""The machine that this process runs on."""

import contextlib
import time
from collections.abc import Iterator
from typing import Self

from benchtui.machine.peak_cache import CachedPeak
from benchtui.machine.telemetry import host
from benchtui.machine.telemetry.reference import time_reference
from benchtui.measuring.activity import Activity
from benchtui.measuring.context import RunContext
from benchtui.measuring.processes.forked_worker import ForkedWorker
from benchtui.measuring.processes.ranks import Nodes, ThisNode
from benchtui.measuring.processes.templates import Templates
from benchtui.measuring.processes.watch import Neighbours
from benchtui.results.statistics.doubts import Conditions


class LocalMachine:
    """A `Machine`. Runs that share one, within its block, share its templates' imports."""

    now_s = staticmethod(time.monotonic)
    pause = staticmethod(time.sleep)
    time_reference = staticmethod(time_reference)
    peak_cache = CachedPeak

    def __init__(self, nodes: Nodes | None = None) -> None:
        """`nodes` are where ranks may go, if not only here."""
        self.templates = Templates()
        self._nodes = nodes or ThisNode()
        self._neighbours = Neighbours()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.templates.close()

    def in_use(self) -> contextlib.AbstractContextManager[object]:
        self._neighbours = Neighbours()
        return self._neighbours.other_runs

    def worker(self, context: RunContext, activity: Activity) -> ForkedWorker:
        return ForkedWorker(context, activity, self.templates, self._nodes, self._neighbours)

    @contextlib.contextmanager
    def watching(self) -> Iterator[Conditions]:
        ours = self._neighbours.processes()
        noticed = [watch.notice_other_runs() for watch in self._neighbours.watches]
        load, before = Conditions(other_run=any(noticed)), host.Counters.now(ours)
        yield load
        after = host.Counters.now(ours)
        load.timed_s = after.wall_s - before.wall_s
        load.other_cpu_s = after.other_cpu_s - before.other_cpu_s
        load.swapped_bytes = max(0, after.swapped_bytes - before.swapped_bytes)
