"""Carries out `Explain` orders, on a case whose timing has been reported."""

from __future__ import annotations

from functools import cached_property

from . import backends, peaks
from .facts import Profiler
from .protocol import Explain
from .workload import Job, Workload


class Explainer:
    def __init__(self, job: Job, workload: Workload) -> None:
        self._job = job
        self._workload = workload

    def answer(self, order: Explain) -> object:
        if order.part == "matmul_peak":
            return peaks.matmul_flops_per_s(self._kernels, self._workload.device)
        if order.part == "bandwidth_peak":
            return peaks.read_bytes_per_s(self._kernels, self._workload.device, *order.arguments)
        return getattr(self._profiler, order.part)(*order.arguments)

    @cached_property
    def _profiler(self) -> Profiler:
        profiling = backends.module(self._job.config["framework"], "profiling")
        profiler: Profiler = profiling.profiler(self._job, self._workload)
        return profiler

    @cached_property
    def _kernels(self) -> peaks.Kernels:
        module = backends.module(self._job.config["framework"], "kernels")
        kernels: peaks.Kernels = module.Kernels(self._workload)
        return kernels
