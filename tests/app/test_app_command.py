"""The command that Setup shows is given to a real shell, and then to the real command line."""

import subprocess

import pytest

from benchtui.cli import headless
from benchtui.cli.main import invoke
from benchtui.preset.files import read_preset
from benchtui_tui.draft import Draft

BUILDER = "def build(batch_size, width=8, label=''): ..."
RICH_PRESET = """
name = "Anna's $HOME run"
[matrix]
model = ["nets.py:build", "gpt2-tiny"]
execution = ["eager", "compile"]
batch_size = [1, 8]
options = [{ width = 4, label = 'a, "b"' }, { width = 16 }]
[[exclude]]
batch_size = 8
execution = "compile"
[[include]]
model = "resnet18"
image_size = 64
[measure]
memory_limit = "2GiB"
max_time = 0.5
[compare]
axis = "execution"
baseline = "compile"
[profile]
verify = true
"""


@pytest.fixture
def preset_run_by(monkeypatch):
    def run(command):
        recorder = 'benchtui() { printf "%s\\0" "$PWD" "$@"; }; '
        printed = subprocess.check_output(["sh", "-c", recorder + command], text=True)
        folder, *arguments = printed.split("\0")[:-1]
        presets = []
        monkeypatch.setattr(headless, "run_headless", lambda p, *_, **__: presets.append(p.preset))
        monkeypatch.chdir(folder)
        assert invoke(arguments) == 0
        return presets[0]

    return run


@pytest.fixture
def rich_preset(tmp_path):
    folder = tmp_path / "my presets"
    folder.mkdir()
    (folder / "nets.py").write_text(BUILDER)
    (folder / "rich.toml").write_text(RICH_PRESET)
    return read_preset(folder / "rich.toml")


@pytest.mark.parametrize("source", ["my presets/rich.toml", None])
@pytest.mark.parametrize(
    "changes",
    [{}, {"mode": ["train"], "batch_size": [2, 8]}, {"model": ["bert-tiny", "timm:resnet50"]}],
)
def test_the_command_runs_the_same_preset(rich_preset, preset_run_by, source, changes):
    plan = Draft(rich_preset, source, changes).plan()
    assert preset_run_by(plan.command).to_table() == plan.preset.to_table()


def test_a_path_with_a_comma_and_a_quote_survives(tmp_path, preset_run_by):
    (tmp_path / "it's a,b.py").write_text(BUILDER)
    plan = Draft(changes={"model": ["it's a,b.py:build", "gpt2"]}).plan()
    assert preset_run_by(plan.command) == plan.preset


def test_adding_a_model_keeps_the_presets_own_builder(rich_preset):
    draft = Draft(rich_preset)
    draft.change("model", [*draft.values("model"), "bert-tiny"])
    assert draft.plan().cases[0].model.source["file"] == str(rich_preset.folder / "nets.py")


def test_the_plan_says_what_an_edit_drops(make_preset):
    preset = make_preset(
        model="gpt2-tiny",
        mode=["inference", "train"],
        batch_size=[1, 8],
        exclude=[{"mode": "train", "batch_size": 8}],
        compare={"axis": "mode"},
    )
    assert Draft(preset).plan().dropped == []
    edited = Draft(preset, changes={"mode": ["inference"]})
    assert edited.plan().dropped == ["the comparison by mode", "1 exclude"]
