"""`benchtui run`: its outputs and exit codes."""

import json
from pathlib import Path

import pytest
from doubles.scripted import Script

from benchtui.results.session import store

BUILDER = "def build(batch_size): ..."
ENDINGS = {2: ("unsupported", "not at [red]two[/red] \x1b]0;title\x07"), 3: ("failed", "broken")}


@pytest.fixture
def machine(scripted):
    scripted.script = lambda c: Script(0.01 * c.batch_size, ends=ENDINGS.get(c.batch_size))
    return scripted


@pytest.fixture
def preset(tmp_path):
    (tmp_path / "net.py").write_text(BUILDER)
    (tmp_path / "mine.toml").write_text(
        '[matrix]\nmodel = "net.py:build"\ndevice = "cpu"\n'
        "[measure]\nprocesses = 1\niterations = 2\nwarmup = 0\n"
    )
    return "mine.toml"


def test_a_run_prints_its_table_and_saves_its_session(cli, preset):
    code, out, err = cli("--run", preset, "--batch-size", "1,4")
    (path,) = Path("benchtui-sessions").glob("*-mine.json")
    assert code == 0
    assert "10.0 ms" in out and "40.0 ms" in out
    assert f"Saved to {path}" in err
    assert "\x1b" not in out + err
    assert cli("show", path).out == out
    session = json.loads(path.read_text())
    assert (session["format"], session["version"], session["state"]) == (
        "benchtui-session",
        1,
        "complete",
    )
    assert session["preset"]["measure"]["tolerance"] == 0.02
    assert session["environment"]["libraries"]["torch"]


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        (["--batch-size=1,2"], 0),
        (["--batch-size=1,2", "--strict"], 1),
        (["--batch-size=2"], 1),
        (["--batch-size=1,3"], 1),
        (["--batch-size=0"], 2),
        (["--no-such-flag"], 2),
        (["--output=s.csv"], 2),
        (["--output=net.py/s.json"], 2),
        (["--batch-size=1,4", "--set=compare.axis=batch_size", "--fail-on-slower"], 3),
        (["--batch-size=4,1", "--set=compare.axis=batch_size", "--fail-on-slower"], 0),
        (["--batch-size=4,1,2", "--set=compare.axis=batch_size", "--fail-on-slower"], 1),
        (["--image-size=4,2", "--set=compare.axis=image_size", "--fail-on-slower"], 2),
        (["--batch-size=4,2", "--set=compare.axis=batch_size", "--fail-on-slower"], 1),
    ],
)
def test_exit_code(cli, preset, flags, code):
    outcome = cli("run", preset, *flags)
    assert outcome.code == code
    assert Path("benchtui-sessions").exists() == (code != 2)
    assert "Traceback" not in outcome.out + outcome.err


def test_a_comparison_is_said_in_a_sentence(cli, preset):
    out = cli("run", preset, "--batch-size=4,1", "--set=compare.axis=batch_size").out
    assert "batch 1 is 4.00x faster than batch 4 (3.94-4.06)" in out


def test_a_reason_is_on_screen_as_plain_text(cli, preset):
    out = cli("run", preset, "--batch-size=2").out
    assert r"not at [red]two[/red] \x1b]0;title\x07" in out


def test_an_existing_output_is_kept_unless_forced(cli, preset):
    Path("s.toml").write_text("precious")
    refused = cli("run", preset, "-o", "s.toml")
    assert (refused.code, Path("s.toml").read_text()) == (2, "precious")
    assert "--force" in refused.err
    assert cli("run", preset, "-o", "s.toml", "--force").code == 0
    assert store.load(Path("s.toml")).cases[0].status == "ok"


@pytest.mark.parametrize("name", ["first.json", "first.toml"])
def test_a_session_repeats_its_run_from_any_folder(cli, preset, monkeypatch, name):
    cli("run", preset, "--batch-size=4", "-o", f"out/{name}")
    monkeypatch.chdir("out")
    assert cli("run", name, "-o", "again.json").code == 0
    first, again = store.load(Path(name)), store.load(Path("again.json"))
    assert (again.preset, again.cases[0].config) == (first.preset, first.cases[0].config)


def test_events_replace_the_table(cli, preset):
    types = [json.loads(line)["type"] for line in cli("run", preset, "--events").out.splitlines()]
    assert (types[0], types[-1]) == ("run_started", "run_finished")
    assert {"phase_changed", "progress", "samples", "case_finished"} <= set(types)


def test_dry_run_lists_the_cases_and_saves_nothing(cli):
    code, out, _ = cli("run", "--model=bert-base,gpt2", "--mode=generate", "--dry-run")
    assert code == 0
    assert "2 cases, 1 unsupported" in out
    assert "bert-base is not a decoder" in out
    assert list(Path().iterdir()) == []
