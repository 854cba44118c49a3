"""What a runtime gives for the profile of a case."""

from typing import Protocol

from benchtui.spec.profile import Counts, LayerTimes, Line


class Profiler(Protocol):
    """Runs steps of its own on a built case, after that case's timing has been reported."""

    def count(self, steps: int = 1) -> Counts:
        """FLOPs are the mean of that many steps, as far as time allows."""

    def layers(self) -> LayerTimes: ...

    def lines(self) -> list[Line]:
        """The lines that allocate most, the largest first."""

    def trace(self, path: str) -> None:
        """Write a few steps in the Trace Event format, as JSON."""
