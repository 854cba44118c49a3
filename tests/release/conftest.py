import shutil

import pytest
from extended import Extended
from release_files import FROZEN, RELEASES


@pytest.fixture
def files_of(tmp_path, monkeypatch):
    """Makes a copy of what one release wrote the current folder."""

    def enter(version):
        folder = shutil.copytree(FROZEN / version, tmp_path / "release")
        monkeypatch.chdir(folder)
        return folder

    return enter


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, files_of):
    return files_of(request.param.name)


@pytest.fixture
def first_release(files_of):
    return files_of("0.1.0")


@pytest.fixture(scope="session")
def extended(tmp_path_factory):
    return Extended(tmp_path_factory.mktemp("extended"))
