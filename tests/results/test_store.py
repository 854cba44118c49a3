"""Saving and opening sessions."""

import json
import tomllib
from pathlib import Path

import pytest
from doubles.sessions import failed_case, session_of, timed_case

from benchtui.errors import InputError, SaveError
from benchtui.results.session import destination, store
from benchtui.results.session.case import CaseResult

SESSION = session_of(timed_case(options={"a": [1, {"b": "é\n"}]}), failed_case("2"))


def test_json_and_toml_hold_the_same_data(tmp_path):
    for name in ("s.json", "s.toml"):
        store.save(SESSION, tmp_path / name)
        assert store.is_session(tmp_path / name)
        assert store.load(tmp_path / name) == SESSION
    as_json, as_toml = ((tmp_path / name).read_text() for name in ("s.json", "s.toml"))
    assert json.loads(as_json) == tomllib.loads(as_toml)


def test_a_pass_with_no_number_cannot_be_made():
    with pytest.raises(ValueError, match="no timing"):
        CaseResult(id="1", config={}, status="ok")
    with pytest.raises(ValueError, match="no reason"):
        CaseResult(id="1", config={}, status="crashed")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda text: text[:200], "cut short"),
        (lambda text: '{"benchmarks": []}', "not a benchtui session"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "Upgrade"),
        (lambda text: text.replace('"version": 1', '"version": "1"'), "not a whole number"),
        (lambda text: '{"matrix": {"model": "gpt2"}}', "a preset, which must be TOML"),
        (lambda text: text.replace('"latency"', '"other"'), "no timing"),
    ],
)
def test_a_bad_session_gets_a_clear_message(tmp_path, change, said):
    (tmp_path / "s.json").write_text(change(store.to_json(SESSION)))
    with pytest.raises(InputError, match=said):
        store.load(tmp_path / "s.json")


def test_a_session_past_the_size_limit_is_refused_unread(tmp_path):
    with (tmp_path / "s.json").open("wb") as file:
        file.truncate(store.MAX_BYTES + 1)
    with pytest.raises(InputError, match="512 MiB"):
        store.load(tmp_path / "s.json")


@pytest.mark.parametrize("field", ["[null]", r'"\udc80"', "[" * 600 + "]" * 600], ids=len)
def test_a_field_that_cannot_be_written_gets_a_message(tmp_path, field):
    (tmp_path / "s.json").write_text(f'{{"later": {field}, {store.to_json(SESSION)[1:]}')
    with pytest.raises(InputError, match="session"):
        store.to_toml(store.load(tmp_path / "s.json"))


def test_a_failed_save_leaves_the_last_one_whole(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    store.save(SESSION, tmp_path / "s.json")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(SaveError, match="No space"):
        store.save(session_of(), tmp_path / "s.json")
    assert store.load(tmp_path / "s.json") == SESSION
    assert [path.name for path in tmp_path.iterdir()] == ["s.json"]


def test_a_name_cannot_steer_the_path_and_runs_never_share_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = {destination.claim("../../etc/x\n") for _ in range(3)}
    assert len(paths) == 3
    assert {path.parent for path in paths} == {Path("benchtui-sessions")}
