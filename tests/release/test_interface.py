"""A program written against a release keeps working."""

import contextlib
import json
import runpy
from typing import get_args

import click
import pytest

import benchtui
from benchtui.cli.exit_codes import Exit
from benchtui.cli.main import benchtui as commands
from benchtui.measuring import events
from benchtui.preset.json_schema import table_keys
from benchtui.preset.schema import Preset, keys_of
from benchtui.preset.values import parse
from benchtui.spec.axes import AXES
from benchtui.view.export import changes
from benchtui.view.export.files import EXPORTS
from benchtui.view.export.formats import FORMATS


@pytest.fixture
def promised(release):
    return json.loads((release / "interface.json").read_text())


def columns(csv_text):
    return set(csv_text.splitlines()[0].split(","))


def test_its_python_program_runs(release, machine, monkeypatch, capsys):
    monkeypatch.setattr(
        "benchtui.measuring.runner.LocalMachine", lambda: contextlib.nullcontext(machine)
    )
    runpy.run_path("program.py")
    assert capsys.readouterr().out.startswith("done")


def test_each_command_keeps_its_flags(promised):
    context = click.Context(commands)
    for name, flags in promised["flags"].items():
        command = commands.get_command(context, name) if name else commands
        assert set(flags) <= {flag for one in command.get_params(context) for flag in one.opts}
    assert set(promised["exit_codes"]) <= set(Exit)
    assert set(promised["export_formats"]) <= set(EXPORTS)


def test_each_preset_key_and_value_is_still_read(promised):
    assert set(promised["preset_keys"]) <= {*keys_of(Preset), *table_keys()}
    for name, spellings in promised["axes"].items():
        assert name in AXES and all(parse(AXES[name].kind, word) for word in spellings)


def test_each_event_keeps_its_names_and_fields(promised):
    kinds = {kind.__struct_config__.tag: kind for kind in get_args(events.Event)}
    for tag, event in promised["events"].items():
        assert kinds[tag].__name__ == event["class"]
        assert list(kinds[tag].__struct_fields__[: len(event["fields"])]) == event["fields"]


def test_each_csv_keeps_its_columns(promised):
    for name, headings in promised["csv_columns"].items():
        assert set(headings) <= columns(FORMATS["csv"](benchtui.load(name)))
    first = next(iter(promised["csv_columns"]))
    found = benchtui.compare(first, first)
    assert set(promised["compare_csv_columns"]) <= columns(changes.FORMATS["csv"](found))
