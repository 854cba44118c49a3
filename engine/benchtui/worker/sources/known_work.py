"""The parts of the self-test's builders that need no framework."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from time import perf_counter


def waiting(seconds: float) -> tuple[Callable[[], None], tuple[()]]:
    def step() -> None:
        # Sleeping would overshoot by the timer's slack, and the truth would no longer be known.
        deadline = perf_counter() + seconds
        while perf_counter() < deadline:
            pass

    return step, ()


def plainly_timed(finished_work: Callable[[], object], log: str) -> Callable[[], None]:
    """A step that times itself, as a user's own loop would, and adds a line to the log."""
    lines = Path(log).open("a", buffering=1)  # noqa: SIM115 (for as long as the worker lives)

    def step() -> None:
        start = perf_counter()
        finished_work()
        print(perf_counter() - start, file=lines)

    return step
