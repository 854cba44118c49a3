"""The parent's side of a data-parallel case: where its ranks go, and what they add up to."""

import os
import signal
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from statistics import median

from benchtui.limits import oom_kills
from benchtui.results.parallel import Parallel, Rank
from benchtui.run.control import CaseEnded
from benchtui.worker.protocol import Died, Findings, Host, ProbePart, RankFacts
from benchtui.worker.ranks.group import LOOPBACK, name_ranks

ONE_RANK = {"workers": 1}
_SLURM_WAIT_S = 60


@dataclass
class RankTimes:
    """One process's samples, as a tuple for each with a time for each rank."""

    steps: list[tuple[float, ...]] = field(default_factory=list)
    parts: dict[ProbePart, list[tuple[float, ...]]] = field(
        default_factory=lambda: defaultdict(list)
    )


def place_ranks(workers: int, nodes: int) -> list[Host]:
    """In blocks, as evenly as they go. One rank needs no hosts."""
    if workers == 1:
        return []
    if (used := min(workers, nodes)) == 1:
        return [Host(name=None, address=LOOPBACK, ranks=workers)]
    known = _nodes_of_job(os.environ.get("SLURM_JOB_NODELIST", ""))
    if len(known) < used:
        raise CaseEnded(
            "failed",
            f"The case needs {used} nodes, and this process is in a Slurm job of {len(known)}.",
            "Start it with `benchtui run`, which submits the job.",
        )
    names = sorted(known, key=lambda name: name != os.environ.get("SLURMD_NODENAME"))[:used]
    each, extra = divmod(workers, used)
    return [
        Host(name=name, address=known[name], ranks=each + (index < extra))
        for index, name in enumerate(names)
    ]


def death(died: Died, hosts: list[Host], oom_kills_before: int) -> CaseEnded:
    who, code = name_ranks([died.rank], hosts), died.code
    if code == -signal.SIGKILL and oom_kills() > oom_kills_before:
        reason = f"{who} was killed by the kernel for want of memory."
        return CaseEnded("out_of_memory", reason, "Lower workers, batch_size or the input size.")
    if code < 0:
        name = signal.Signals(-code).name if -code in set(signal.Signals) else f"signal {-code}"
        reason = f"{who} was killed by {name}."
    else:
        reason = f"{who} exited with code {code} before it had finished."
    return CaseEnded("crashed", reason, "The case's log has the end of its output.")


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


@cache
def _nodes_of_job(node_list: str) -> dict[str, str]:
    """The address by which Slurm itself reaches each."""
    if not node_list:
        return {}
    command = ["sinfo", "--all", "--noheader", "--Node", f"--nodes={node_list}", "--format=%N %o"]
    try:
        listed = subprocess.run(
            command, capture_output=True, text=True, check=True, timeout=_SLURM_WAIT_S
        )
    except (OSError, subprocess.SubprocessError) as error:
        said = (getattr(error, "stderr", None) or str(error)).strip()
        raise CaseEnded(
            "failed", f"sinfo did not list the job's nodes: {said}", "Run the case again."
        ) from None
    return dict(map(str.split, listed.stdout.splitlines()))
