import shutil

import pytest
from extended import Extended
from release_files import RELEASES


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path, monkeypatch):
    """A copy of what one release wrote, as the current folder."""
    folder = shutil.copytree(request.param, tmp_path / "release")
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(scope="session")
def extended(tmp_path_factory):
    return Extended(tmp_path_factory.mktemp("extended"))
