"""The catalogue, the hub and Keras Applications, from a preset to a result."""

import json
from dataclasses import replace

import numpy as np
import pytest
from tf_cases import SMALL, order, small

from benchtui.preset.catalogue import catalogue

pytestmark = pytest.mark.tensorflow


def assert_refused(probe, rows):
    """Each row is an order, and words of its refusal."""
    outcomes = probe("each", "run", [case for case, _ in rows])
    pairs = zip((words for _, words in rows), outcomes, strict=True)
    assert {w: found.refusal for w, found in pairs if w not in (found.refusal or "")} == {}


def test_a_result_says_what_ran(measure):
    keys = {"options": SMALL["bert-tiny"], "sequence_length": 8, "batch_size": 2}
    result = measure(model="bert-tiny", framework="tensorflow", **keys)
    assert result.status == "ok", result.reason
    assert (result.config["execution"], result.config["attention"]) == ("graph", "eager")
    assert result.throughput.tokens_per_s == pytest.approx(16 / result.latency.mean_s)
    assert result.setup.compile_s > 0
    assert {"tensorflow", "keras", "keras_hub"} <= set(result.versions)
    assert not {"torch", "transformers"} & set(result.versions)


def test_a_task_with_no_head_is_the_bare_backbone_as_on_torch(measure, probe):
    keys = {"options": SMALL["bert-tiny"], "sequence_length": 6, "head": "none"}
    on_torch = measure(model="bert-tiny", task="mnli", **keys)
    orders = [order("bert-tiny", task=task, **keys) for task in ("squad_v1.1", "race")]
    outcomes = probe("each", "run", orders)
    assert {outcome.findings.parameters for outcome in outcomes} == {on_torch.parameters}
    # The hidden states and the pooled first token, of each sequence.
    shapes = [[output.shape for output in outcome.outputs] for outcome in outcomes]
    assert shapes == [[(n, 6, 16), (n, 16)] for n in (2, 8)]


def test_what_cannot_run_is_refused_in_plain_words(probe):
    rows = [
        (small("bert-tiny", sequence_length=513), "unsupported: bert-tiny has 512 positions"),
        (small("bert-tiny", attention="sdpa"), "unsupported: Keras has no sdpa"),
        (small("bert-tiny", mode="generate"), "is not a decoder"),
        (small("bert-tiny", options={"hiden_size": 8}), "Did you mean hidden_size?"),
        (small("bert-tiny", options={"hidden_size": 7}), "is not a multiple"),
        (small("ebert", options={"sep_layers": 13}), "between 0 and 12"),
        (small("gpt2-tiny", mode="generate", cache="dynamic"), "no cache that grows"),
        (small("gpt2-tiny", mode="generate", max_cache_length=9), "10 in all"),
        (small("gpt2-tiny", mode="generate", new_tokens=1020), "needs 1025"),
        (small("gpt2-tiny", weights="pretrained"), "no published weights"),
        (small("llama-tiny", options={"attention_bias": True}), "cannot have attention_bias"),
        (small("bart-base", options={"encoder_layers": 2}), "cannot have decoder_layers = 6"),
        (small("t5-small", precision="amp-fp16"), "unsupported: keras-hub's T5"),
        (order("vit-base", image_size=100), "a multiple of 16"),
        (order("keras:MobileNetV22"), "Did you mean MobileNetV2?"),
        (order("keras:MobileNetV2", options={"alfa": 1}), "Did you mean alpha?"),
        (order("keras:MobileNetV2", image_size=8), "unsupported: Keras cannot build"),
    ]
    assert_refused(probe, rows)


def test_vit_takes_a_height_and_a_width(probe):
    options = {"hidden_size": 12, "num_hidden_layers": 1, "intermediate_size": 8}
    orders = [
        order("vit-base", image_size=s, head="none", options=options) for s in ("32x48", "32x40")
    ]
    whole, ragged = probe("each", "run", orders)
    assert whole.outputs[0].shape == (2, 2 * 3 + 1, 12)
    assert "a multiple of 16" in ragged.refusal


