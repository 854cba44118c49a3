import os

import pytest
import slurm_cluster

REQUIRED = "BENCHTUI_REQUIRE_SLURM"


@pytest.fixture(autouse=True)
def _no_other_cluster(tmp_path, monkeypatch):
    """Without a config of its own, a client would ask DNS where a controller is."""
    for name in list(os.environ):
        if name.startswith(("SLURM_", "SBATCH_", "SRUN_", "SQUEUE_", "SCANCEL_", "SINFO_")):
            monkeypatch.delenv(name)
    (tmp_path / "empty.conf").touch()
    monkeypatch.setenv("SLURM_CONF", str(tmp_path / "empty.conf"))


@pytest.fixture(scope="session")
def slurm_installed():
    if reason := slurm_cluster.obstacle():
        if os.environ.get(REQUIRED):
            pytest.fail(f"{REQUIRED} is set, and {reason}")
        pytest.skip(reason)


@pytest.fixture(scope="session")
def _daemons(slurm_installed):
    started = slurm_cluster.Cluster()
    try:
        started.wait_until_up()
        yield started
    finally:
        started.close()


@pytest.fixture
def cluster(_daemons, _no_other_cluster, monkeypatch):
    """Idle nodes n1 and n2, which this process and its children reach by Slurm's commands."""
    for name, value in _daemons.environment.items():
        monkeypatch.setenv(name, value)
    yield _daemons
    _daemons.clear()
