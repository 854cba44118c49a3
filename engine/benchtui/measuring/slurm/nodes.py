"""The nodes of the job that this process is in."""

import os
import subprocess
from dataclasses import dataclass
from functools import cache

from benchtui.measuring.control import CaseEnded
from benchtui.spec.protocol import Host

_SLURM_WAIT_S = 60
# The step shares its node with the job's own, and may use all that the job has there.
_SRUN = ("srun", "--overlap", "--whole", "--nodes=1", "--ntasks=1", "--mpi=none", "--export=ALL")


@dataclass
class JobNodes:
    count: int

    def first(self, count: int) -> list[Host]:
        known = _nodes_of_job(os.environ.get("SLURM_JOB_NODELIST", ""))
        if len(known) < count:
            raise CaseEnded(
                "failed",
                f"The case needs {count} nodes, and runs in a Slurm job of {len(known)}.",
                "Start it with `benchtui run`, which submits the job.",
            )
        names = sorted(known, key=lambda name: name != os.environ.get("SLURMD_NODENAME"))[:count]
        return [Host(name, known[name], launcher=[*_SRUN, f"--nodelist={name}"]) for name in names]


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
