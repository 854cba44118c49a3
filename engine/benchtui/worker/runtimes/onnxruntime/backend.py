"""Puts an ONNX Runtime case together."""

from __future__ import annotations

from pathlib import Path

import onnxruntime

from benchtui.spec.conversion import Made
from benchtui.spec.refusal import OutOfMemory, Refusal, Unsupported
from benchtui.system import cuda_driver
from benchtui.worker.conversion.program import Program
from benchtui.worker.conversion.samples import Samples
from benchtui.worker.job import Job
from benchtui.worker.runtimes.device_choice import NamedDevice
from benchtui.worker.runtimes.graph_backend import GraphBackend
from benchtui.worker.runtimes.onnxruntime.session import CUDA, Session

_OUT_OF_MEMORY = ("Failed to allocate memory", "out of memory", "bad_alloc", "bad allocation")
_GPU_BUILD = "Swap it for the GPU's: pip uninstall onnxruntime && pip install onnxruntime-gpu"


class _Cuda(NamedDevice):
    """A run returns when its stream is done, so there is nothing to wait for."""

    kind = "cuda"
    missing_hint = "It needs an NVIDIA GPU, and the package onnxruntime-gpu."

    def __init__(self, index: int = 0) -> None:
        super().__init__(index)
        onnxruntime.preload_dlls()  # the CUDA libraries that pip installed

    @classmethod
    def names(cls) -> list[str]:
        return cuda_driver.device_names() if CUDA in onnxruntime.get_available_providers() else []

    @classmethod
    def obstacle(cls) -> Unsupported | None:
        if cuda_driver.device_uuid(0) is None:
            return None
        return Unsupported("This build of ONNX Runtime has no CUDA provider.", _GPU_BUILD)

    def uuid(self) -> str | None:
        return cuda_driver.device_uuid(self.index)


class OnnxRuntimeBackend(GraphBackend):
    kinds = (_Cuda, NamedDevice)

    def load(self, job: Job, device: NamedDevice, file: Path) -> Program:
        return Session(job, device, file)

    def recipes(self) -> list[Path]:
        return [Path(__file__).with_name("recipes.py")]

    def make_file(self, job: Job, graph: Path, samples: Samples, folder: Path) -> Made:
        from benchtui.worker.runtimes.onnxruntime.recipes import make_file

        return make_file(job, graph, samples, folder)

    def diagnose(self, error: BaseException) -> Refusal | None:
        message = str(error)
        if any(sign in message for sign in _OUT_OF_MEMORY):
            return OutOfMemory(message)
        if type(error).__name__ == "NotImplemented":
            return Unsupported(
                f"ONNX Runtime has no kernel for part of this model. {message}",
                "Use another precision, device or framework.",
            )
        return None


BACKEND = OnnxRuntimeBackend()
