"""Puts an OpenVINO case together."""

from __future__ import annotations

from pathlib import Path

from benchtui.spec.conversion import Made
from benchtui.spec.refusal import OutOfMemory, Refusal, Unsupported
from benchtui.worker.conversion.program import Program
from benchtui.worker.conversion.samples import Samples
from benchtui.worker.job import Job
from benchtui.worker.runtimes.device_choice import NamedDevice
from benchtui.worker.runtimes.graph_backend import GraphBackend
from benchtui.worker.runtimes.openvino.compiled_model import CompiledModel, started_core

_OUT_OF_MEMORY = ("Failed to allocate", "bad_alloc")


class _Cpu(NamedDevice):
    def __init__(self, index: int = 0) -> None:
        super().__init__(index)
        started_core()  # now, or its plugin would be charged to the model's time and memory


class OpenVinoBackend(GraphBackend):
    kinds = (_Cpu,)

    def load(self, job: Job, device: NamedDevice, file: Path) -> Program:
        return CompiledModel(job, file)

    def recipes(self) -> list[Path]:
        # A cached label names the activations' group size, which is set at compilation.
        return [Path(__file__).with_name(name) for name in ("recipes.py", "compiled_model.py")]

    def make_file(self, job: Job, graph: Path, samples: Samples, folder: Path) -> Made:
        from benchtui.worker.runtimes.openvino.recipes import make_file

        return make_file(job, graph, samples, folder)

    def diagnose(self, error: BaseException) -> Refusal | None:
        message = str(error)
        if "outside the base directory" in message:
            return Unsupported(
                "OpenVINO follows no link to a file of weights, as the hub's cache has them.",
                "Put both files in a folder, with `hf download --local-dir`, and use onnx:./file.",
            )
        return OutOfMemory(message) if any(sign in message for sign in _OUT_OF_MEMORY) else None


BACKEND = OpenVinoBackend()
