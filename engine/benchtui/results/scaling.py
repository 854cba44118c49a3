"""Sets each data-parallel case against the same case with one worker.

It is worked out from a session's cases, so the two may come from any order, run or job.
"""

from collections import defaultdict
from typing import TYPE_CHECKING

from msgspec.structs import replace

from benchtui.preset.cases import identity
from benchtui.results.parallel import Scaling

if TYPE_CHECKING:
    from benchtui.results.session import CaseResult

_RESOURCES = ("workers", "threads")


def add_scaling(cases: list["CaseResult"]) -> None:
    """In place."""
    if not any(case.parallel for case in cases):
        return
    singles = defaultdict(list)
    for case in cases:
        if case.latency and case.config.get("workers") == 1:
            singles[_kind(case)].append(case)
    for index, case in enumerate(cases):
        if case.parallel and case.latency:
            scaling = _scaling(case, singles[_kind(case)])
            if scaling != case.parallel.scaling:
                cases[index] = replace(case, parallel=replace(case.parallel, scaling=scaling))


def _kind(case: "CaseResult") -> tuple[str | None, ...]:
    """The same work on the same hardware."""
    cpu = case.node.environment.cpu if case.node else None
    return identity(case.config, _RESOURCES), case.device_name, cpu


def _scaling(case: "CaseResult", singles: list["CaseResult"]) -> Scaling | None:
    if not singles:
        return None
    workers, threads = case.config["workers"], _threads(case)
    # The threads of one rank, or else the nearest to those of all, as `auto` gives.
    twin = min(
        singles, key=lambda c: (_threads(c) != threads, abs(_threads(c) - workers * threads))
    )
    assert twin.latency and case.latency
    speedup = workers * twin.latency.median_s / case.latency.median_s
    ideal = workers * (threads / _threads(twin) if case.config.get("device") == "cpu" else 1.0)
    return Scaling(
        baseline=twin.id, speedup=speedup, ideal_speedup=ideal, efficiency=speedup / ideal
    )


def _threads(case: "CaseResult") -> int:
    threads = case.config.get("threads")
    return threads if isinstance(threads, int) and threads > 0 else 1
