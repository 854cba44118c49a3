"""One case's ranks, spread over both nodes of the test cluster."""

import psutil
import pytest
from parallel import rank_models
from parallel.rank_models import START, notes
from slurm_runs import follow, write_preset

from benchtui.measuring.events import CaseFinished

pytestmark = pytest.mark.slow


def spread(folder, options=None, tables=None, **axes):
    """The case's result, and the ranks that were still there when it was known."""
    matrix = {"model": f"{rank_models.__file__}:build", "mode": "train", "optimizer": "sgd"}
    matrix |= {"options": {"folder": str(folder)} | (options or {})} | axes
    left = []

    def look(event):
        if isinstance(event, CaseFinished):
            left.extend(pid for (pid,) in notes(folder, "pid") if psutil.pid_exists(pid))

    session, _ = follow(write_preset(folder, matrix, {"nodes": 2}, **(tables or {})), look)
    (case,) = session.cases
    return case, left


@pytest.mark.parametrize(
    "framework",
    ["torch", pytest.param("tensorflow", marks=pytest.mark.tensorflow)],
)
def test_ranks_on_two_nodes_average_their_gradients(cluster, tmp_path, framework):
    case, left = spread(tmp_path, framework=framework, workers=3)
    assert case.status == "ok", (case.reason, case.log)
    assert [rank.node for rank in case.parallel.ranks] == ["n1", "n1", "n2"]
    assert notes(tmp_path, "node") == [["n1"], ["n1"], ["n2"]]
    for weights in notes(tmp_path, "weight"):
        assert {START, START - 2, START - 4} <= set(weights)
    assert left == []


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("kill", "Rank 1 on n2 was killed by SIGKILL."),
        ("raise", "Rank 1 on n2: ValueError: only here"),
        ("hang", "Rank 1 on n2 was stuck at rank_models.py:"),
    ],
)
def test_a_bad_rank_on_the_other_node_is_named_and_ended(cluster, tmp_path, fault, reason):
    measure = {"processes": 1, "iterations": 3, "warmup": 0, "timeout": 40}
    case, left = spread(tmp_path, {"fault": fault}, {"measure": measure}, workers=2)
    assert reason in case.reason
    assert left == []
