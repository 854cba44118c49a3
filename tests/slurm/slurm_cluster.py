"""A real two-node Slurm on this machine, in a network namespace of its own."""

import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

NODES = ("n1", "n2")
PATIENCE_S = 120
CLIENTS = ("sbatch", "squeue", "scancel", "srun", "scontrol", "sinfo", "sacct")
TOOLS = ("slurmctld", "slurmd", "munged", "unshare", "nsenter", "ip")
SEARCH_PATH = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", "/sbin"])

CONFIG = """\
ClusterName=benchtui
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=16817
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdSpoolDir={folder}/spool-%n
SlurmdPidFile={folder}/slurmd-%n.pid
SlurmdLogFile={folder}/slurmd-%n.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
ReturnToService=2
KillWait=5
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=16821 CPUs=2 Features=one,any
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=16822 CPUs=2 Features=two,any
PartitionName=main Nodes=n1,n2 Default=YES MaxTime=1-0 PriorityTier=1
PartitionName=urgent Nodes=n1,n2 PriorityTier=2 PreemptMode=OFF
"""


def obstacle():
    """Why this machine cannot run the cluster, or None."""
    missing = [name for name in (*TOOLS, *CLIENTS) if not shutil.which(name, path=SEARCH_PATH)]
    if missing:
        packages = "slurmctld slurmd slurm-client munge iproute2"
        return f"{missing[0]} is not installed (apt-get install {packages})"
    if not importlib.util.find_spec("submitit"):
        return "the slurm extra is not installed"
    tried = subprocess.run(["unshare", "--net", "--uts", "true"], capture_output=True, text=True)
    if tried.returncode or os.geteuid():
        return f"a test cluster needs root and a network namespace. {tried.stderr}".strip()
    return None


def wait_for(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE_S
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Waited {PATIENCE_S} s for {what}."
        time.sleep(0.1)
    return found


class Cluster:
    """With `environment` set, Slurm's commands reach it from any process, and reach no other."""

    def __init__(self):
        # Not under pytest's folder, whose path may be too long for a socket.
        self.folder = Path(tempfile.mkdtemp(prefix="slurm-"))
        config = self.folder / "slurm.conf"
        config.write_text(CONFIG.format(folder=self.folder))
        script = Path(__file__).with_name("slurm_daemons.py")
        with (self.folder / "daemons.log").open("w") as log:
            self._keeper = subprocess.Popen(
                ["unshare", "--net", "--uts", sys.executable, script, self.folder, *NODES],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env={"PATH": SEARCH_PATH, "SLURM_CONF": str(config)},
                start_new_session=True,
            )
        self._write_clients(config)
        self.environment = {
            "SLURM_CONF": str(config),
            "PATH": f"{self.folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
        }

    def ask(self, client, *arguments):
        """What one of Slurm's commands prints."""
        command = [self.folder / "bin" / client, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, cwd=self.folder)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def jobs(self):
        """The state of each job that has not ended, by its id."""
        return dict(map(str.split, self.ask("squeue", "-h", "-o", "%i %T").splitlines()))

    def processes(self):
        """The daemons, and every process of every job."""
        return psutil.Process(self._keeper.pid).children(recursive=True)

    def wait_until_up(self):
        def has_started():
            assert self._keeper.poll() is None, (self.folder / "daemons.log").read_text()
            return (self.folder / "slurmctld.pid").exists()

        wait_for(has_started, "slurmctld")
        self.clear()

    def clear(self):
        """Ends every job, and waits until both nodes are idle."""
        if jobs := self.jobs():
            self.ask("scancel", *jobs)

        def is_idle():
            states = dict(map(str.split, self.ask("sinfo", "-hN", "-o", "%N %T").splitlines()))
            for node in (node for node in NODES if states[node].startswith(("down", "drain"))):
                self.ask("scontrol", "update", f"nodename={node}", "state=resume")
            return set(states.values()) == {"idle"}

        wait_for(is_idle, "idle nodes")

    def close(self):
        self._keeper.stdin.close()
        self._keeper.wait()

    def _write_clients(self, config):
        (self.folder / "bin").mkdir()
        for name in CLIENTS:
            enter = [shutil.which("nsenter"), f"--target={self._keeper.pid}", "--net", "--uts"]
            command = shlex.join([*enter, shutil.which(name, path=SEARCH_PATH)])
            path = self.folder / "bin" / name
            setting = f"export SLURM_CONF={shlex.quote(str(config))}"
            path.write_text(f'#!/bin/sh\n{setting}\nexec {command} "$@"\n')
            path.chmod(0o755)
