"""The catalogue, hub and timm models, through the real engine."""

import json
import sys

import numpy as np
import pytest
import safetensors.numpy

from benchtui.preset.catalogue import catalogue

SMALL_TEXT = {"vocab_size": 99, "hidden_size": 32, "num_hidden_layers": 1, "intermediate_size": 64}
SMALL_BERT = {**SMALL_TEXT, "model_type": "bert", "num_attention_heads": 2}
SMALL_SEQ2SEQ = {
    "vocab_size": 99,
    "pad_token_id": 1,
    "d_model": 32,
    "encoder_ffn_dim": 32,
    "decoder_ffn_dim": 32,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "encoder_attention_heads": 2,
    "decoder_attention_heads": 2,
}
SMALL_WAVE = {
    **SMALL_BERT,
    "model_type": "wav2vec2",
    "conv_dim": [8] * 7,
    "num_conv_pos_embedding_groups": 2,
}
QUICK = {"bert-tiny", "gpt2-tiny", "llama-tiny", "resnet18"}


@pytest.fixture
def folder_model(tmp_path):
    def write(config):
        (tmp_path / "model").mkdir()
        (tmp_path / "model/config.json").write_text(json.dumps(config))
        return "hf:./model"

    return write


def codes(case):
    return {warning.code for warning in case.warnings}


@pytest.mark.parametrize(
    "name",
    [n if n in QUICK else pytest.param(n, marks=pytest.mark.slow) for n in catalogue()],
)
def test_catalogue_model_runs_at_its_listed_size(measure, name):
    size = {"image_size": 32} if catalogue()[name].kind == "timm" else {}
    case = measure(model=name, sequence_length=4, iterations=1, **size)
    assert case.status == "ok", case.reason
    assert case.parameters == catalogue()[name].parameters
    assert "non_finite" not in codes(case)


@pytest.mark.parametrize(
    ("model", "parameters"), [("bert-tiny", 4_385_920), ("timm:resnet18", 11_176_512)]
)
def test_head_none_is_the_bare_backbone(measure, model, parameters):
    case = measure(model=model, head="none", sequence_length=4, image_size=32, iterations=1)
    assert case.parameters == parameters


@pytest.mark.parametrize(
    ("config", "kept"),
    [
        (SMALL_BERT, "sequence_length"),
        pytest.param(
            {**SMALL_BERT, "architectures": ["BertForSequenceClassification"]},
            "sequence_length",
            marks=pytest.mark.slow,
        ),
        pytest.param(
            {**SMALL_BERT, "architectures": ["BertForTokenClassification"]},
            "sequence_length",
            marks=pytest.mark.slow,
        ),
        pytest.param(
            {**SMALL_BERT, "architectures": ["BertForQuestionAnswering"]},
            "sequence_length",
            marks=pytest.mark.slow,
        ),
        ({**SMALL_BERT, "model_type": "llama", "dtype": "bfloat16"}, "sequence_length"),
        ({"model_type": "t5", "d_model": 32, "num_layers": 1, "vocab_size": 99}, "sequence_length"),
        (
            {
                **SMALL_SEQ2SEQ,
                "model_type": "bart",
                "architectures": ["BartForSequenceClassification"],
            },
            "sequence_length",
        ),
        (
            {
                **SMALL_SEQ2SEQ,
                "model_type": "whisper",
                "max_source_positions": 20,
                "decoder_start_token_id": 2,
            },
            "sequence_length",
        ),
        ({**SMALL_WAVE, "architectures": ["Wav2Vec2ForCTC"]}, "sequence_length"),
        ({**SMALL_BERT, "model_type": "vit", "image_size": 32}, "image_size"),
        ({"model_type": "resnet", "depths": [1], "hidden_sizes": [16]}, "image_size"),
    ],
    ids=lambda value: value if isinstance(value, str) else value["model_type"],
)
def test_each_kind_of_model_trains_with_its_own_loss(measure, folder_model, config, kept):
    case = measure(
        model=folder_model(config), mode="train", batch_size=2, sequence_length=16, iterations=1
    )
    assert case.status == "ok", case.log
    assert not codes(case) & {"generic_loss", "non_finite"}
    assert {"sequence_length", "image_size"} & set(case.config) == {kept}
    assert ("attention" in case.config) == (config["model_type"] != "resnet")
    assert case.memory.weights_bytes == 4 * case.parameters


def test_lengths_of_an_image_model_merge_once_its_config_is_read(run, folder_model):
    model = folder_model({**SMALL_BERT, "model_type": "vit", "image_size": 32})
    (case,) = run(model=model, sequence_length=[8, 16, 32]).cases
    assert case.config["image_size"] == 32


def test_they_merge_under_a_comparison_too(run, folder_model):
    model = folder_model({**SMALL_BERT, "model_type": "vit", "image_size": 32})
    compare = {"axis": "batch_size", "max_time": 0.01}
    session = run(model=model, sequence_length=[8, 16], batch_size=[1, 2], compare=compare)
    assert [case.config["batch_size"] for case in session.cases] == [1, 2]
    assert len(session.comparisons) == 1


def test_options_override_the_config(run):
    one, two = run(
        model="bert-tiny", options=[{"num_hidden_layers": 1}, {}], sequence_length=4
    ).cases
    assert two.parameters - one.parameters == 198_272


