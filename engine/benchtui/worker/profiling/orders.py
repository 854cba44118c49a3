"""Carries out `TakeProfile` orders, on a case whose timing has been reported."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from benchtui.spec.protocol import Profiled, TakeProfile
from benchtui.spec.refusal import unhandled
from benchtui.worker.job import Job
from benchtui.worker.profiling import peaks
from benchtui.worker.profiling.profiler import Profiler
from benchtui.worker.runtimes.backend import Backend
from benchtui.worker.workload import Workload


class ProfileOrders:
    def __init__(self, backend: Backend, job: Job, workload: Workload) -> None:
        self._backend = backend
        self._job = job
        self._workload = workload

    def answer(self, order: TakeProfile) -> Profiled:
        warnings = self._job.findings.warnings
        warnings.clear()
        return replace(self._take(order), warnings=list(warnings.values()))

    def _take(self, order: TakeProfile) -> Profiled:
        device = self._workload.device
        match order.part:
            case "count":
                return Profiled(counts=self._profiler.count(order.steps))
            case "layers":
                return Profiled(times=self._profiler.layers())
            case "lines":
                return Profiled(lines=self._profiler.lines())
            case "trace":
                self._profiler.trace(order.path)
                return Profiled()
            case "matmul_peak":
                return Profiled(peak_per_s=peaks.matmul_flops_per_s(self._kernels, device))
            case "bandwidth_peak":
                rate = peaks.read_bytes_per_s(self._kernels, device, order.size_bytes)
                return Profiled(peak_per_s=rate)
            case _:
                raise unhandled(order.part)

    @cached_property
    def _profiler(self) -> Profiler:
        return self._backend.profiler(self._job, self._workload)

    @cached_property
    def _kernels(self) -> peaks.Kernels:
        return self._backend.kernels(self._workload)
