"""A worker's life: take orders for one case, and report facts."""

from __future__ import annotations

import gc
import os
import sys
import traceback
from collections.abc import Iterator
from time import perf_counter
from typing import BinaryIO

from . import backends, host_memory, timing
from .explaining import Explainer
from .protocol import (
    Build,
    Building,
    Built,
    Explain,
    Explained,
    Failed,
    Findings,
    Finished,
    Order,
    Report,
    Time,
    decode,
    encode,
)
from .refusal import OutOfMemory, Refusal, Unsupported, causes
from .workload import Backend, Job, Workload


def serve(orders_fd: int, reports_fd: int) -> None:
    # A model's children must not keep these pipes open.
    os.set_inheritable(orders_fd, False)
    os.set_inheritable(reports_fd, False)
    with open(orders_fd, "rb") as orders, open(reports_fd, "wb") as reports:
        if line := orders.readline():
            _serve(decode(line), orders, reports)


def _serve(order: Build, orders: BinaryIO, reports: BinaryIO) -> None:
    if order.rank is not None:
        from .ranks.rank import Rank

        Rank(reports).obey(order, map(decode, orders))
    elif order.hosts:
        from .ranks.launcher import Launcher

        Launcher(order, orders, reports).run()
    else:
        Worker(reports).obey(order, map(decode, orders))


class Worker:
    def __init__(self, reports: BinaryIO) -> None:
        self._reports = reports
        self._findings = Findings()
        self._backend: Backend | None = None
        self._baseline_bytes: int | None = None

    def obey(self, order: Build, orders: Iterator[Order]) -> None:
        try:
            workload = self._build(order)
            if order.check:
                from .output_check import check_output  # needs NumPy, which nothing else here does

                check_output(self._job(order), workload.subject())
            self._time(workload, orders)
            self._finish(workload)
            self._profile(order, workload, orders)
        except BaseException as error:  # the model's own sys.exit() is a failure too
            refusal = self._diagnose(error)
            self._findings.versions = backends.versions()
            self._report(Failed(refusal.status, refusal.reason, refusal.hint, self._findings))

    def _job(self, order: Build) -> Job:
        return Job(order, self._findings, self._report)

    def _line_up(self) -> None:
        """Runs before each sample, off the clock."""

    def _build(self, order: Build) -> Workload:
        known_modules = set(sys.modules)
        self._backend = backends.load(order.config["framework"])
        build = self._backend.prepare(self._job(order))
        self._findings.versions = backends.versions()
        self._report(Building(self._findings))

        host_memory.release_garbage()
        host_memory.reset_peak()
        self._baseline_bytes = host_memory.resident_bytes()
        start = perf_counter()
        workload = build()
        workload.device.synchronize()
        self._findings.setup["build_s"] = perf_counter() - start

        self._record_memory("host_build_peak_bytes", host_memory.peak_bytes())
        host_memory.release_garbage()
        # Otherwise a full collection would walk every imported object in the middle of a step.
        gc.freeze()
        host_memory.reset_peak()
        workload.device.reset_peaks()
        self._report(Built(self._findings, backends.imported_since(known_modules)))
        return workload

    def _time(self, workload: Workload, orders: Iterator[Order]) -> None:
        cold, warming = True, True
        for order in orders:
            if not isinstance(order, Time):
                return
            if warming and not order.warmup:
                warming = False
                workload.begin_timing()
            if cold:
                cold = False
                self._report(self._first_step(workload))
            else:
                self._report(timing.time_block(workload, order, self._line_up))

    def _first_step(self, workload: Workload) -> Report:
        timed, output = timing.time_first_step(workload, self._line_up)
        # Checking the output, and compiling, take memory that a step does not.
        compiled = self._findings.setup.get("compiled")
        if not compiled:
            self._record_peaks(workload)
        workload.check_first_output(output)
        del output
        if compiled:
            host_memory.release_garbage()
        host_memory.reset_peak()
        workload.device.reset_peaks()
        return timed

    def _finish(self, workload: Workload) -> None:
        self._record_peaks(workload)
        workload.finish()
        self._findings.versions = backends.versions()
        self._report(Finished(self._findings))

    def _profile(self, build: Build, workload: Workload, orders: Iterator[Order]) -> None:
        explainer = Explainer(self._job(build), workload)
        for order in orders:
            assert isinstance(order, Explain)
            self._findings.warnings.clear()
            self._report(Explained(explainer.answer(order), self._findings.warnings))

    def _record_peaks(self, workload: Workload) -> None:
        peak = host_memory.peak_bytes()
        self._record_memory("host_peak_bytes", peak)
        if peak is not None and self._baseline_bytes is not None and peak > self._baseline_bytes:
            self._record_memory("host_delta_bytes", peak - self._baseline_bytes)
        for name, size in workload.device.memory_peaks().items():
            self._record_memory(name, size)

    def _record_memory(self, name: str, size: int | None) -> None:
        if size is not None:
            self._findings.memory[name] = max(size, self._findings.memory.get(name, 0))

    def _diagnose(self, error: BaseException) -> Refusal:
        for cause in causes(error):
            if isinstance(cause, Refusal):
                return cause
        traceback.print_exception(error)
        for cause in causes(error):
            if self._backend is not None and (refusal := self._backend.diagnose(cause)):
                return refusal
            if isinstance(cause, MemoryError):
                return OutOfMemory(f"An allocation was refused. {cause}".strip())
        if isinstance(error, NotImplementedError):
            return Unsupported(
                str(error) or "The model raised NotImplementedError.",
                "Choose other settings, or drop this case with [[exclude]].",
            )
        return Refusal(f"{type(error).__name__}: {error}", "The case's log has the traceback.")

    def _report(self, report: Report) -> None:
        # The parent reads the log as soon as it hears of a failure.
        for stream in (sys.stdout, sys.stderr):
            if not stream.closed:
                stream.flush()
        self._reports.write(encode(report))
        self._reports.flush()
