"""One name means one architecture: TensorFlow's models against PyTorch's."""

import subprocess
import sys

import numpy as np
import pytest
import tf_references
from tf_cases import CATALOGUE, order, small
from tf_references import MODELS, NEW_TOKENS, SEGMENTS, TIMM_MODELS

pytestmark = pytest.mark.tensorflow

PORTED = [name for name, entry in CATALOGUE.items() if "torch_only" not in entry]
LARGER_SIBLINGS = {"bert-large", "gpt2", "llama-1b", "resnet50"}
ONE_OF_EACH = {"bert", "bert-span", "distilbert", "roberta", "gpt2", "llama", "t5", "vit"}
DECODERS = ["gpt2", "llama", "llama3", "qwen2", "qwen3", "t5", "t5-gated", "bart"]


def slow_unless(quick, names):
    return [n if n in quick else pytest.param(n, marks=pytest.mark.slow) for n in names]


def save_references(folder, names):
    subprocess.run([sys.executable, tf_references.__file__, folder, *names], check=True)
    return lambda name: (folder / name, np.load(folder / f"{name}.npz"))


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return save_references(tmp_path_factory.mktemp("transformers"), MODELS)


@pytest.fixture(scope="module")
def timm_reference(tmp_path_factory):
    return save_references(tmp_path_factory.mktemp("timm"), TIMM_MODELS)


def assert_close(found, expected, tolerance=2e-5):
    assert np.abs(found - expected).max() <= tolerance * np.abs(expected).max()


def assert_same_model(outcome, expected, tolerance=2e-5):
    assert outcome.refusal is None
    assert outcome.findings.warnings == {}
    assert outcome.findings.parameters == expected["parameters"]
    found = np.concatenate([output.ravel() for output in outcome.outputs])
    assert_close(found, expected["output"], tolerance)


@pytest.mark.parametrize("name", slow_unless(set(PORTED) - LARGER_SIBLINGS, PORTED))
def test_parameters_agree_with_the_catalogue(probe, name):
    findings = probe("count_parameters", order(name))
    assert findings.parameters == CATALOGUE[name]["parameters"]
    assert findings.memory["weights_bytes"] == 4 * findings.parameters
    assert findings.warnings == {}


@pytest.mark.slow
def test_bare_bert_base_has_its_pooler(probe):
    assert probe("count_parameters", order("bert-base", head="none")).parameters == 109_482_240


@pytest.mark.parametrize("name", slow_unless(ONE_OF_EACH, MODELS))
def test_a_checkpoint_gives_the_output_of_transformers(probe, reference, name):
    folder, expected = reference(name)
    case = order(folder, weights="pretrained")
    if name == "bert-choices":
        task = {"head": "choices", "labels": 2, "segments": SEGMENTS}
        case = order(folder, task, weights="pretrained", batch_size=1)
    assert_same_model(probe("run", case, given=expected["given"]), expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", TIMM_MODELS)
def test_a_checkpoint_gives_the_output_of_timm(probe, timm_reference, name):
    folder, expected = timm_reference(name)
    case = order(folder, weights="pretrained", image_size=64)
    assert_same_model(probe("run", case, given=expected["given"]), expected, tolerance=1e-3)


@pytest.mark.parametrize("cache", ["static", "none"])
@pytest.mark.parametrize("name", slow_unless({"gpt2", "bart"}, DECODERS))
def test_decoding_gives_the_tokens_of_transformers(probe, reference, name, cache):
    folder, expected = reference(name)
    axes = {"new_tokens": NEW_TOKENS, "cache": cache, "execution": "graph"}
    case = order(folder, mode="generate", weights="pretrained", **axes)
    outcome = probe("run", case, given=expected["given"])
    tokens, logits = outcome.outputs
    assert tokens.tolist() == expected["tokens"].tolist()
    assert_close(logits, expected["last_logits"])
    assert outcome.findings.setup["recompiles"] == 0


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
    task = {"head": "span", "labels": 2, "segments": SEGMENTS}
    outcome = probe("run", order(reference("bert")[0], task, weights="pretrained"))
    assert outcome.findings.warnings["weights_missing"].startswith("34 of ")


def test_options_that_do_not_fit_the_checkpoint_are_refused(probe, reference):
    case = order(reference("bert")[0], weights="pretrained", options={"intermediate_size": 8})
    assert "does not fit" in probe("run", case).refusal


def test_load_reads_the_weights_and_follows_options(probe, reference):
    folder, expected = reference("gpt2")
    whole, shallow = probe(
        "run_each",
        [order(folder, mode="load", weights="pretrained", options=o) for o in ({}, {"n_layer": 1})],
    )
    assert whole.findings.warnings == {}
    assert whole.findings.parameters == expected["parameters"] > shallow.findings.parameters


@pytest.mark.parametrize("name", slow_unless({"gpt2"}, ["bert", "gpt2", "t5", "bart", "vit"]))
def test_a_loaded_model_is_freed_before_the_next_load(probe, reference, name):
    case = order(reference(name)[0], mode="load", weights="pretrained")
    assert probe("variables_left_after_loads", case) == [0, 0]


def test_ebert_with_a_cached_segment_gives_the_uncached_output(probe):
    task = {"head": "span", "labels": 2, "segments": SEGMENTS}
    cases = [small("ebert", task=task, cache_segment=segment) for segment in (0, 1, 2)]
    options = cases[0].config["options"]
    cases.append(small("ebert", task=task, options={**options, "sep_layers": 0}))
    uncached, first, second, joined = (o.outputs[0] for o in probe("run_each", cases))
    assert_close(first, uncached)
    assert_close(second, uncached)
    assert np.abs(joined - uncached).max() > 0.01


def test_dropout_that_keras_cannot_follow_is_reported_in_training(probe):
    findings = probe("prepare", small("bart-base", mode="train"))
    assert "activation_dropout is 0.0 here" in findings.warnings["architecture_differs"]
    assert probe("prepare", small("bart-base")).warnings == {}
