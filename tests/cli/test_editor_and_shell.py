"""JSON Schemas, and completion in real shells."""

import json
import os
import shlex
import subprocess
import sys
import tomllib
from dataclasses import make_dataclass
from pathlib import Path

import pytest
from doubles.sessions import failed_case, imported_session, session_of, timed_case
from jsonschema import Draft202012Validator
from programs import program

from benchtui.errors import PresetError
from benchtui.preset import json_schema, schema, values
from benchtui.preset.files import builtin_folder, read_preset
from benchtui.results.session import store

FROZEN = Path(__file__).parents[1] / "release/frozen/0.1.0"
PRESETS = [*sorted(builtin_folder().glob("*.toml")), *FROZEN.glob("preset-*")]


@pytest.fixture
def validator(cli):
    def validator(of):
        printed = json.loads(cli("schema", of).out)
        Draft202012Validator.check_schema(printed)
        return Draft202012Validator(printed)

    return validator


def test_every_shipped_preset_fits_the_schema_as_typed_and_as_saved(validator):
    presets = validator("preset")
    for path in PRESETS:
        presets.validate(tomllib.loads(path.read_text()))
        presets.validate(store.to_table(read_preset(path).to_table()))


def test_the_schema_refuses_what_the_reader_refuses(validator):
    presets = validator("preset")
    start = '[matrix]\nmodel = "gpt2"\n'
    mistakes = ["bach_size = 1", "batch_size = [0]", "batch_size = []", 'mode = "fly"']
    mistakes += ['device = "cuda:x"', "[measure]\ntolerance = 2", "[compare]", "[[include]]"]
    mistakes += ['[measure]\nmemory_limit = "lots"', "[measure]\nmemory_limit = 8", "[other]"]
    for text in ["", '[matrix]\nmodel = "gpt3"', *(start + mistake for mistake in mistakes)]:
        Path("p.toml").write_text(text)
        with pytest.raises(PresetError):
            read_preset(Path("p.toml"))
        assert not presets.is_valid(tomllib.loads(text)), text


def test_a_new_table_appears_by_itself(monkeypatch):
    table = make_dataclass("Farm", [("cows", int, schema._key(2, values.Count(), "How many"))])
    monkeypatch.setitem(json_schema.TABLES, "farm", table)
    cows = json_schema.preset_schema()["properties"]["farm"]["properties"]["cows"]
    assert (cows["type"], cows["default"]) == ("integer", 2)


def test_real_frozen_and_imported_sessions_fit_the_schema(validator, run):
    sessions = validator("session")
    real = run(
        model="gpt2-tiny",
        mode=["train", "load"],
        sequence_length=8,
        profile={"flops": True, "layers": True},
    )
    assert [case.status for case in real.cases] == ["ok", "unsupported"]
    for session in (real, imported_session({"model": "m"})):
        sessions.validate(json.loads(store.to_json(session)))
    for path in (
        *FROZEN.glob("session-*.json"),
        FROZEN / "finished.json",
        FROZEN / "imported.json",
    ):
        sessions.validate(json.loads(path.read_text()))
    for case, needed in ((timed_case(), "latency"), (failed_case(), "reason")):
        table = store.to_table(session_of(case))
        del table["cases"][0][needed]
        assert not sessions.is_valid(table)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ex", ["plain,export"]),
        ("run quick", ["plain,quickstart"]),
        ("--run quick", ["plain,quickstart"]),
        ("--preset min", ["plain,mine.toml"]),
        ("run --model gpt2,resnet", ["plain,gpt2,resnet18", "plain,gpt2,resnet50"]),
        ("run --model ./ne", ["file,./ne"]),
        ("run quickstart --mode gen", ["plain,generate"]),
        ("run --set measure.max", ["plain,measure.max_time="]),
        ("compare a.json b", ["file,b"]),
        ("export s.json --format tr", ["plain,transformers-csv"]),
    ],
)
def test_completion_offers_names(cli, capsys, monkeypatch, typed, offered):
    Path("mine.toml").touch()
    monkeypatch.setenv("_BENCHTUI_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", f"benchtui {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    with pytest.raises(SystemExit):
        cli()
    assert capsys.readouterr().out.split() == offered


@pytest.mark.parametrize(
    ("shell", "flags", "asks"),
    [
        (
            "bash",
            ["--norc"],
            'eval "$(benchtui completion bash)"; COMP_WORDS=(benchtui run quick); COMP_CWORD=2; '
            'eval "$(complete -p benchtui | sed "s/.*-F //")"; echo "${COMPREPLY[@]}"',
        ),
        (
            "zsh",
            ["-f"],
            'autoload -U compinit; compinit -Du; eval "$(benchtui completion zsh)"; '
            # Outside the line editor, compadd is told the name of the list and cannot show it.
            "compadd() { print -l ${(P)@[-1]} }; words=(benchtui run quick); CURRENT=3; "
            "$_comps[benchtui]",
        ),
        ("fish", ["-N"], "benchtui completion fish | source; complete -C 'benchtui run quick'"),
    ],
)
def test_each_shell_takes_its_script(tmp_path, shell, flags, asks):
    command = tmp_path / "benchtui"
    command.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m benchtui "$@"\n')
    command.chmod(0o755)
    environment = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}", "HOME": str(tmp_path)}
    done = subprocess.run(
        [program(shell), *flags, "-c", asks], capture_output=True, text=True, env=environment
    )
    assert done.stdout.split() == ["quickstart"], done.stderr
