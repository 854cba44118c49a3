"""A folder of sessions may be copied or moved while its jobs are in the queue."""

import json
import shutil

import pytest

from benchtui.measuring.slurm import commands
from benchtui.measuring.slurm.cluster import discard_jobs
from benchtui.measuring.slurm.files import JobFiles


@pytest.fixture
def job(tmp_path):
    (tmp_path / "runs").mkdir()
    files = JobFiles.new(tmp_path / "runs/s.json")
    files.create()
    files.order.write_text(json.dumps({"output": str(tmp_path / "runs/s.json")}))
    return files


@pytest.fixture
def cancelled(monkeypatch):
    names = []
    monkeypatch.setattr(commands, "cancel", names.append)
    return names


def test_a_copy_neither_inherits_nor_cancels_the_originals_job(job, cancelled, tmp_path):
    copy = shutil.copytree(tmp_path / "runs", tmp_path / "backup")
    assert JobFiles.of_session(copy / "s.json") == []
    discard_jobs(copy / "s.json")
    assert (cancelled, list(copy.iterdir())) == ([], [])
    assert JobFiles.of_session(tmp_path / "runs/s.json") == [job]


def test_a_moved_session_still_owns_its_job(job, cancelled, tmp_path):
    moved = (tmp_path / "runs").rename(tmp_path / "moved")
    discard_jobs(moved / "s.json")
    assert (cancelled, list(moved.iterdir())) == ([job.name], [])
