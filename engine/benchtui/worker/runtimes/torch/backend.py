"""Puts a PyTorch case together: a device, a model source, a precision and a mode."""

from __future__ import annotations

import contextlib
import importlib
import os
import random
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import cast

import torch

from benchtui.spec.axes import Config
from benchtui.spec.data import Items
from benchtui.spec.estimate import Weighed
from benchtui.spec.models import Source
from benchtui.spec.modes import ModeName
from benchtui.spec.refusal import OutOfMemory, Refusal, Unsupported, unhandled
from benchtui.system import cuda_driver
from benchtui.system.interpreters import SHALLOW_CUDA_CHECK
from benchtui.worker.checks.probe import Probe
from benchtui.worker.conversion.subject import Subject
from benchtui.worker.inputs.encoding import Encoder
from benchtui.worker.job import Job
from benchtui.worker.profiling.profiler import Profiler
from benchtui.worker.ranks.group import Ranks
from benchtui.worker.runtimes.backend import Backend
from benchtui.worker.runtimes.device_choice import choose_device
from benchtui.worker.runtimes.loader import require
from benchtui.worker.runtimes.torch.devices import KINDS, TorchDevice
from benchtui.worker.runtimes.torch.model import ModelSource, Placement
from benchtui.worker.runtimes.torch.modes import Inference, ModelWorkload, loading
from benchtui.worker.runtimes.torch.own_generation import OwnGeneration
from benchtui.worker.runtimes.torch.probe import TorchProbe
from benchtui.worker.runtimes.torch.profiling.kernels import Kernels
from benchtui.worker.runtimes.torch.profiling.passes import TorchProfiler
from benchtui.worker.runtimes.torch.sources.builder import BuilderSource
from benchtui.worker.runtimes.torch.training.own_step import OwnStep
from benchtui.worker.runtimes.torch.training.plain import Training
from benchtui.worker.runtimes.torch.transforms.precision import choose_precision
from benchtui.worker.workload import Workload

# By source kind: our module, and the library that it needs.
_SOURCES = {
    "transformers": ("hf", "transformers"),
    "ebert": ("deformer", "transformers"),
    "timm": ("timm_models", "timm"),
    "builder": ("builder", "torch"),
}

_OUT_OF_MEMORY = (
    "DefaultCPUAllocator",
    "out of memory",
    "_ALLOC_FAILED",  # cuBLAS, cuFFT, cuSOLVER, cuSPARSE, and cuDNN 8
    "_ALLOCATION_FAILED",  # cuDNN 9
    "NVML_SUCCESS == r INTERNAL ASSERT",  # on MIG, the allocator fails as it words its own error
    "RESOURCE_EXHAUSTED",
    "std::bad_alloc",
)


