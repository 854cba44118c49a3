"""What the times and sizes of a case's ranks add up to."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import median

from benchtui.results.parallel import Parallel, Rank
from benchtui.worker.protocol import Findings, ProbePart, RankFacts


@dataclass
class RankTimes:
    """One process's samples, as a tuple for each with a time for each rank."""

    steps: list[tuple[float, ...]] = field(default_factory=list)
    parts: dict[ProbePart, list[tuple[float, ...]]] = field(
        default_factory=lambda: defaultdict(list)
    )


def host_peak_bytes(findings: Findings) -> int | None:
    """On the fullest node. Its ranks are forks, so what they held before the model counts once."""
    nodes: dict[str | None, list[dict[str, int]]] = defaultdict(list)
    for rank in findings.ranks:
        nodes[rank["node"]].append(rank["memory"])
    totals = [_joint_peak(memories) for memories in nodes.values()]
    return max(totals, default=findings.memory.get("host_peak_bytes")) or None


def summarise_ranks(found: Sequence[Findings], times: Sequence[RankTimes]) -> Parallel | None:
    """Takes each process's findings and times."""
    if not found[0].ranks:
        return None
    steps = [step for process in times for step in process.steps]
    computing = [step for process in times for step in process.parts.get("compute", ())]
    exchanges = [step for process in times for step in process.parts.get("exchange", ())]
    # In training the exchange holds every rank until the last, and would hide a slow one.
    own_work = computing if "exchange_bytes" in found[0].parallel else steps
    return Parallel(
        **found[0].parallel,
        ranks=[
            _rank(number, facts, steps, computing)
            for number, facts in enumerate(zip(*(process.ranks for process in found), strict=True))
        ],
        skew_s=_median(max(step) - min(step) for step in own_work),
        exchange_s=_median(map(max, exchanges)),
    )


def _rank(
    number: int,
    facts: Sequence[RankFacts],
    steps: list[tuple[float, ...]],
    computing: list[tuple[float, ...]],
) -> Rank:
    def peak(name: str) -> int | None:
        return max(process["memory"].get(name, 0) for process in facts) or None

    return Rank(
        rank=number,
        node=facts[0]["node"],
        device_name=facts[0]["device_name"],
        median_s=_median(step[number] for step in steps),
        compute_s=_median(step[number] for step in computing),
        host_peak_bytes=peak("host_peak_bytes"),
        host_delta_bytes=peak("host_delta_bytes"),
        device_allocated_bytes=peak("device_allocated_bytes"),
    )


def _joint_peak(memories: list[dict[str, int]]) -> int:
    added = [memory.get("host_delta_bytes", 0) for memory in memories]
    before = (m.get("host_peak_bytes", 0) - delta for m, delta in zip(memories, added, strict=True))
    return max(before) + sum(added)


def _median(values: Iterable[float]) -> float | None:
    known = list(values)
    return median(known) if known else None
