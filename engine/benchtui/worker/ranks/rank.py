"""One rank: a worker that keeps in step with the others, and can say where it is stuck."""

from __future__ import annotations

import os
import queue
import sys
import threading
import traceback
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchtui.spec.axes import Config
from benchtui.spec.protocol import Build, Locate, Located, Order, Probe, Time
from benchtui.worker.drivers import timing
from benchtui.worker.job import Job
from benchtui.worker.process.model_code import model_path
from benchtui.worker.process.orders import Worker
from benchtui.worker.ranks.group import Group
from benchtui.worker.runtimes import loader
from benchtui.worker.workload import Workload


class Rank(Worker):
    _group: Group | None = None

    def obey(self, order: Build, orders: Iterator[Order]) -> None:
        self._findings.pid = os.getpid()
        waiting: queue.SimpleQueue[Order | None] = queue.SimpleQueue()
        arguments = (order.rank, threading.get_ident(), orders, waiting)
        listener = threading.Thread(target=self._listen, args=arguments, daemon=True)
        listener.start()
        super().obey(order, iter(waiting.get, None))
        # If a failed rank left, the others would fail too, each with a reason of its own.
        listener.join()

    def _listen(
        self,
        rank: int,
        main: int,
        orders: Iterator[Order],
        waiting: queue.SimpleQueue[Order | None],
    ) -> None:
        for order in orders:
            if isinstance(order, Locate):
                stack = traceback.extract_stack(sys._current_frames()[main])
                print(f"Rank {rank} was at:\n{''.join(stack.format()[-6:])}", file=sys.stderr)
                self._report(Located(self._group.meetings() if self._group else 0, _place(stack)))
            else:
                waiting.put(order)
        os._exit(0)

    def _job(self, order: Build) -> Job:
        self._group = self._group or loader.load(order.config.framework).ranks().group(order)
        job = replace(super()._job(order), group=self._group)
        job.apply(Config.workers)
        return job

    def _line_up(self, is_late: bool) -> bool:
        assert self._group is not None
        return self._group.barrier(is_late)

    def _finish(self, order: Build, workload: Workload) -> None:
        assert self._group is not None
        self._findings.backend = self._group.backend
        super()._finish(order, workload)

    def _work_aside(self, build: Build, workload: Workload, orders: Iterator[Order]) -> None:
        name, part = None, workload.step
        for order in orders:
            assert isinstance(order, Probe)
            if order.part != name:
                name, part = order.part, workload.part(order.part)
            self._report(timing.time_block(workload, Time(order.samples), self._line_up, part))


def _place(stack: traceback.StackSummary) -> str | None:
    for frame in reversed(stack):
        if model_path(frame.filename):
            return f"{Path(frame.filename).name}:{frame.lineno} in {frame.name}"
    return None
