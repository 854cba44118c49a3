"""What a runtime's folder must hold: a `backend.py`, whose `BACKEND` is one of these."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from benchtui.spec.conversion import Made
from benchtui.spec.data import Items
from benchtui.spec.estimate import Weighed
from benchtui.spec.models import Source
from benchtui.spec.modes import ModeName
from benchtui.spec.refusal import Refusal, Unsupported
from benchtui.worker.checks.probe import Probe
from benchtui.worker.conversion.subject import Subject
from benchtui.worker.inputs.encoding import Encoder
from benchtui.worker.job import Job
from benchtui.worker.profiling.peaks import Kernels
from benchtui.worker.profiling.profiler import Profiler
from benchtui.worker.ranks.group import Ranks
from benchtui.worker.runtimes.device_choice import NamedDevice, first_obstacle, list_devices
from benchtui.worker.workload import Workload


class Backend(ABC):
    kinds: Sequence[type[NamedDevice]] = (NamedDevice,)  # in the order that `auto` prefers them

    @abstractmethod
    def prepare(self, job: Job) -> Callable[[], Workload]:
        """Choose the device, import and download. Return the build, which is timed.

        By the end of the build, each axis must have been applied, resolved or dropped.
        """

    def encoder(self, job: Job, items: Items) -> Encoder:
        """The model's tokenizer or processor. Only for a runtime that lists `data`."""
        raise NotImplementedError

    def subject(self, workload: Workload) -> Subject:
        """For converting the workload's model, or for checking it against its original."""
        assert isinstance(workload, Subject)
        return workload

    def own_file(self, job: Job) -> tuple[str, Callable[[Path], Made]]:
        """The key of the file that it would make from a graph, and what makes that in a folder."""
        raise NotImplementedError

    def weigh(self, job: Job) -> Weighed:
        """The memory of a step that allocates none. Only for a runtime that `fit` takes."""
        raise NotImplementedError

    def preloading(self) -> AbstractContextManager[Callable[[str], bool]]:
        """Around all of a template's imports. Gives the test of a module that may be among them."""
        return nullcontext(lambda _: True)

    def preload(self, source: Source, mode: ModeName) -> None:  # noqa: B027
        """Import, in the template, what such a case needs. Run no operation, touch no device."""

    def diagnose(self, error: BaseException) -> Refusal | None:
        """Recognise one of the library's own errors, such as running out of memory."""
        return None

    def devices(self) -> dict[str, str]:
        """The name of each device that it can use here, by `device` value."""
        return list_devices(self.kinds)

    def gpu_obstacle(self) -> Unsupported | None:
        """After `devices`: why this machine's GPU is not among them."""
        return first_obstacle(self.kinds)

    def probe(self, workload: Workload) -> Probe | None:
        """For the checks of a builder's model. None for a model that needs none."""
        return None

    def profiler(self, job: Job, workload: Workload) -> Profiler:
        raise Unsupported(f"{job.config.framework} has no profiler.", "Set profile.flops = false.")

    def kernels(self, workload: Workload) -> Kernels:
        """For the device's peaks, which are asked for once the profiler has counted FLOPs."""
        raise NotImplementedError

    def ranks(self) -> Ranks:
        """Only for a runtime that lists `workers`."""
        raise NotImplementedError
