"""Profiling on PyTorch."""

from __future__ import annotations

from ... import facts
from ...workload import Job, Workload
from ..modes import ModelWorkload
from .passes import TorchProfiler


def profiler(job: Job, workload: Workload) -> facts.Profiler:
    assert isinstance(workload, ModelWorkload)
    return TorchProfiler(job, workload)
