"""What a framework's backend gives to the timing loop."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Protocol

from .protocol import Build, Downloading, Findings, ProbePart
from .ranks.group import Group
from .refusal import Refusal, Unsupported
from .terms import Source


@dataclass(frozen=True)
class Job:
    """One case inside a worker: the order, and the ways to answer it."""

    order: Build
    findings: Findings
    on_download: Callable[[Downloading], None]
    group: Group | None = None  # in a rank of a data-parallel case

    @property
    def seed(self) -> int:
        """Each rank draws a batch of its own."""
        return self.order.seed + (self.order.rank or 0)

    def downloading(self) -> AbstractContextManager[None]:
        return self.group.downloading() if self.group else nullcontext()

    @property
    def config(self) -> dict[str, Any]:
        """The case's axes, with everything resolved so far."""
        merged = {**self.order.config, **self.findings.resolved}
        return {axis: value for axis, value in merged.items() if value is not None}

    def resolve(self, **axes: Any) -> None:
        """Record what `auto` values became."""
        self.findings.resolved.update(axes)

    def drop(self, *axes: str) -> None:
        """Record that these axes mean nothing for this model."""
        self.findings.resolved.update({axis: None for axis in axes if axis in self.order.config})

    def warn(self, code: str, message: str) -> None:
        self.findings.warnings[code] = message


class Device:
    """A place where steps run. The defaults describe a CPU, which needs no waiting."""

    def synchronize(self) -> None:
        """Return when all queued work is done."""

    def to_completion(self, work: Callable[[], object]) -> Callable[[], object]:
        """The work and then the wait for it, or the work alone where nothing is ever queued."""

        def waited_for() -> None:
            work()
            self.stop_timer()
            self.synchronize()

        return work if type(self).synchronize is Device.synchronize else waited_for

    def start_timer(self) -> None:
        """Start the device's own clock, if it has one."""

    def stop_timer(self) -> None:
        """Queue the end of the interval, without waiting."""

    def timer_s(self) -> float | None:
        """The last interval on the device's clock. Called after `synchronize`."""
        return None

    def memory_now(self) -> dict[str, int]:
        """`allocated_bytes` and `reserved_bytes`, where the framework knows them."""
        return {}

    def memory_peaks(self) -> dict[str, int]:
        """`device_allocated_bytes` and `device_reserved_bytes` since the last reset."""
        return {}

    def reset_peaks(self) -> None:
        """Forget the peaks so far."""


class Subject(Protocol):
    """A workload as NumPy arrays, by name. Names and layouts are those of the torch model."""

    def weights(self) -> dict[str, Any]: ...

    def inputs(self) -> dict[str, Any]: ...

    def assign_weights(self, arrays: dict[str, Any]) -> None: ...

    def assign_inputs(self, arrays: dict[str, Any]) -> None: ...

    def output(self) -> Any:
        """Run once, and return the first tensor."""


class Workload(ABC):
    """One mode of one built model. Only `step` is timed."""

    device: Device

    @abstractmethod
    def step(self) -> object:
        """Do the work once and return its output."""

    def bare_step(self) -> Callable[[], object]:
        """`step`, with as few calls around the model as can be."""
        return self.step

    def reset(self) -> None:  # noqa: B027
        """Get ready for the next sample."""

    def check_first_output(self, output: object) -> None:  # noqa: B027
        """Refuse, or warn, if the first step was not the work that was asked for."""

    def begin_timing(self) -> None:  # noqa: B027
        """Warm-up is over."""

    def marks(self, start: float, end: float) -> dict[str, float]:
        """Times within the last sample, which ran between these `perf_counter` readings."""
        return {}

    def finish(self) -> None:  # noqa: B027
        """Add the last findings."""

    def part(self, name: ProbePart) -> Callable[[], object]:
        """Of a data-parallel training step: the gradients alone, or their exchange alone."""
        raise NotImplementedError

    def subject(self) -> Subject:
        """For checking this workload's output against another's."""
        raise Unsupported("This framework has no output check for such a case.", "Try torch.")


class Backend(Protocol):
    """The functions of a framework's `backend` module."""

    def preload(self, source: Source, mode: str) -> None:
        """Import, in the template, what such a case needs. Run no operation, touch no device."""

    def prepare(self, job: Job) -> Callable[[], Workload]:
        """Choose the device, import and download. Return the build, which is timed."""

    def diagnose(self, error: BaseException) -> Refusal | None:
        """Recognise one of the framework's own errors, such as running out of memory."""

    def devices(self) -> dict[str, str]:
        """The name of each device that the framework can use here, by `device` value."""
