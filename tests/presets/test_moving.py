"""A preset's paths mean the same wherever it goes."""

import pytest

from benchtui.measuring.scenarios.tuning.saving import checked_folder
from benchtui.preset.files import read_preset
from benchtui.preset.overrides import override
from benchtui.preset.saving import save_preset


@pytest.fixture
def search(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "one/search.toml").parent.mkdir()
    path.write_text('[matrix]\nmodel = "bert-tiny"\n[tune]\nsave = "best"\n')
    return path


def test_a_saved_search_keeps_its_winners_folder(search, tmp_path):
    save_preset(read_preset(search), copy := tmp_path / "two/search.toml", search)
    assert checked_folder(read_preset(copy)) == tmp_path / "one/best"


def test_a_flag_does_not_move_the_winners_folder(search, tmp_path):
    changed = override(read_preset(search), {"batch_size": [2]})
    assert checked_folder(changed) == tmp_path / "one/best"
