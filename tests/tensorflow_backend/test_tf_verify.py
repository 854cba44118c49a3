"""The output check between the frameworks."""

import pytest

pytestmark = [pytest.mark.tensorflow, pytest.mark.slow]


def output_error(run, model, frameworks, **keys):
    keys |= {"compare": {"axis": "framework", "max_time": 0.01}, "profile": {"verify": True}}
    _, other = run(model=model, framework=frameworks, sequence_length=8, iterations=1, **keys).cases
    assert other.output_error is not None, other.warnings
    return other.output_error


@pytest.mark.parametrize(
    ("name", "frameworks"), [("vit", ["tensorflow", "torch"]), ("bert", ["torch", "tensorflow"])]
)
def test_the_frameworks_agree_on_a_checkpoint(run, reference, name, frameworks):
    assert 0 < output_error(run, f"hf:{reference(name)[0]}", frameworks) < 1e-3


@pytest.mark.hub
@pytest.mark.parametrize(
    ("model", "frameworks"),
    [
        ("bert-tiny", ["torch", "tensorflow"]),
        ("resnet18", ["tensorflow", "torch"]),
        ("t5-small", ["tensorflow", "torch"]),
        ("gpt2", ["torch", "tensorflow"]),
    ],
)
def test_the_frameworks_agree_on_published_weights(run, model, frameworks):
    assert 0 < output_error(run, model, frameworks, image_size=64) < 1e-3
