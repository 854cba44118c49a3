"""A worker's life: take orders for one case, and report facts."""

from __future__ import annotations

import gc
import sys
import traceback
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

from benchtui.spec.data import Items
from benchtui.spec.load import Load
from benchtui.spec.protocol import (
    Build,
    Building,
    Built,
    ConversionOrder,
    Export,
    Exported,
    Failed,
    Findings,
    Finished,
    Order,
    Recorded,
    Report,
    TakeProfile,
    Time,
)
from benchtui.spec.records import AllocatorReading, Memory
from benchtui.spec.refusal import Refusal, causes
from benchtui.spec.wire import encode
from benchtui.worker.checks.builder_checks import BuilderChecks
from benchtui.worker.drivers import timing
from benchtui.worker.inputs.encoding import write_batches
from benchtui.worker.job import Job
from benchtui.worker.process import host_memory
from benchtui.worker.process.footprint import Footprint
from benchtui.worker.profiling.orders import ProfileOrders
from benchtui.worker.runtimes import loader
from benchtui.worker.runtimes.backend import Backend
from benchtui.worker.runtimes.python_errors import allocation_refused, not_implemented
from benchtui.worker.sources.checkout import confirm_origins
from benchtui.worker.workload import Workload


class Worker:
    def __init__(self, reports: BinaryIO) -> None:
        self._reports = reports
        self._findings = Findings()
        self._backend: Backend | None = None
        self._footprint = Footprint()
        self._checks: BuilderChecks | None = None

    def obey(self, order: Build, orders: Iterator[Order]) -> None:
        try:
            if order.items:
                self._prepare_data(order, order.items, orders)
                return
            if order.estimates_for:
                self._estimate(order, orders)
                return
            if order.converted and not order.converted.file:
                self._make_file(order, orders)
                return
            workload = self._build(order)
            if order.check:
                from benchtui.worker.drivers.output_check import (
                    check_output,
                )  # needs NumPy, which nothing else here does

                check_output(self._job(order), workload.comparable())
            self._time(order, workload, orders)
            self._finish(order, workload)
            self._work_aside(order, workload, orders)
        except BaseException as error:  # the model's own sys.exit() is a failure too
            refusal = self._diagnose(error)
            self._findings.versions |= loader.versions()
            self._report(Failed(refusal.status, refusal.reason, refusal.hint, self._findings))

    def _job(self, order: Build) -> Job:
        return Job(order, self._findings, self._report, footprint=self._footprint)

    def _line_up(self, is_late: bool) -> bool:
        """Runs before each sample, off the clock. True ends the block."""
        return is_late

    def _prepare_data(self, order: Build, items: Items, orders: Iterator[Order]) -> None:
        known_modules = set(sys.modules)
        self._backend, job = loader.load(order.config.framework), self._job(order)
        job.check_support()
        encoder = self._backend.encoder(job, items)
        self._report(Building(self._findings))
        write_batches(job, items, encoder)
        self._report(Built(self._findings, loader.imported_since(known_modules)))
        next(orders, None)

    def _estimate(self, order: Build, orders: Iterator[Order]) -> None:
        known_modules = set(sys.modules)
        self._backend = loader.load(order.config.framework)
        self._findings.weighed = self._backend.weigh(self._job(order))
        self._findings.versions |= loader.versions()
        self._report(Built(self._findings, loader.imported_since(known_modules)))
        next(orders, None)

    def _make_file(self, build: Build, orders: Iterator[Order]) -> None:
        self._backend, job = loader.load(build.config.framework), self._job(build)
        job.check_support()
        key, make = self._backend.own_file(job)
        self._report(Built(self._findings, []))
        for order in orders:
            if isinstance(order, Export):
                self._report(Exported(make(Path(order.folder))))
            else:
                self._report(Recorded(key))

    def _build(self, order: Build) -> Workload:
        known_modules = set(sys.modules)
        self._backend = loader.load(order.config.framework)
        job = self._job(order)
        job.check_support()
        build = self._backend.prepare(job)
        self._findings.versions |= loader.versions()
        self._report(Building(self._findings))

        with self._footprint.building():
            workload = build()
            workload.device.synchronize()
        self._findings.setup.build_s = self._footprint.build_s
        if order.check is None:  # which gives no time, and may run in a mode of its own
            job.check_all_applied()

        self._findings.memory.host_build_peak_bytes = host_memory.peak_bytes()
        if order.check is None and (probe := self._backend.probe(workload)):
            self._checks = BuilderChecks(job, workload, probe)
        if feeder := workload.feeder:
            feeder.keep_peaks = partial(self._record_peaks, workload)
            feeder.forget_peaks = partial(self._forget_peaks, workload, has_compiled=True)
        host_memory.release_garbage()
        # Otherwise a full collection would walk every imported object in the middle of a step.
        gc.freeze()
        host_memory.reset_peak()
        workload.device.reset_peaks()
        self._report(Built(self._findings, loader.imported_since(known_modules)))
        return workload

    def _time(self, build: Build, workload: Workload, orders: Iterator[Order]) -> None:
        cold, warming, replica = True, True, None
        for order in orders:
            if isinstance(order, Load):
                from benchtui.worker.serving.replica import Replica  # needs NumPy

                assert self._backend is not None
                replica = replica or Replica(
                    self._job(build), workload, self._backend.subject(workload)
                )
                replica.serve(order, self._report)
                continue
            if not isinstance(order, Time):
                return
            if warming and not order.warmup:
                warming = False
                workload.begin_timing()
            if cold:
                cold = False
                self._report(self._first_step(workload))
            else:
                self._report(self._block(workload, order))

    def _block(self, workload: Workload, order: Time) -> Report:
        if workload.feeder:
            workload.feeder.plan(order)
        timed = timing.time_block(workload, order, self._line_up)
        if self._checks:
            self._checks.after_block(timed, order.steps_per_sample)
        return timed

    def _first_step(self, workload: Workload) -> Report:
        with self._footprint.imports:
            timed, output = timing.time_first_step(workload, self._line_up)
        # Checking the output, and compiling, take memory that a step does not.
        compiled = self._findings.is_compiled
        if not compiled:
            self._record_peaks(workload)
        if self._checks:
            self._checks.after_first_step(output)
        workload.check_first_output(output)
        del output
        self._forget_peaks(workload, has_compiled=compiled)
        return timed

    def _forget_peaks(self, workload: Workload, *, has_compiled: bool) -> None:
        if has_compiled:
            host_memory.release_garbage()
        host_memory.reset_peak()
        workload.device.reset_peaks()

    def _finish(self, order: Build, workload: Workload) -> None:
        self._record_peaks(workload)
        if workload.feeder:
            workload.feeder.hold()
        workload.finish()
        if self._checks:
            self._checks.after_timing()
        confirm_origins(self._job(order))
        self._findings.versions |= loader.versions()
        self._report(Finished(self._findings))

    def _work_aside(self, build: Build, workload: Workload, orders: Iterator[Order]) -> None:
        assert self._backend is not None
        job, conversion = self._job(build), None
        profile = ProfileOrders(self._backend, job, workload)
        for order in orders:
            if isinstance(order, TakeProfile):
                self._report(profile.answer(order))
                continue
            from benchtui.worker.conversion.orders import ConversionOrders  # needs NumPy

            assert isinstance(order, ConversionOrder)
            if conversion is None:
                subject = self._backend.subject(workload)
                conversion = ConversionOrders(job, subject, workload.feeder)
            self._report(conversion.answer(order))

    def _record_peaks(self, workload: Workload) -> None:
        peak = host_memory.peak_bytes()
        device = workload.device.memory_peaks() or AllocatorReading()
        self._findings.memory.raise_to(
            Memory(
                host_peak_bytes=peak,
                host_delta_bytes=self._footprint.of_peak(peak),
                children_bytes=host_memory.children_bytes(),
                device_allocated_bytes=device.allocated_bytes,
                device_reserved_bytes=device.reserved_bytes,
            )
        )

    def _diagnose(self, error: BaseException) -> Refusal:
        for cause in causes(error):
            if isinstance(cause, Refusal):
                return cause
        traceback.print_exception(error)
        for cause in causes(error):
            if self._backend is not None and (refusal := self._backend.diagnose(cause)):
                return refusal
            if isinstance(cause, MemoryError):
                return allocation_refused(str(cause))
        if isinstance(error, NotImplementedError):
            return not_implemented(str(error))
        doing, hint = self._findings.on_error or ("", "")
        return Refusal(
            f"{doing} {type(error).__name__}: {error}".strip(),
            f"{hint} The case's log has the traceback.".strip(),
        )

    def _report(self, report: Report) -> None:
        # The parent reads the log as soon as it hears of a failure.
        for stream in (sys.stdout, sys.stderr):
            if not stream.closed:
                stream.flush()
        self._reports.write(encode(report))
        self._reports.flush()
