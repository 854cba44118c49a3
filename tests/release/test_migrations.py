"""A later format, played by a step that renames a field of version 1."""

import json
from pathlib import Path

import pytest

from benchtui.errors import InputError
from benchtui.results.session import migrations, store
from benchtui.results.session.listing import list_sessions


def rename(table):
    for case in table["cases"]:
        if "times" in case:
            case["latency"] = case.pop("times")


@pytest.fixture
def older(first_release, monkeypatch):
    """The killed session, as if `latency` had been called `times` in its day."""
    for path in (Path("killed.json"), Path("killed.json.journal")):
        path.write_text(path.read_text().replace('"latency"', '"times"'))
    monkeypatch.setattr(migrations, "STEPS", [*migrations.STEPS, rename])
    return Path("killed.json")


def test_a_session_and_its_journal_are_brought_up_to_date(older):
    session = store.load(older)
    assert session.version == migrations.current_version()
    assert [bool(case.latency) for case in session.cases] == [True, True, False, False]
    (listed,) = (one for one in list_sessions(Path()) if one.path == older)
    assert listed.statuses == {"ok": 2, "pending": 2}


def test_reading_changes_no_file_and_saving_writes_todays_version(older):
    before = older.read_bytes()
    store.save(store.load(older), Path("new.json"))
    assert older.read_bytes() == before
    assert json.loads(Path("new.json").read_text())["version"] == migrations.current_version()


def test_an_earlier_release_refuses_the_later_format(older, monkeypatch):
    store.save(store.load(older), Path("new.json"))
    monkeypatch.setattr(migrations, "STEPS", migrations.STEPS[:-1])
    with pytest.raises(InputError, match="Upgrade benchtui"):
        store.load(Path("new.json"))
