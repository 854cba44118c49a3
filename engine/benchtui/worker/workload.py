"""What a runtime gives to the timing loop."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, Protocol

from benchtui.spec.protocol import ProbePart, SeriesName
from benchtui.spec.records import AllocatorReading
from benchtui.spec.refusal import Unsupported
from benchtui.worker.inputs.feeder import Feeder
from benchtui.worker.inputs.waits import Waits

# Only plain weights can be copied from one model to another.
WeightForm = Literal["plain", "quantised", "other"]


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

    def memory_now(self) -> AllocatorReading | None:
        """None where the framework does not know."""
        return None

    def memory_peaks(self) -> AllocatorReading | None:
        """Since the last reset."""
        return None

    def reset_peaks(self) -> None:
        """Forget the peaks so far."""


class Comparable(Protocol):
    """A workload as NumPy arrays, by name. Names and layouts are those of the torch model."""

    def weight_form(self) -> WeightForm: ...

    def weights(self) -> dict[str, Any]: ...

    def inputs(self) -> dict[str, Any]: ...

    def assign_weights(self, arrays: dict[str, Any]) -> None: ...

    def assign_inputs(self, arrays: dict[str, Any]) -> None: ...

    def outputs(self) -> dict[str, Any]:
        """Run once."""


def named_tensors(output: object, tensors_in: Callable[[Any], Iterable[Any]]) -> dict[str, Any]:
    """In order. Those of a mapping are named by their key, so that its order does not matter."""
    parts = output.items() if isinstance(output, Mapping) else [("", output)]
    return {f"{key}#{n}": one for key, part in parts for n, one in enumerate(tensors_in(part))}


class Workload(ABC):
    """One mode of one built model. Only `step` is timed."""

    device: Device
    restore_inputs: Callable[[], None] | None = None  # set once a step is seen to change them
    feeder: Feeder | None = None  # where each step has a batch of its own
    waits: Waits | None = None  # where a loader may be asked for one

    @abstractmethod
    def step(self) -> object:
        """Do the work once and return its output."""

    def bare_step(self) -> Callable[[], object]:
        """`step`, with as few calls around the model as can be."""
        return self.step

    def reset(self) -> None:
        """Get ready for the next sample."""
        if self.restore_inputs is not None:
            self.restore_inputs()
        if self.feeder is not None:
            self.feeder.advance()

    def check_first_output(self, output: object) -> None:  # noqa: B027
        """Refuse, or warn, if the first step was not the work that was asked for."""

    def begin_timing(self) -> None:  # noqa: B027
        """Warm-up is over."""

    def marks(self, start: float, end: float) -> dict[SeriesName, float]:
        """Times within the last sample, which ran between these `perf_counter` readings."""
        return {}

    def finish(self) -> None:  # noqa: B027
        """Add the last findings."""

    def part(self, name: ProbePart) -> Callable[[], object]:
        """Of a data-parallel training step: the gradients alone, or their exchange alone."""
        raise NotImplementedError

    def comparable(self) -> Comparable:
        """For checking this workload's output against another's."""
        raise Unsupported("This case has no output that can be checked.", "Leave verify out.")
