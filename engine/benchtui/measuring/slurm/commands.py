"""Asks Slurm about jobs and signals them, by name. submitit would ask sacct, which may be off."""

import importlib.util
import os
import shutil
import subprocess
from collections.abc import Iterable
from typing import NamedTuple

from benchtui.errors import BenchtuiError
from benchtui.spec.runtimes import EXTRA_HINT

_COMMANDS = ("sbatch", "srun", "squeue", "scancel")
_TIMEOUT_S = 30
_ENDED = (
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL"),
    *("OUT_OF_MEMORY", "PREEMPTED", "REVOKED", "SPECIAL_EXIT", "TIMEOUT"),
)


class SlurmError(BenchtuiError):
    """A command failed. The text is its own."""


class Sighting(NamedTuple):
    job_id: str
    state: str
    reason: str

    @property
    def has_ended(self) -> bool:
        return self.state in _ENDED


def lack_of_slurm() -> str | None:
    """Why no job can be submitted from here, if that is so."""
    if missing := [name for name in _COMMANDS if not shutil.which(name)]:
        return (
            f"The preset has a [slurm] table, and this machine has no Slurm: {missing[0]} is not "
            "on PATH. Run it on the cluster's login node, or remove the table to run it here."
        )
    if importlib.util.find_spec("submitit") is None:
        return f"Running on Slurm needs submitit. {EXTRA_HINT.format('slurm')}"
    return None


def look_up(names: Iterable[str]) -> dict[str, Sighting]:
    """By name. Slurm forgets a job some minutes after its end."""
    listed = _run(
        *("squeue", "--noheader", "--all", "--states=all", "--format=%j|%i|%T|%r"),
        f"--name={','.join(names)}",
    )
    rows = (line.strip().split("|", 3) for line in listed.splitlines())
    return {row[0]: Sighting(*row[1:]) for row in rows if len(row) == 4}


def cancel(name: str) -> None:
    _run("scancel", f"--name={name}")


def signal_engine(job_id: str, name: str) -> None:
    """Reaches the job's first process alone."""
    _run("scancel", "--batch", f"--signal={name}", job_id)


def own_words(errors: str) -> str:
    lines = (line.split("error: ", 1)[-1].strip().rstrip(".") for line in errors.splitlines())
    return ". ".join(dict.fromkeys(filter(None, lines)))


def _run(*command: str) -> str:
    # A user's defaults for these commands could hide a job, or ask a question.
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
    if clusters := environment.get("SBATCH_CLUSTERS"):
        environment["SLURM_CLUSTERS"] = clusters  # look where the jobs were sent
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env=environment,
            timeout=_TIMEOUT_S,
            start_new_session=True,  # a second Ctrl+C must not end a cancellation
        )
    except subprocess.TimeoutExpired:
        raise SlurmError(f"No answer in {_TIMEOUT_S} s") from None
    except OSError as error:
        raise SlurmError(error.strerror) from None
    if done.returncode:
        raise SlurmError(own_words(done.stderr) or f"It exited with code {done.returncode}")
    return done.stdout
