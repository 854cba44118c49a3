"""Saving presets, listing sessions and finding models, without a screen."""

import importlib.util
import os
from pathlib import Path

import pytest
from app_doubles import finished_session, measured, saved

from benchtui.errors import InputError
from benchtui.preset.cases import expand
from benchtui.preset.files import builtin_folder, read_preset
from benchtui.preset.saving import save_preset
from benchtui.preset.search import library_models
from benchtui.results.session.listing import list_sessions
from benchtui_tui.draft import Draft

COMMENTED = """\
# The question.
description = "Is it faster?"

[Matrix]
model = "nets.py:build"  # ours
batch-sizes = [
    1,  # latency
    8,  # a guess
    64,  # throughput
]
precision = ["float32", "bf16"]
options = { width = 4 }

# Too slow.
[[exclude]]
batch_size = 64
precision = "bf16"

[compare]
axis = "precision"  # the point
"""
EDITS = [
    {"batch_size": [1, 4, 64]},
    {"batch_size": [64, 1]},
    {"model": ["gpt2", "timm:vgg11"], "mode": ["train"]},
    {"options": [{"width": 2, "a b": {"c": [1, "x"]}}, {}]},
    {"compare.axis": ""},
    {"compare.axis": "batch_size", "compare.baseline": 8, "compare.threshold": 0.1},
    {"exclude": [{"batch_size": [1, 8]}, {"precision": "fp32"}]},
    {"exclude": [], "include": [{"model": "gpt2", "options": {"n_layer": 1}}]},
    {"measure.memory_limit": 2**30, "profile.layers": True, "trust_remote_code": True},
    {"slurm": True},
    {"slurm": True, "slurm.partition": "gpu", "slurm.exclusive": False},
    {"name": 'a "b"\n[c]', "description": ""},
]


@pytest.fixture
def original(tmp_path):
    (tmp_path / "nets.py").write_text("def build(batch_size, width=1): ...")
    (tmp_path / "old.toml").write_text(COMMENTED)
    return tmp_path / "old.toml"


@pytest.mark.parametrize("changes", EDITS, ids=str)
def test_a_saved_preset_reads_back_the_same_and_keeps_its_comments(original, changes):
    edited = Draft(read_preset(original), changes=changes).preset()
    save_preset(edited, original, original)
    assert read_preset(original) == edited
    for comment in ("# The question.", "# ours"):
        assert comment in original.read_text()
    save_preset(edited, Path("new.toml"))
    assert read_preset(Path("new.toml")).to_table() == edited.to_table()


def test_only_the_edited_value_changes(original):
    save_preset(Draft(read_preset(original), changes=EDITS[0]).preset(), original, original)
    assert original.read_text() == COMMENTED.replace("8,  # a guess", "4,")


@pytest.mark.parametrize("path", sorted(builtin_folder().glob("*.toml")), ids=lambda p: p.stem)
def test_an_unedited_preset_is_saved_byte_for_byte(path):
    save_preset(read_preset(path), Path("copy.toml"), path)
    assert Path("copy.toml").read_text() == path.read_text()


def test_paths_follow_a_preset_to_another_folder(original):
    save_preset(read_preset(original), Path("presets/moved.toml"), original)
    assert 'model = "../nets.py:build"  # ours' in Path("presets/moved.toml").read_text()
    source = expand(read_preset(Path("presets/moved.toml")))[0].model.source
    assert source["file"] == str(original.with_name("nets.py"))


@pytest.mark.parametrize(
    ("model", "path", "said"),
    [
        ("nets:build", "presets/a.toml", "Save the preset in that folder"),
        ("gpt2", "old.toml/a.toml", "Cannot write"),
        ("gpt2", "a.json", r"saved as \.toml"),
    ],
)
def test_a_preset_that_cannot_be_saved_there_leaves_nothing(original, model, path, said):
    with pytest.raises(InputError, match=said):
        save_preset(Draft(changes={"model": [model]}).preset(), Path(path))
    assert sorted(file.name for file in Path().iterdir()) == ["nets.py", "old.toml"]


def test_a_listing_follows_its_folder(make_preset):
    folder = Path("benchtui-sessions")
    assert list_sessions(folder) == []
    preset = make_preset(model=["gpt2", "resnet18"])
    path = saved(finished_session(preset, measured(1), state="interrupted"))
    saved(finished_session(preset, started_at="2031-01-01T00:00:00+02:00"), "later.toml")
    (folder / "notes.txt").write_text("not a session")
    (folder / "deep.json").write_text('{"a":' * 100_000)
    os.mkfifo(folder / "pipe.json")
    later, first, deep = (
        next(one for one in list_sessions(folder) if one.path.stem == stem)
        for stem in ("later", "saved", "deep")
    )
    assert len(list_sessions(folder)) == 3 and later.when > first.when
    assert (first.models, first.devices, first.unfinished) == (("gpt2", "resnet18"), ("cpu",), 1)
    assert (later.problem, later.unfinished, bool(deep.problem)) == (None, 2, True)
    path.write_text("[")
    assert next(one for one in list_sessions(folder) if one.path == path).problem


def test_keras_applications_are_found_when_keras_is_installed():
    assert ("keras:MobileNetV2" in library_models()) == bool(importlib.util.find_spec("keras"))


@pytest.mark.slow
def test_the_names_read_from_timms_source_are_timms_own():
    import timm

    found = {name.removeprefix("timm:") for name in library_models() if name.startswith("timm:")}
    assert found == set(timm.list_models())
