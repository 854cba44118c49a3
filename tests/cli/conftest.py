import collections
import contextlib

import pytest

from benchtui.cli.main import invoke

Outcome = collections.namedtuple("Outcome", "code out err")


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch, machine):
    """Runs a command in this process, in an empty folder, with the warm templates."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("COLUMNS", "120")
    monkeypatch.setattr(
        "benchtui.measuring.runner.LocalMachine", lambda: contextlib.nullcontext(machine)
    )

    def cli(*arguments):
        return Outcome(invoke([*map(str, arguments)]), *capsys.readouterr())

    return cli