@pytest.mark.parametrize(
    ("keys", "status", "said"),
    [
        ({"model": "bert-tiny", "options": {"num_hiden_layers": 1}}, "failed", "num_hidden_layers"),
        ({"model": "bert-tiny", "options": {"dtype": "float16"}}, "failed", "Set precision"),
        ({"model": "bert-tiny", "sequence_length": 513}, "unsupported", "512 positions"),
        ({"model": "longformer", "sequence_length": 4097}, "unsupported", "4096 positions"),
        ({"model": "bert-tiny", "attention": "no-such"}, "unsupported", "cannot use no-such"),
        ({"model": "longformer", "attention": "sdpa"}, "unsupported", "cannot use sdpa"),
        ({"model": "timm:resnet19"}, "failed", "Did you mean resnet1"),
        ({"model": "timm:resnet18", "options": {"depth": 3}}, "failed", "depth"),
        ({"model": "timm:test_vit", "options": {"img_size": [32]}}, "failed", "own image_size"),
    ],
)
def test_a_model_that_cannot_be_built_says_why_without_a_traceback(measure, keys, status, said):
    case = measure(**keys)
    assert case.status == status
    assert said in f"{case.reason} {case.hint}"
    assert "Traceback" not in (case.log or "")


@pytest.mark.parametrize("attention", ["eager", pytest.param("sdpa", marks=pytest.mark.slow)])
@pytest.mark.parametrize("model", ["bert-tiny", "timm:test_vit"])
def test_attention_is_what_the_model_reports(measure, model, attention):
    case = measure(model=model, attention=attention, sequence_length=4, image_size=32)
    assert (case.status, case.config["attention"]) == ("ok", attention)


def test_another_error_that_mentions_attention_is_not_blamed_on_that_axis(measure):
    case = measure(model="bert-tiny", attention="eager", options={"num_attention_heads": 3})
    assert case.status == "failed"
    assert "attention heads" in case.reason
    assert "cannot use" not in case.reason


def test_a_model_with_no_attention_loads_more_than_once(measure, reference):
    case = measure(model=f"hf:{reference('resnet')[0]}", mode="load", iterations=2)
    assert case.status == "ok", case.reason
    assert "attention" not in case.config


OWN_CODE = """import torch, transformers
class Config(transformers.PretrainedConfig):
    model_type = 'own'
class Net(transformers.PreTrainedModel):
    config_class = Config
    def __init__(self, config):
        super().__init__(config)
        self.table = torch.nn.Embedding(9, 4)
        self.post_init()
    def forward(self, input_ids):
        return self.table(input_ids)
"""
OWN_CONFIG = {
    "model_type": "own",
    "vocab_size": 9,
    "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Net"},
}


def test_remote_code_runs_only_when_trusted(measure, folder_model, tmp_path):
    model, trace = folder_model(OWN_CONFIG), f"open({str(tmp_path / 'ran')!r}, 'w').close()"
    (tmp_path / "model/own.py").write_text(OWN_CODE + trace)
    refused = measure(model=model)
    assert "trust_remote_code" in refused.hint
    assert not (tmp_path / "ran").exists()
    assert measure(model=model, trust_remote_code=True).parameters == 36
    assert (tmp_path / "ran").exists()


def test_remote_code_is_that_of_the_pinned_revision(measure, tmp_path):
    cached, pinned, newest = tmp_path / "hub/models--org--own", "a" * 40, "b" * 40
    codes = {pinned: OWN_CODE, newest: "raise ValueError('The newest code ran')"}
    for commit, text in codes.items():
        (folder := cached / "snapshots" / commit).mkdir(parents=True)
        (folder / "config.json").write_text(json.dumps(OWN_CONFIG))
        (folder / "own.py").write_text(text)
        weights = {"table.weight": np.ones((9, 4), "float32")}
        safetensors.numpy.save_file(weights, folder / "model.safetensors")
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text(newest)
    python = tmp_path / "python"
    variables = f'HF_HOME="{tmp_path}" HF_HUB_CACHE="{cached.parent}" HF_HUB_OFFLINE=1'
    python.write_text(f'#!/bin/sh\n{variables} exec "{sys.executable}" "$@"\n')
    python.chmod(0o755)

    keys = {"weights": "pretrained", "options": {"revision": pinned}, "trust_remote_code": True}
    case = measure(model="hf:org/own", python=str(python), **keys)
    assert (case.reason, case.parameters) == (None, 36)


@pytest.mark.hub
@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "parameters"),
    [
        ("hf:google-t5/t5-small", 60_506_624),
        ("hf:timm/resnet18.a1_in1k", 11_689_512),
    ],
)
def test_hub_model_trains_from_its_config(measure, model, parameters):
    case = measure(model=model, mode="train", sequence_length=4, image_size=64, iterations=1)
    assert (case.status, case.parameters) == ("ok", parameters), case.log


def test_quick_random_weights_are_still_realistic(in_worker):
    probe = "torch_backend.torch_probes:random_weights"
    weight, was_closed, is_open = in_worker("torch", probe, source="timm")
    assert len(np.unique(weight)) <= 32_749
    # Four standard errors, for one block of that many draws.
    assert (weight.std(), weight.mean()) == pytest.approx((0.02, 0), abs=4.5e-4)
    assert np.abs(weight).min() > np.finfo("float32").tiny
    assert np.linalg.matrix_rank(weight) == 200
    assert was_closed
    assert is_open


def test_inputs_are_reached_in_any_container_that_torch_knows(in_worker):
    found = in_worker("torch", "torch_backend.torch_probes:doubled_in_containers")
    assert found.startswith("[2, {'x': (2, None, 's')}, Pair(a=2, b=3), OrderedDict(")
    assert "tensor" not in found
