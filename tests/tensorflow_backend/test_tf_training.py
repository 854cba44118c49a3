"""A training step does the whole of its work, under each execution and precision."""

import numpy as np
import pytest
from tf_cases import order, small

pytestmark = pytest.mark.tensorflow

EXECUTIONS = ["eager", "graph", "xla"]
# The loss is FACTOR * sum(x @ w), so its gradient is FACTOR * x, whatever w is.
LINEAR = """
    import keras, numpy as np, tensorflow as tf

    def build(factor=1.0):
        layer = keras.layers.Dense(1, use_bias=False, kernel_initializer="zeros")
        layer.build((1, 2))
        loss = lambda output: factor * tf.reduce_sum(tf.cast(output, "float32"))
        return layer, np.array([[0.5, 0.25]]), loss
"""


def test_without_an_optimizer_each_execution_returns_its_gradients(probe, write_builder):
    model = write_builder(LINEAR)
    orders = [order(model, mode="train", execution=name, batch_size=1) for name in EXECUTIONS]
    gradients = [outcome.outputs[1].ravel().tolist() for outcome in probe("each", "run", orders)]
    assert gradients == [[0.5, 0.25]] * len(EXECUTIONS)


def test_each_execution_applies_the_gradients(probe, write_builder):
    model, axes = write_builder(LINEAR), {"mode": "train", "optimizer": "sgd", "batch_size": 1}
    orders = [order(model, execution=name, **axes) for name in EXECUTIONS]
    moves = [move.ravel() for (move,), _ in probe("each", "train_once", orders)]
    np.testing.assert_allclose(moves, [[-0.5e-6, -0.25e-6]] * len(EXECUTIONS), rtol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("compiled", ["graph", "xla"])
def test_a_compiled_bert_has_the_gradients_of_an_eager_one(probe, compiled):
    still = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    options = {**small("bert-tiny").config.options, **still}
    axes = {"mode": "train", "options": options}
    orders = [order("bert-tiny", execution=name, **axes) for name in ("eager", compiled)]
    eager, outputs = (outcome.outputs for outcome in probe("each", "run", orders))
    assert eager[0] == pytest.approx(np.log(options["vocab_size"]), rel=0.05)
    assert len(eager) == 1 + 26  # the loss, and a gradient for each of the model's variables
    for found, expected in zip(outputs, eager, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("execution", ["eager", pytest.param("graph", marks=pytest.mark.slow)])
def test_amp_fp16_scales_the_loss(probe, write_builder, execution):
    axes = {"mode": "train", "precision": "amp-fp16", "execution": execution, "batch_size": 1}
    model = write_builder(LINEAR)
    # Unscaled, this gradient would vanish in fp16.
    tiny = order(model, optimizer="sgd", options={"factor": 1e-8}, **axes)
    (move,), scale = probe("train_once", tiny)
    np.testing.assert_allclose(move.ravel(), [-0.5e-14, -0.25e-14], rtol=1e-2)
    assert scale == 2**15
    assert probe("run", order(model, **axes)).outputs[1].ravel().tolist() == [2**14, 2**13]


@pytest.mark.parametrize("execution", ["eager", pytest.param("xla", marks=pytest.mark.slow)])
def test_an_overflow_skips_the_update_and_is_reported(probe, write_builder, execution):
    axes = {"mode": "train", "precision": "amp-fp16", "optimizer": "adamw", "batch_size": 1}
    case = order(write_builder(LINEAR), execution=execution, options={"factor": 1e6}, **axes)
    (move,), scale = probe("train_once", case)
    assert not move.any()
    assert scale == 2**14
    assert "updates_skipped" in probe("run", case).findings.warnings


@pytest.mark.parametrize(
    "wrap", [pytest.param("pair", marks=pytest.mark.slow), "lambda x: pair(x)"]
)
def test_frozen_layers_are_not_differentiated(probe, write_builder, wrap):
    model = write_builder(f"""
        import keras, tensorflow as tf

        def build():
            frozen = keras.layers.Dense(3, use_bias=False, trainable=False)
            pair = keras.Sequential([frozen, keras.layers.Dense(5, use_bias=False)])
            return {wrap}, tf.ones((1, 2))
    """)
    outcome = probe("run", order(model, mode="train", execution="graph", batch_size=1))
    assert [output.shape for output in outcome.outputs] == [(), (3, 5)]


def test_a_model_with_nothing_to_train_is_unsupported(probe, write_builder):
    model = write_builder("""
        import tensorflow as tf

        def build():
            return tf.square, tf.ones(2)
    """)
    refusal = probe("run", order(model, mode="train", batch_size=1)).refusal
    assert refusal.startswith("unsupported: The loss depends on no trainable variable")


@pytest.mark.parametrize(
    ("task", "guesses", "sequences"),
    [
        pytest.param("squad_v1.1", 6, 2, marks=pytest.mark.slow),
        pytest.param("mnli", 3, 2, marks=pytest.mark.slow),
        ("race", 4, 2 * 4),
    ],
)
def test_each_task_head_starts_at_the_loss_of_a_guess(probe, task, guesses, sequences):
    outcome = probe("run", small("bert-tiny", mode="train", task=task))
    assert outcome.outputs[0] == pytest.approx(np.log(guesses), rel=0.1)
    assert outcome.findings.tokens_per_step == sequences * 6


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["fp32", "fp16", "bf16", "amp-fp16", "amp-bf16"])
@pytest.mark.parametrize("model", ["bert-tiny", "gpt2-tiny", "llama-tiny", "t5-small", "bart-base"])
def test_each_family_trains_in_each_precision(probe, model, precision):
    case = small(model, mode="train", optimizer="adamw", execution="graph", precision=precision)
    outcome = probe("run", case)
    if model == "t5-small" and precision.endswith("fp16"):
        assert outcome.refusal.startswith("unsupported: keras-hub's T5")
        return
    assert np.isfinite(outcome.outputs[0])
    size = 2 if precision in ("fp16", "bf16") else 4
    assert outcome.findings.memory.weights_bytes == size * outcome.findings.parameters
