"""Puts a PyTorch case together: a device, a model source, a precision and a mode."""

from __future__ import annotations

import importlib
import random
import sys
from collections.abc import Callable
from typing import cast

import torch

from ..backends import require
from ..device_choice import choose_device, list_devices
from ..refusal import OutOfMemory, Refusal, Unsupported
from ..terms import Source
from ..workload import Job, Workload
from .devices import KINDS
from .model import ModelSource, Placement
from .modes import Inference, Training, loading
from .precision import choose_precision

# By source kind: our module, and the library that it needs.
_SOURCES = {
    "transformers": ("hf_source", "transformers"),
    "ebert": ("hf_source", "transformers"),
    "timm": ("timm_source", "timm"),
    "builder": ("builder_source", "torch"),
}

_OUT_OF_MEMORY = (
    "DefaultCPUAllocator",
    "out of memory",
    "CUBLAS_STATUS_ALLOC_FAILED",
    "CUDNN_STATUS_ALLOC_FAILED",
    "RESOURCE_EXHAUSTED",
    "std::bad_alloc",
)


def preload(source: Source, mode: str) -> None:
    _source_class(source).preload(source)
    importlib.import_module(".profiling", __package__)  # every case is counted by default
    if mode == "train":
        # torch.optim imports this on first use, which takes seconds.
        importlib.import_module("torch._dynamo")


def prepare(job: Job) -> Callable[[], Workload]:
    torch.set_num_threads(job.config["threads"])
    device = choose_device(job, KINDS, f"torch {torch.__version__}")
    placement = Placement(device, choose_precision(job, device))
    if job.group is not None:
        job.group.join(device)
    _seed(job.seed)
    with job.downloading():
        source = _source_class(job.order.source)(job, placement)
    mode = job.config["mode"]

    def build() -> Workload:
        _seed(job.seed)
        if mode == "load":
            return loading(job, source)
        if mode == "generate":
            from .generation import Generation

            return Generation(job, source)
        if mode == "train" and job.group is not None:
            from .data_parallel import ParallelTraining

            return ParallelTraining(job, source)
        return Training(job, source) if mode == "train" else Inference(job, source)

    return build


def diagnose(error: BaseException) -> Refusal | None:
    message = str(error)
    if isinstance(error, torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError) and any(sign in message for sign in _OUT_OF_MEMORY)
    ):
        return OutOfMemory(message)
    if type(error).__name__ == "FailOnRecompileLimitHit" or "Detected recompile" in message:
        return Refusal(
            "torch.compile keeps recompiling this model, so its steps cannot be timed as compiled.",
            "Keep its shapes and Python values fixed between steps. The log has the cause.",
        )
    if "Expected to have finished reduction" in message:
        return Unsupported(
            "The model leaves out parameters in some steps, and used them all in its first.",
            "DistributedDataParallel must know that ahead. Use all of them in every step.",
        )
    return None


def devices() -> dict[str, str]:
    return list_devices(KINDS)


def _source_class(source: Source) -> type[ModelSource]:
    module, library = _SOURCES[source["kind"]]
    require(library)
    return cast("type[ModelSource]", importlib.import_module(f".{module}", __package__).SOURCE)


def _seed(seed: int) -> None:
    random.seed(seed)
    torch.manual_seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed % 2**32)
