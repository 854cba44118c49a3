"""A full disk, a closed stream or a vanished folder gives one line, and no traceback."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from doubles.sessions import session_of, timed_case

from benchtui.results.session import store

pytestmark = pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")


@pytest.fixture
def machine(scripted):
    return scripted


@pytest.fixture(autouse=True)
def saved(tmp_path):
    store.save(session_of(timed_case()), tmp_path / "s.json")


@pytest.fixture
def onto_full_disk(cli):
    def onto_full_disk(stream, command):
        with Path("/dev/full").open("w") as full, pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, stream, full)
            return cli(*command.split())

    return onto_full_disk


@pytest.mark.parametrize(
    "command",
    [
        "show s.json --format csv",
        "show s.json",
        "compare s.json s.json --format markdown",
        "run quickstart --dry-run",
        "schema preset",
        "models",
        "--help",
    ],
)
def test_a_full_disk_under_stdout_is_one_line(onto_full_disk, command):
    code, _, err = onto_full_disk("stdout", command)
    (line,) = err.splitlines()
    assert (code, "Cannot write the output: No space left" in line) == (1, True)


@pytest.mark.parametrize(
    ("command", "code"), [("export s.json -o r.md", 0), ("show none.json", 2), ("--nonsense", 2)]
)
def test_a_full_disk_under_stderr_does_not_change_the_exit_code(onto_full_disk, command, code):
    assert onto_full_disk("stderr", command).code == code


def test_a_closed_stdout_is_no_error(cli):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdout", None)
        outcome = cli("show", "s.json", "--format=csv")
        sys.stdout.close()
    assert outcome == (0, "", "")


def test_unbuffered_output_that_is_cut_short_does_not_pass_for_whole(tmp_path):
    script = 'ulimit -f 1; "$0" -u -B -m benchtui show s.json --format json > cut.json'
    done = subprocess.run(
        ["sh", "-c", script, sys.executable], cwd=tmp_path, capture_output=True, text=True
    )
    (line,) = done.stderr.splitlines()
    assert (done.returncode, "Cannot write the output" in line) == (1, True)


def test_a_deleted_current_folder_is_named(cli, tmp_path):
    (tmp_path / "gone").mkdir()
    os.chdir("gone")
    (tmp_path / "gone").rmdir()
    assert "current folder has been deleted" in cli("run", "quickstart", "--dry-run").err
