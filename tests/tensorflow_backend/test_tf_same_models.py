"""One name means one architecture: TensorFlow's models against PyTorch's."""

import itertools

import numpy as np
import pytest
from runtimes.references import MODELS, NEW_TOKENS, TIMM_MODELS
from tf_cases import SMALL, order, small

from benchtui.preset.catalogue import catalogue

pytestmark = pytest.mark.tensorflow

PORTED = [name for name, entry in catalogue().items() if "tensorflow" in entry.frameworks]
CHECKPOINTS = [name for name in MODELS if name != "resnet"]
QUICK_CHECKPOINTS = {"bert", "t5"}
DECODERS = ["gpt2", "llama", "llama3", "qwen2", "qwen3", "t5", "t5-gated", "bart"]
QUICK_DECODING = {("gpt2", "static")}


def slow_unless(quick, names):
    return [n if n in quick else pytest.param(n, marks=pytest.mark.slow) for n in names]


def assert_close(found, expected, tolerance=2e-5):
    assert np.abs(found - expected).max() <= tolerance * np.abs(expected).max()


def assert_same_model(outcome, expected, tolerance=2e-5):
    assert outcome.refusal is None
    assert outcome.findings.warnings == {}
    assert outcome.findings.parameters == expected["parameters"]
    found = np.concatenate([output.ravel() for output in outcome.outputs])
    assert_close(found, expected["output"], tolerance)


@pytest.mark.parametrize("name", slow_unless({"bert-tiny", "resnet18"}, PORTED))
def test_parameters_agree_with_the_catalogue(probe, name):
    findings = probe("count_parameters", order(name))
    assert findings.parameters == catalogue()[name].parameters
    assert findings.memory.weights_bytes == 4 * findings.parameters
    assert findings.warnings == {}


@pytest.mark.slow
def test_bare_bert_base_has_its_pooler(probe):
    assert probe("count_parameters", order("bert-base", head="none")).parameters == 109_482_240


@pytest.mark.parametrize("name", slow_unless(QUICK_CHECKPOINTS, CHECKPOINTS))
def test_a_checkpoint_gives_the_output_of_transformers(probe, reference, name):
    folder, expected = reference(name)
    case = order(folder, weights="pretrained")
    if name == "bert-choices":
        case = order(folder, task="race", weights="pretrained", batch_size=1)
    assert_same_model(probe("run", case, given=expected["given"]), expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", TIMM_MODELS)
def test_a_checkpoint_gives_the_output_of_timm(probe, reference, name):
    folder, expected = reference(name)
    case = order(folder, weights="pretrained", image_size=64)
    assert_same_model(probe("run", case, given=expected["given"]), expected, tolerance=1e-3)


@pytest.mark.parametrize(
    ("name", "cache"),
    [
        pytest.param(*pair, marks=() if pair in QUICK_DECODING else pytest.mark.slow)
        for pair in itertools.product(DECODERS, ("static", "none"))
    ],
)
def test_decoding_gives_the_tokens_of_transformers(probe, reference, name, cache):
    folder, expected = reference(name)
    axes = {"new_tokens": NEW_TOKENS, "cache": cache, "execution": "graph"}
    case = order(folder, mode="generate", weights="pretrained", **axes)
    outcome = probe("run", case, given=expected["given"])
    tokens, logits = outcome.outputs
    assert tokens.tolist() == expected["tokens"].tolist()
    assert_close(logits, expected["last_logits"])
    assert outcome.findings.setup.recompiles == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "axes",
    [
        {"execution": "xla", "max_cache_length": 20},
        {"execution": "xla", "cache": "none"},
        {"execution": "eager"},
    ],
)
@pytest.mark.parametrize("name", ["gpt2", "llama", "t5", "bart"])
def test_each_execution_decodes_alike(probe, reference, name, axes):
    folder, expected = reference(name)
    case = order(folder, mode="generate", weights="pretrained", new_tokens=NEW_TOKENS, **axes)
    tokens, logits = probe("run", case, given=expected["given"]).outputs
    assert tokens.tolist() == expected["tokens"].tolist()
    assert_close(logits, expected["last_logits"])


def test_a_head_that_the_checkpoint_lacks_is_reported(probe, reference):
    outcome = probe("run", order(reference("bert")[0], task="squad_v1.1", weights="pretrained"))
    assert outcome.findings.warnings["weights_missing"].message.startswith("34 of ")


def test_options_that_do_not_fit_the_checkpoint_are_refused(probe, reference):
    case = order(reference("bert")[0], weights="pretrained", options={"intermediate_size": 8})
    assert "does not fit" in probe("run", case).refusal


@pytest.mark.slow
def test_a_load_follows_its_options(probe, reference):
    folder, expected = reference("gpt2")
    shallow = probe("run", order(folder, mode="load", options={"n_layer": 1}))
    assert shallow.findings.warnings == {}
    assert 0 < shallow.findings.parameters < expected["parameters"]


@pytest.mark.parametrize("name", slow_unless({"gpt2"}, ["bert", "gpt2", "t5", "bart", "vit"]))
def test_a_loaded_model_is_freed_before_the_next_load(probe, reference, name):
    case = order(reference(name)[0], mode="load", weights="pretrained")
    assert probe("variables_left_after_loads", case) == [0, 0]


@pytest.mark.parametrize("segment", slow_unless({2}, [1, 2]))
def test_ebert_with_a_cached_segment_gives_the_uncached_output(probe, segment):
    cases = [small("ebert", task="squad_v1.1", cache_segment=number) for number in (0, segment)]
    uncached, cached = (outcome.outputs[0] for outcome in probe("each", "run", cases))
    assert_close(cached, uncached)


@pytest.mark.slow
def test_ebert_is_bert_only_while_no_layer_is_apart(probe):
    cases = [small("ebert", options=SMALL["ebert"] | {"sep_layers": n}) for n in (0, 1)]
    joined, apart = (outcome.outputs[0] for outcome in probe("each", "run", cases))
    assert np.abs(joined - apart).max() > 0.01


def test_dropout_that_keras_cannot_follow_is_reported_in_training(probe):
    orders = [small("bart-base", mode=mode) for mode in ("train", "inference")]
    training, inference = (findings.warnings for findings in probe("each", "prepare", orders))
    assert "activation_dropout is 0.0 here" in training["architecture_differs"].message
    assert inference == {}
