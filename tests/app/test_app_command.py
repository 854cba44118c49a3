"""The command that Setup shows is given to a real shell, and then to the real command line."""

import subprocess

import pytest

from benchtui.cli import headless
from benchtui.cli.main import invoke
from benchtui.preset.files import read_preset
from benchtui.preset.schema import Preset, keys_of
from benchtui.preset.validation import TABLES
from benchtui.spec.axes import AXES
from benchtui_tui.draft import Draft
from benchtui_tui.fields import FIELDS
from benchtui_tui.plan import PlanPreview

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
        monkeypatch.setattr(headless, "run_headless", lambda p, *_, **__: presets.append(p))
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
    [
        {},
        {"mode": ["train"], "batch_size": [2, 8]},
        {"model": ["bert-tiny", "timm:resnet50"], "image_size": [32]},
        {"compare.axis": "", "profile.verify": False},
        {"compare.axis": "options", "compare.baseline": {"width": 16}, "name": "7 = 'x'"},
        {"slurm": True, "slurm.time": "01:30:00", "slurm.partition": "7"},
        {"measure.seed": 3, "exclude": [], "include": [{"mode": "train"}]},
    ],
)
def test_the_command_runs_the_same_preset(rich_preset, preset_run_by, source, changes):
    plan = PlanPreview(Draft(rich_preset, source, changes))
    assert preset_run_by(plan.command).to_table() == plan.preset.to_table()


def test_a_path_with_a_comma_and_a_quote_survives(tmp_path, preset_run_by):
    (tmp_path / "it's a,b.py").write_text(BUILDER)
    plan = PlanPreview(Draft(changes={"model": ["it's a,b.py:build", "gpt2"]}))
    assert preset_run_by(plan.command) == plan.preset


def test_adding_a_model_keeps_the_presets_own_builder(rich_preset):
    draft = Draft(rich_preset)
    draft.change("model", [*draft.value("model"), "bert-tiny"])
    assert PlanPreview(draft).cases[0].model.source["file"] == str(rich_preset.folder / "nets.py")


def test_the_plan_says_what_an_edit_drops(make_preset):
    preset = make_preset(
        model="gpt2-tiny",
        mode=["inference", "train"],
        batch_size=[1, 8],
        exclude=[{"mode": "train", "batch_size": 8}],
        compare={"axis": "mode"},
    )
    assert [amiss for amiss, _ in PlanPreview(Draft(preset)).cautions] == ["1 case not compared"]
    edited = Draft(preset, changes={"mode": ["inference"]})
    assert [amiss for amiss, _ in PlanPreview(edited).cautions] == [
        "Nothing is compared",
        "1 exclude left out",
    ]


def test_an_include_keeps_its_own_value_of_an_edited_axis(rich_preset):
    plan = PlanPreview(Draft(rich_preset, changes={"image_size": [32]}))
    assert plan.cases[-1].config.image_size == 64


def test_every_axis_and_key_has_a_field_that_reads_back_what_it_shows(rich_preset):
    keys = [f"{name}.{key}" for name, table in TABLES.items() for key in keys_of(table)]
    assert {*AXES, *keys, *keys_of(Preset), "include", "exclude"} <= set(FIELDS)
    draft = Draft(rich_preset)
    for field in FIELDS.values():
        if field.is_typed:
            assert field.read(field.text(draft.value(field.key))) == draft.value(field.key)


@pytest.mark.parametrize(
    ("key", "typed", "value"),
    [
        ("batch_size", "8 1,8,", [8, 1]),
        ("sequence_length", "", ["auto"]),
        ("options", "{a = 1}, {a = 2}", [{"a": 1}, {"a": 2}]),
        ("measure.tolerance", "5%", 0.05),
        (
            "exclude",
            "mode = train, batch_size=8; head=none",
            [{"mode": "train", "batch_size": 8}, {"head": "none"}],
        ),
    ],
)
def test_fields_take_values_as_people_type_them(key, typed, value):
    assert FIELDS[key].read(typed) == value
