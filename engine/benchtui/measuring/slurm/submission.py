"""Hands one job to sbatch, through submitit."""

import contextlib
import io
import os
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from benchtui.measuring.slurm.commands import SlurmError, own_words
from benchtui.measuring.slurm.files import JobFiles
from benchtui.measuring.slurm.on_node import run_job
from benchtui.measuring.slurm.order import Order, write_order
from benchtui.preset.cases import Case
from benchtui.preset.schema import Slurm
from benchtui.spec.axes import Config, copies_on_a_node
from benchtui.spec.load import KEY_VARIABLE

# sbatch lets a variable overrule the script. The others, such as SBATCH_QOS, stay the user's.
_OURS = ("JOB_NAME", "OUTPUT", "ERROR", "REQUEUE", "SIGNAL", "ARRAY_INX", "WAIT", "EXPORT")
_VARIABLES = {
    "partition": "SBATCH_PARTITION",
    "gres": "SBATCH_GRES",
    "constraint": "SBATCH_CONSTRAINT",
    "account": "SBATCH_ACCOUNT",
    "time": "SBATCH_TIMELIMIT",
    "exclusive": "SBATCH_EXCLUSIVE",
}
# The SLURM_ variables that say how to reach the cluster, and not which job we may be inside.
_CLUSTER_VARIABLES = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")


def submit(settings: Slurm, cpus: int, order: Order, files: JobFiles) -> str:
    """Gives the job's id. Raises `SlurmError`, or `OSError` if its files cannot be written."""
    import submitit
    from submitit.core.utils import FailedJobError, FailedSubmissionError

    files.create()
    secrets = write_order(order, files.order)
    # With exec, the engine is the process that Slurm signals. -P keeps the user's files from
    # shadowing a package.
    python = f"exec {shlex.quote(sys.executable)} -P"
    executor = submitit.SlurmExecutor(files.plain_folder(), max_num_timeout=0, python=python)
    executor.update_parameters(job_name=files.name, **_parameters(settings, cpus))
    try:
        with _environment(settings, secrets), contextlib.redirect_stderr(io.StringIO()):
            return str(executor.submit(run_job, str(files.folder)).job_id)
    except (FailedJobError, FailedSubmissionError) as error:
        raise SlurmError(own_words(str(error))) from None


def cpus_needed(settings: Slurm, cases: Iterable[Case]) -> int:
    """On each node, by the most demanding case."""
    return max(
        (1 if case.config.is_auto(Config.threads) else case.config.threads)
        * copies_on_a_node(case.config, settings.nodes)
        for case in cases
    )


def _parameters(settings: Slurm, cpus: int) -> dict[str, Any]:
    return {
        **{key: getattr(settings, key) or None for key in _VARIABLES},
        "nodes": settings.nodes,
        "ntasks_per_node": 1,
        # An exclusive job has every core, but all the memory only if it asks for 0.
        **({"mem": "0"} if settings.exclusive else {"cpus_per_task": cpus}),
        "use_srun": False,  # one engine, on the first node
        "stderr_to_stdout": True,
        "wckey": None,
        "signal_delay_s": 0,  # no warning of the time limit
        "additional_parameters": {"no-requeue": True},
    }


@contextlib.contextmanager
def _environment(settings: Slurm, added: Mapping[str, str]) -> Iterator[None]:
    """submitit's `clean_env` would also drop SLURM_CONF."""
    overruling = {KEY_VARIABLE, *(f"SBATCH_{name}" for name in _OURS)}  # Slurm stores the rest
    overruling.update(name for key, name in _VARIABLES.items() if getattr(settings, key) != "")
    removed = {
        name: os.environ.pop(name)
        for name in list(os.environ)
        if name in overruling
        or (name.startswith(("SLURM_", "SLURMD_", "SUBMITIT_")) and name not in _CLUSTER_VARIABLES)
    }
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]
        os.environ.update(removed)
