"""The parent's side of a data-parallel case: where its ranks go, and how they end."""

import contextlib
import os
import subprocess
import time
from collections.abc import Iterator
from functools import cache

from benchtui.measuring.control import CaseEnded
from benchtui.measuring.worker_process import WorkerProcess
from benchtui.worker.protocol import Failed, Host, Leave, Locate, Order, Report
from benchtui.worker.ranks.group import LOOPBACK

ONE_RANK = {"workers": 1}
_MOST_ON_A_NODE = 192  # each has five descriptors, and select() takes those below 1024
_LOCATE_WAIT_S = 5.0
_SLURM_WAIT_S = 60


def place_ranks(workers: int, nodes: int) -> list[Host]:
    """In blocks, as evenly as they go. One rank needs no hosts."""
    if workers == 1:
        return []
    if workers > _MOST_ON_A_NODE * nodes:
        reason = f"One machine takes at most {_MOST_ON_A_NODE} ranks."
        raise CaseEnded("unsupported", reason, "Lower workers, or raise slurm.nodes.")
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


def locate(launcher: WorkerProcess) -> str | None:
    """Which ranks are the cause of a timeout."""
    report = next(_last_words(launcher, Locate(), _LOCATE_WAIT_S), None)
    return report.reason if isinstance(report, Failed) else None


def dismiss(launcher: WorkerProcess) -> None:
    """Returns when the ranks on other nodes are gone."""
    launcher.thaw()
    for _ in _last_words(launcher, Leave(), _SLURM_WAIT_S):
        pass


def _last_words(launcher: WorkerProcess, order: Order, wait_s: float) -> Iterator[Report]:
    """Its reports, until it ends or the time is up."""
    deadline = time.monotonic() + wait_s

    def check_deadline() -> None:
        if time.monotonic() > deadline:
            raise TimeoutError

    launcher.send(order)
    with contextlib.suppress(TimeoutError, CaseEnded):
        while True:
            yield launcher.receive(check_deadline)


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