class TorchBackend(Backend):
    kinds = KINDS

    @contextlib.contextmanager
    def preloading(self) -> Iterator[Callable[[str], bool]]:
        """transformers would import torchao, which takes a second and starts CUDA."""
        if "torchao" in sys.modules:
            yield lambda _: True
            return
        sys.modules["torchao"] = None  # type: ignore[assignment]
        wanted: list[str] = []

        def is_safe(module: str) -> bool:
            if "torchao" in module:
                wanted.append(module)
            return "torchao" not in module

        try:
            yield is_safe
        finally:
            del sys.modules["torchao"]
            if checks := sys.modules.get("transformers.utils.import_utils"):
                checks.is_torchao_available.cache_clear()
        if wanted and not cuda_driver.is_installed():
            importlib.import_module("torchao.quantization")

    def preload(self, source: Source, mode: ModeName) -> None:
        _source_class(source).preload(source)
        if mode == "train":
            # This imports the compiler, which would take seconds at torch.optim's first use.
            torch.compiler.disable(lambda: None)

    def prepare(self, job: Job) -> Callable[[], Workload]:
        _check_cuda_for_real()
        torch.set_num_threads(job.apply(Config.threads))
        device = choose_device(job, KINDS, f"torch {torch.__version__}")
        is_sharded = job.config.parallelism == "fsdp"
        placement = Placement(device, choose_precision(job, device), is_sharded)
        if job.group is not None:
            job.group.join(device)
        if job.order.converted:
            return _package(job, device, Path(job.order.converted.file))
        _seed(job.seed)
        with job.downloading():
            source = _source_class(job.source)(job, placement)

        def build() -> Workload:
            _seed(job.seed)
            return _workload(job, source)

        return build

    def weigh(self, job: Job) -> Weighed:
        from benchtui.worker.runtimes.torch.estimating.step import weigh_step

        return weigh_step(job, lambda imagined: self.prepare(imagined)())

    def encoder(self, job: Job, items: Items) -> Encoder:
        device = choose_device(job, KINDS, f"torch {torch.__version__}")
        placement = Placement(device, choose_precision(job, device))
        return _source_class(job.source)(job, placement).encoder(items)

    def diagnose(self, error: BaseException) -> Refusal | None:
        message = str(error)
        if isinstance(error, torch.OutOfMemoryError) or (
            isinstance(error, RuntimeError) and any(sign in message for sign in _OUT_OF_MEMORY)
        ):
            return OutOfMemory(message)
        if type(error).__name__ == "FailOnRecompileLimitHit" or "Detected recompile" in message:
            return Refusal(
                "torch.compile keeps recompiling this model, so its steps cannot be timed as "
                "compiled.",
                "Keep its shapes and Python values fixed between steps. The log has the cause.",
            )
        if isinstance(error, ImportError) and "requires the" in message:
            return Unsupported(" ".join(message.split()), "Install it, and run the case again.")
        if "Expected to have finished reduction" in message:
            return Unsupported(
                "The model leaves out parameters in some steps, and used them all in its first.",
                "DistributedDataParallel must know that ahead. Use all of them in every step.",
            )
        return None

    def devices(self) -> dict[str, str]:
        _check_cuda_for_real()
        return super().devices()

    def probe(self, workload: Workload) -> Probe | None:
        if isinstance(workload, ModelWorkload) and isinstance(workload.source, BuilderSource):
            return TorchProbe(workload, workload.source)
        return None

    def profiler(self, job: Job, workload: Workload) -> Profiler:
        if isinstance(workload, ModelWorkload):
            return TorchProfiler(job, workload)
        from benchtui.worker.conversion.program_profile import ProgramProfiler

        return ProgramProfiler(job, workload, None)

    def subject(self, workload: Workload) -> Subject:
        if not isinstance(workload, ModelWorkload):
            return super().subject(workload)
        from benchtui.worker.runtimes.torch.subject import TorchSubject

        return TorchSubject(workload)

    def kernels(self, workload: Workload) -> Kernels:
        assert isinstance(workload, ModelWorkload)
        return Kernels(workload)

    def ranks(self) -> Ranks:
        from benchtui.worker.runtimes.torch import ranks

        return ranks


def _check_cuda_for_real() -> None:
    """The shallow check says yes under too old a driver, and then even a CPU's optimizer fails."""
    os.environ.pop(SHALLOW_CUDA_CHECK, None)


def _package(job: Job, device: TorchDevice, file: Path) -> Callable[[], Workload]:
    from benchtui.worker.conversion.running import running
    from benchtui.worker.runtimes.torch.aot import Package

    return running(job, device, [file], lambda: Package(device, file))


def _workload(job: Job, source: ModelSource) -> Workload:
    match mode := job.apply(Config.mode):
        case "inference" | "serve":
            return Inference(job, source)
        case "train":
            return _training(job, source)
        case "generate":
            if not hasattr(model := source.model(), "generation_config"):
                return OwnGeneration(job, source, model)
            from benchtui.worker.runtimes.torch.generation import Generation

            return Generation(job, source, model)
        case "load":
            return loading(job, source)
        case _:
            raise unhandled(mode)


def _training(job: Job, source: ModelSource) -> Workload:
    model = source.model()
    if source.own_step:
        return OwnStep(job, source, model)
    if job.group is None:
        return Training(job, source, model)
    match parallelism := job.config.parallelism:
        case "ddp":
            from benchtui.worker.runtimes.torch.training.data_parallel import ParallelTraining

            return ParallelTraining(job, source, model)
        case "fsdp":
            from benchtui.worker.runtimes.torch.training.sharded import ShardedTraining

            return ShardedTraining(job, source, model)
        case _:
            raise unhandled(parallelism)


def _source_class(source: Source) -> type[ModelSource]:
    module, library = _SOURCES[source["kind"]]
    require(library)
    return cast(
        "type[ModelSource]", importlib.import_module(f".sources.{module}", __package__).SOURCE
    )


def _seed(seed: int) -> None:
    random.seed(seed)
    torch.manual_seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed % 2**32)


BACKEND = TorchBackend()
