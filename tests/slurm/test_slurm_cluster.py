"""The test cluster itself: it is real, private, and leaves nothing behind."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from slurm_cluster import wait_for

OWNER = """
import time, slurm_cluster
cluster = slurm_cluster.Cluster()
cluster.wait_until_up()
cluster.ask("sbatch", "--wrap", "touch started; sleep 600")
slurm_cluster.wait_for((cluster.folder / "started").exists)
print(cluster.folder, *(process.pid for process in cluster.processes()), flush=True)
time.sleep(600)
"""


def test_both_nodes_run_tasks_in_a_network_of_their_own(cluster):
    script = "echo $SLURMD_NODENAME $(readlink /proc/$$/ns/net)"
    told = cluster.ask("srun", "-N2", "sh", "-c", script)
    networks = dict(map(str.split, told.splitlines()))
    assert set(networks) == {"n1", "n2"}
    assert str(Path(f"/proc/{os.getpid()}/ns/net").readlink()) not in networks.values()


@pytest.mark.slow
def test_the_daemons_and_their_jobs_end_when_the_tests_are_killed(slurm_installed):
    command = [sys.executable, "-c", OWNER]
    with subprocess.Popen(command, cwd=Path(__file__).parent, stdout=subprocess.PIPE) as owner:
        try:
            folder, *pids = owner.stdout.readline().decode().split()
            family = [psutil.Process(int(pid)) for pid in pids if psutil.pid_exists(int(pid))]
            assert {"munged", "slurmctld", "slurmd", "slurmstepd"} <= {p.name() for p in family}
        finally:
            owner.kill()
    wait_for(lambda: not Path(folder).exists())
    assert [process for process in family if process.is_running()] == []