def test_pretrained_weights_are_those_of_the_pinned_revision(probe, tmp_path):
    commit = "a" * 40
    (folder := tmp_path / "models--org--own/snapshots" / commit).mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps({"model_type": "bert"}))
    (folder / "model.safetensors").touch()
    case = order("hf:org/own", weights="pretrained", options={"revision": commit})
    findings = probe("prepare_from_cache", case, tmp_path)
    assert str(folder / "model.safetensors") in findings.model_files


def test_a_folder_that_cannot_be_followed_is_unsupported(probe, tmp_path):
    configs = {
        "unsupported: There is no TensorFlow recipe for mamba": {"model_type": "mamba"},
        "unsupported: There is no TensorFlow recipe for BertForPreTraining": {
            "model_type": "bert",
            "architectures": ["BertForPreTraining"],
        },
        "TensorFlow cannot read": {"model_type": "bert"},
    }
    rows = []
    for number, (words, config) in enumerate(configs.items()):
        (folder := tmp_path / str(number)).mkdir()
        (folder / "config.json").write_text(json.dumps(config))
        (folder / "pytorch_model.bin").touch()
        rows.append((order(folder, weights="pretrained"), words))
    assert_refused(probe, rows)


@pytest.mark.slow
def test_a_keras_application_runs_with_its_published_weights(probe, tmp_path):
    axes = {"weights": "pretrained", "image_size": 128, "options": {"alpha": 0.25}}
    case = order("keras:MobileNet", batch_size=1, **axes)
    outcome, expected = probe("run_with_published_weights", case, tmp_path)
    np.testing.assert_allclose(outcome.outputs[0], expected, atol=1e-4)
    assert [report.done_bytes for report in outcome.downloads] == [100]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["MobileNetV2", "Xception", "EfficientNetB1", "EfficientNetV2B2"])
def test_a_keras_application_has_its_own_image_size(probe, name):
    findings = probe("count_parameters", order(f"keras:{name}", head="none"))
    assert findings.resolved["image_size"] == probe("own_image_size", name)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["resnet18", "densenet121", "mobilenet-v3", "keras:MobileNetV2"])
def test_an_image_model_trains(measure, model):
    result = measure(model=model, framework="tensorflow", mode="train", image_size=64, batch_size=2)
    assert result.status == "ok", result.reason
    assert "non_finite" not in {warning.code for warning in result.warnings}


@pytest.mark.parametrize(
    "model",
    ["gpt2-tiny"]
    + [
        pytest.param(name, marks=pytest.mark.slow)
        for name in ("bert-tiny", "t5-small", "bart-base")
    ],
)
def test_a_mixed_precision_reaches_every_product(probe, model):
    case = small(model, precision="amp-bf16", execution="graph")
    assert probe("product_types", case) == {"bfloat16"}


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["fp16", "bf16", "amp-fp16", "amp-bf16"])
@pytest.mark.parametrize(
    "case",
    [
        small("gpt2-tiny", mode="generate", execution="graph"),
        small("llama-tiny", mode="generate"),
        small("bart-base", mode="generate"),
        small("ebert", cache_segment=1),
        order("resnet18", mode="train", image_size=32),
        order("vit-base", image_size=32, options={"num_hidden_layers": 1}),
    ],
    ids=lambda case: case.config.model,
)
def test_each_kind_of_model_runs_in_16_bits(probe, case, precision):
    outcome = probe("run", replace(case, config=case.config.changed(precision=precision)))
    assert outcome.refusal is None
    assert outcome.findings.warnings == {}
    size = 4 if precision.startswith("amp") else 2
    assert outcome.findings.memory.weights_bytes == size * outcome.findings.parameters


@pytest.mark.hub
@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    ["resnet18", "distilbert", "t5-small"],
)
def test_published_weights_fill_the_whole_model(measure, model):
    result = measure(model=model, framework="tensorflow", mode="load", iterations=1)
    assert result.status == "ok", result.reason
    assert "weights_missing" not in {warning.code for warning in result.warnings}
    assert result.parameters == catalogue()[model].parameters
    assert result.memory.host_delta_bytes > result.memory.weights_bytes
