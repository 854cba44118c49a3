"""The output check on TensorFlow, and between the frameworks."""

import pytest

pytestmark = pytest.mark.tensorflow

VERIFY = {"profile": {"verify": True}, "iterations": 1}
DENSE = """
import keras, tensorflow as tf

def build(activation, seed):
    keras.utils.set_random_seed(seed)
    return keras.layers.Dense(8, activation=activation), tf.random.normal((4, 8))
"""


def test_two_keras_models_get_the_same_weights_and_inputs(run, write_builder):
    options = [{"activation": a, "seed": s} for a, s in (("relu", 1), ("relu", 2), ("tanh", 1))]
    compare = {"axis": "options", "max_time": 0.01}
    keys = {"framework": "tensorflow", "options": options, "compare": compare}
    _, reseeded, changed = run(model=write_builder(DENSE), **keys, **VERIFY).cases
    assert reseeded.output_error == 0
    assert changed.warnings[0].code == "output_differs"


@pytest.mark.hub
@pytest.mark.parametrize(
    ("model", "frameworks"),
    [
        ("bert-tiny", ["torch", "tensorflow"]),
        ("resnet18", ["tensorflow", "torch"]),
        pytest.param("t5-small", ["tensorflow", "torch"], marks=pytest.mark.slow),
        pytest.param("gpt2", ["torch", "tensorflow"], marks=pytest.mark.slow),
    ],
)
def test_the_frameworks_agree_on_pretrained_weights(run, model, frameworks):
    keys = {
        "sequence_length": 8,
        "image_size": 64,
        "compare": {"axis": "framework", "max_time": 0.01},
    }
    _, other = run(model=model, framework=frameworks, **keys, **VERIFY).cases
    assert other.output_error is not None, other.warnings
    assert 0 < other.output_error < 1e-3
