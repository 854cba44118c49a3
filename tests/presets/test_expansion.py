"""From a preset's text to its cases."""

import pytest

from benchtui.errors import InputError
from benchtui.preset.cases import expand
from benchtui.preset.files import builtin_folder, read_preset
from benchtui.preset.overrides import flag_values, override, repeats
from benchtui.preset.pairs import find_pairs
from benchtui.preset.problems import Problems
from benchtui.preset.support import known_obstacle
from benchtui.preset.validation import validate
from benchtui.system.limits import usable_cores

SWEEP = """
[matrix]
model = "bert-base"
framework = ["torch", "tensorflow"]
mode = ["inference", "train"]
precision = "bf16"
batch_size = [1, 8]

[[exclude]]
mode = "train"
batch_size = 8

[compare]
axis = "framework"
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "sweep.toml").write_bytes(text.encode(encoding))
        return read_preset(tmp_path / "sweep.toml")

    return read


def configs(preset, *axes):
    return [
        tuple(case.config.table.get(a) for a in axes) if axes else case.config.table
        for case in expand(preset)
    ]


def test_a_model_alone_is_a_whole_preset(read):
    assert configs(read('[matrix]\nmodel = "bert-base"')) == [
        {
            "model": "bert-base",
            "framework": "torch",
            "device": "auto",
            "mode": "inference",
            "execution": "eager",
            "precision": "fp32",
            "batch_size": 1,
            "sequence_length": 128,
            "threads": usable_cores(),
            "weights": "random",
            "head": "auto",
            "attention": "auto",
            "workers": 1,
        }
    ]


def test_exclude_drops_the_cases_that_match_all_its_axes(read):
    kept = [("inference", 1), ("inference", 8), ("train", 1)]
    assert configs(read(SWEEP), "mode", "batch_size") == kept * 2


def test_an_axis_that_means_nothing_is_dropped_and_duplicates_merge(make_preset):
    preset = make_preset(
        model=["resnet18", "gpt2"],
        mode=["inference", "train"],
        sequence_length=[8, 16],
        optimizer="sgd",
        exclude=[{"sequence_length": 16, "mode": "train"}],
    )
    assert configs(preset, "model", "sequence_length", "optimizer") == [
        ("resnet18", None, None),
        ("resnet18", None, "sgd"),
        ("gpt2", 8, None),
        ("gpt2", 16, None),
        ("gpt2", 8, "sgd"),
    ]


def test_include_adds_one_case_filled_from_the_matrix(make_preset):
    preset = make_preset(
        model="gpt2", batch_size=[2, 4], include=[{"mode": "train"}, {"batch_size": 4}]
    )
    assert configs(preset, "mode", "batch_size") == [
        ("inference", 2),
        ("inference", 4),
        ("train", 2),
    ]


@pytest.mark.parametrize(
    ("keys", "axis", "value"),
    [
        ({"model": "keras:MobileNetV2"}, "framework", "tensorflow"),
        ({"model": "gpt2", "framework": "tf"}, "execution", "graph"),
        ({"model": "gpt2", "mode": "load"}, "weights", "pretrained"),
        ({"model": "gpt2", "mode": "generate"}, "cache", "dynamic"),
        ({"model": "ebert", "task": "mnli"}, "sequence_length", 120),
        ({"model": "org/name"}, "model", "hf:org/name"),
    ],
)
def test_a_default_follows_from_the_other_axes(make_preset, keys, axis, value):
    assert configs(make_preset(**keys), axis) == [(value,)]


def test_a_builders_axes_are_read_without_running_it(make_preset, write_builder):
    model = write_builder("raise SystemExit\ndef build(batch_size): pass")
    preset = make_preset(model=model, batch_size=[1, 2], sequence_length=[8, 16])
    assert configs(preset, "batch_size", "sequence_length") == [(1, None), (2, None)]


@pytest.mark.parametrize(
    ("old", "new", "encoding"),
    [
        ("", "", "utf-8-sig"),
        ("", "", "utf-16"),
        ("", "", "utf-16-le"),
        ("", "", "utf-16-be"),
        ("", "", "utf-32"),
        ("\n", "\r\n", "utf-8"),
        ("batch_size", "Batch-Sizes", "utf-8"),
        ("[1, 8]", '["1", 8.0, 8]', "utf-8"),
        ('"torch", "tensorflow"', '"PyTorch", "tf"', "utf-8"),
        ('"inference", "train"', '"eval", "Training"', "utf-8"),
        ("bf16", "bfloat16", "utf-8"),
        ("bert-base", "BERT_base", "utf-8"),
    ],
)
def test_a_preset_as_people_type_it_gives_the_same_plan(read, old, new, encoding):
    assert read(SWEEP.replace(old, new), encoding) == read(SWEEP)


def test_gpu_is_cuda(make_preset):
    assert configs(make_preset(model="gpt2", device=["GPU", "cuda", "gpu:1"]), "device") == [
        ("cuda",),
        ("cuda:1",),
    ]


def test_a_path_may_have_accents_spaces_and_a_tilde(read, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "mes modèles").mkdir()
    (tmp_path / "mes modèles/réseau 1.py").touch()
    for start in ("~/", ""):
        (case,) = expand(
            read(f'[matrix]\nmodel = "{start}mes modèles/réseau 1.py:build"', "utf-16")
        )
        assert case.model.source["file"] == str(tmp_path / "mes modèles/réseau 1.py")


def test_the_resolved_preset_reads_back_as_itself(read):
    preset = read(SWEEP)
    assert validate(preset.to_table(), preset.folder, Problems()) == preset


def test_flags_replace_an_axis_and_set_changes_any_key(read):
    axes = {"batch_size": flag_values("batch_size", "2,4"), "framework": ["torch"]}
    settings = ["measure.max_time=2", "matrix.mode=train", "options.num_hidden_layers=1", "name=7"]
    preset = override(read(SWEEP), axes, settings)
    options = {"num_hidden_layers": 1}
    assert configs(preset, "batch_size", "mode", "options") == [
        (n, "train", options) for n in (2, 4)
    ]
    assert (preset.measure.max_time, preset.name) == (2, "7")


@pytest.mark.parametrize(
    ("text", "tables"),
    [
        ("a=1,b=2", [{"a": 1, "b": 2}]),
        ("a=relu,b=False", [{"a": "relu", "b": False}]),
        ("{a=1},{a=2}", [{"a": 1}, {"a": 2}]),
        ("[{a=1}]", [{"a": 1}]),
    ],
)
def test_the_options_flag_takes_tables(text, tables):
    preset = override(None, {"model": ["gpt2"], "options": flag_values("options", text)})
    assert preset.matrix["options"] == tables


@pytest.mark.parametrize("text", ["n=2,n=3", "m=a,n=2, n=3", "{n=2,n=3}", "m=1,n=2,3"])
def test_an_option_with_two_values_is_shown_how_to_sweep(text):
    with pytest.raises(InputError, match="--options n=1 --options n=2"):
        override(None, {"model": ["gpt2"], "options": flag_values("options", text)})


@pytest.mark.parametrize(
    ("axes", "settings", "said"),
    [
        ({}, ["options.n=2", "options.n=3"], "--options n=1 --options n=2"),
        ({}, ["batch_size=2", "matrix.batch-size=3"], "--batch-size once for each value"),
        ({"batch_size": [2]}, ["batch_size=3"], "--batch-size once for each value"),
    ],
)
def test_a_repeated_set_does_not_drop_a_case_in_silence(axes, settings, said):
    (note,) = repeats(axes, settings)
    assert said in note and len(expand(override(None, {"model": ["gpt2"], **axes}, settings))) == 1


def test_settings_that_do_not_clash_all_apply_and_a_later_limit_wins():
    settings = ["options=n=2", "options.m=1", "measure.max_time=1", "measure.max_time=2"]
    assert not [*repeats({}, settings)]
    preset = override(None, {"model": ["gpt2"]}, settings)
    assert (preset.matrix["options"], preset.measure.max_time) == ([{"m": 1, "n": 2}], 2)


@pytest.mark.parametrize("model", ["bert-base", "net.py:build"])
def test_a_flags_path_is_relative_to_the_current_folder(read, tmp_path, monkeypatch, model):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/net.py").touch()
    monkeypatch.chdir(tmp_path / "elsewhere")
    (tmp_path / "net.py").touch()
    case = expand(override(read(SWEEP.replace("bert-base", model)), {"model": ["net.py:build"]}))[0]
    assert case.model.source["file"] == str(tmp_path / "elsewhere/net.py")


@pytest.mark.parametrize("setting", ["max_time", "measure.max_tim=1", "name.x=1", "batch_size=0"])
def test_a_bad_setting_is_refused(read, setting):
    with pytest.raises(InputError):
        override(read(SWEEP), {}, [setting])


def test_pairs_differ_only_by_the_axis_and_what_follows_from_it(read):
    preset = read(SWEEP)
    pairs = find_pairs(preset, expand(preset))
    assert pairs == [("1", "4"), ("2", "5"), ("3", "6")]


def test_unlike_models_pair_although_their_axes_differ(make_preset):
    preset = make_preset(
        model=["resnet18", "gpt2"], sequence_length=[8, 16], compare={"axis": "model"}
    )
    pairs = find_pairs(preset, expand(preset))
    assert pairs == [("1", "2"), ("1", "3")]
    preset = override(preset, {}, ["compare.baseline=gpt2", "compare.axis=model"])
    pairs = find_pairs(preset, expand(preset))
    assert pairs == [("2", "1"), ("3", "1")]


def test_narrowing_the_compared_axis_does_not_remove_a_gate(read):
    with pytest.raises(InputError, match="at least two values"):
        override(read(SWEEP + "fail_on_slower = true"), {"framework": ["torch"]})


def test_the_model_flag_drops_the_includes_of_other_models(make_preset):
    preset = make_preset(model="gpt2", include=[{"model": "resnet18", "batch_size": 64}])
    assert configs(override(preset, {"model": ["bert-tiny"]}), "batch_size") == [(1,)]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"model": "bert-base", "mode": "generate"}, "not a decoder"),
        ({"model": "gpt2", "execution": "xla"}, "torch has no xla"),
        ({"model": "gpt2", "precision": "tf32"}, "no TF32"),
        ({"model": "gpt2-tiny", "mode": "load"}, "no published weights"),
        ({"model": "timm:resnet18", "framework": "tensorflow"}, "runs on torch"),
        ({"model": "keras:VGG16", "framework": "torch"}, "runs on TensorFlow"),
        ({"model": "longformer", "framework": "tf"}, "has no Longformer"),
        (
            {"model": "gpt2", "framework": "tf", "mode": "generate", "cache": "dynamic"},
            "that grows",
        ),
        ({"model": "gpt2", "framework": "tf", "attention": "sdpa"}, "no sdpa attention"),
        ({"model": "gpt2", "framework": "tf", "device": "tpu"}, "compiled by XLA"),
        ({"model": "timm:vit_tiny_patch16_224", "attention": "flex"}, "timm has no flex"),
        (
            {"model": "gpt2", "mode": "generate", "execution": "compile", "new_tokens": 1},
            "first token",
        ),
        ({"model": "gpt2", "workers": 2, "mode": "load"}, "no batch"),
        ({"model": "gpt2", "workers": 2, "device": "tpu"}, "not on tpu"),
    ],
)
def test_some_cases_are_known_not_to_run(make_preset, keys, said):
    (case,) = expand(preset := make_preset(**keys))
    assert said in known_obstacle(preset, case).reason


@pytest.mark.parametrize(
    "path", sorted(builtin_folder().glob("*.toml")), ids=lambda path: path.stem
)
def test_each_shipped_preset_has_cases_and_says_its_question(path):
    preset = read_preset(path)
    cases = expand(preset)
    assert cases
    assert preset.description.endswith("?")
    assert bool(find_pairs(preset, cases)) == (preset.compare is not None)
