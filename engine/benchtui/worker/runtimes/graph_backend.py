"""What the backends of all runtimes for ONNX graphs share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchtui.spec.axes import Config
from benchtui.spec.conversion import Made
from benchtui.spec.refusal import Unsupported
from benchtui.spec.runtimes import RUNTIMES
from benchtui.worker.conversion.program import Program, files_of
from benchtui.worker.conversion.program_profile import ProgramProfiler
from benchtui.worker.conversion.running import running
from benchtui.worker.conversion.samples import Samples
from benchtui.worker.conversion.subject import digest_of
from benchtui.worker.job import Job
from benchtui.worker.profiling.profiler import Profiler
from benchtui.worker.runtimes.backend import Backend
from benchtui.worker.runtimes.device_choice import NamedDevice, choose_device
from benchtui.worker.runtimes.loader import require, version_of
from benchtui.worker.sources import onnx_file
from benchtui.worker.workload import Workload


class GraphBackend(Backend):
    @abstractmethod
    def load(self, job: Job, device: NamedDevice, file: Path) -> Program: ...

    @abstractmethod
    def recipes(self) -> list[Path]:
        """The modules that hold them, so that a changed recipe finds nothing in the cache."""

    @abstractmethod
    def make_file(self, job: Job, graph: Path, samples: Samples, folder: Path) -> Made: ...

    def prepare(self, job: Job) -> Callable[[], Workload]:
        title = RUNTIMES[job.config.framework].title
        device, converted = choose_device(job, self.kinds, title), job.order.converted
        job.apply(Config.precision)
        job.apply(Config.threads)
        job.findings.on_error = f"{title} cannot load the model.", ""
        own = onnx_file.find_file(job) if job.source["kind"] == "onnx" else None
        if own:
            onnx_file.describe_file(job, own)
        file = Path(converted.file) if converted else own
        assert file is not None
        return running(job, device, files_of(file), partial(self.load, job, device, file))

    def own_file(self, job: Job) -> tuple[str, Callable[[Path], Made]]:
        converted, runtime = job.order.converted, RUNTIMES[job.config.framework]
        assert converted is not None
        require("onnx", runtime.install_hint)
        graph, samples = Path(converted.graph), Samples.load(converted.original)
        config = job.config
        content: list[object] = [*self.recipes(), config.quantization]
        content += [config.precision if not runtime.has_own_format else ""]
        content += map(version_of, runtime.libraries)
        if job.source["kind"] == "onnx":
            from benchtui.worker.conversion.onnx_graph import Graph

            own = Graph(graph)
            if own.census().multiplied_quantized:
                raise Unsupported(
                    "The file is quantised already, so it cannot be converted again.",
                    "Leave quantization and precision out to run it as it is, or use its original.",
                )
            content += own.files()
        else:
            content.append(graph.parent.name)  # in the cache, where nothing changes
        if config.quantization == "int8-static":
            content += [one for batch in samples.for_calibration() for one in batch.values()]
        job.findings.on_error = f"{runtime.title} cannot convert the model.", ""
        return digest_of(content), partial(self.make_file, job, graph, samples)

    def profiler(self, job: Job, workload: Workload) -> Profiler:
        converted = job.order.converted
        graph = converted.graph if converted else job.findings.model_files[0]
        return ProgramProfiler(job, workload, Path(graph))
