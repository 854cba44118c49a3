"""What a release saved opens whole, resumes, and matches a new run."""

import json
import tomllib
from pathlib import Path

import msgspec
import pytest
from release_files import RELEASES, RESUMABLE

import benchtui
from benchtui.measuring.runner import resume_session, run_preset
from benchtui.opening import open_preset
from benchtui.preset.cases import expand
from benchtui.preset.files import read_preset
from benchtui.results.session import store
from benchtui.results.session.model import Session

SESSIONS = [path for folder in RELEASES for path in folder.iterdir() if store.is_session(path)]
SESSIONS = sorted(p for p in SESSIONS if p.suffix != ".journal" and p.name != "interface.json")
# The first release's has spellings that are read as others, and a test of its own.
PRESETS = sorted({path for folder in RELEASES[1:] for path in folder.rglob("*.toml")} - {*SESSIONS})


def only_keys_of(saved, read):
    """A later release may add fields."""
    if isinstance(saved, dict):
        return {key: only_keys_of(value, read[key]) for key, value in saved.items()}
    if isinstance(saved, list):
        return [only_keys_of(*pair) for pair in zip(saved, read, strict=True)]
    return read


def as_written(path):
    saved = (json.loads if path.suffix == ".json" else tomllib.loads)(path.read_text())
    if (journal := Path(f"{path}.journal")).exists():
        lines = map(json.loads, journal.read_text().splitlines())
        later = {case["id"]: case for line in lines for case in line["cases"]}
        saved["cases"] = [later.get(case["id"], case) for case in saved["cases"]]
    return saved


@pytest.mark.parametrize("path", SESSIONS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_session_opens_whole(path):
    saved = as_written(path)
    del saved["version"]
    # Into known fields, and not just carried along as unknown ones.
    understood = msgspec.to_builtins(msgspec.convert(store.to_table(store.load(path)), Session))
    assert only_keys_of(saved, understood) == saved


@pytest.mark.parametrize("path", PRESETS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_preset_keeps_each_setting(path):
    saved, preset = tomllib.loads(path.read_text()), read_preset(path)
    saved["matrix"] = {k: v if isinstance(v, list) else [v] for k, v in saved["matrix"].items()}
    assert only_keys_of(saved, preset.to_table()) == saved and expand(preset)


def test_a_preset_opens_whole(first_release):
    preset = read_preset(first_release / "preset-v1.toml")
    assert (len(expand(preset)), preset.measure.memory_limit) == (7, 8 * 2**30)


@pytest.mark.parametrize("name", RESUMABLE)
def test_a_session_resumes_and_matches_a_new_run(first_release, machine, name):
    before = store.load(first_release / name)
    resumed = resume_session(first_release / name, machine=machine)
    assert resumed.state == "complete"
    assert {case.status for case in resumed.cases} <= {"ok", "unsupported"}
    assert all(case in resumed.cases for case in before.cases if case.status == "ok")
    assert resumed.comparisons[: len(before.comparisons)] == before.comparisons
    assert len(resumed.comparisons) == (2 if name == "paired.toml" else 0)

    found = benchtui.compare(before, run_preset(open_preset(name), machine=machine))
    assert [(m.baseline.id, m.candidate.id) for m in found.matches] == [
        (case.id, case.id) for case in before.cases
    ]


def test_a_search_resumes_and_saves_its_winner(files_of, machine):
    folder = files_of("0.2.0")
    before = store.load(folder / "racing.json").tuning
    after = resume_session(folder / "racing.json", machine=machine).tuning
    assert (before.outcome, before.winner) == ("racing", None)
    assert after.winner and after.rounds > before.rounds and after.spent_s > before.spent_s
    assert (folder / "best/winner.toml").is_file()


@pytest.mark.parametrize("name", ["converted.json", "gated.json", "served.json"])
def test_a_later_kind_of_session_matches_a_new_run(files_of, machine, name):
    before = store.load(files_of("0.2.0") / name)
    found = benchtui.compare(before, run_preset(open_preset(name), machine=machine))
    assert [(c.baseline, c.candidate) for c in found.comparisons] == [
        (case.id, case.id) for case in before.cases
    ]


def test_an_imported_session_matches_a_new_run(first_release, run):
    found = benchtui.compare("imported.json", run(model="gpt2-tiny", sequence_length=8))
    assert [(c.baseline, c.candidate) for c in found.comparisons] == [("1", "1")]
