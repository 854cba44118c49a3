"""The ways in which only a TensorFlow builder can run as other than its label."""

import pytest
from runtimes.test_label_checks import outcome

pytestmark = [pytest.mark.tensorflow, pytest.mark.slow]

NET = """
import time, keras, tensorflow as tf
config, optimizer = tf.config, tf.config.optimizer

def build(batch_size):
    {built}
    return {model}, {inputs}
"""


@pytest.fixture
def net(measure, write_builder):
    def net(model, built="pass", inputs="tf.ones((batch_size, 4))", **keys):
        source = NET.format(model=model, built=built, inputs=inputs)
        return measure(model=write_builder(source), framework="tensorflow", **keys)

    return net


@pytest.mark.parametrize(
    ("execution", "change", "is_changed"),
    [
        (
            "graph",
            "config.experimental.enable_tensor_float_32_execution(True)",
            "config.experimental.tensor_float_32_execution_enabled()",
        ),
        ("graph", "optimizer.set_jit(True)", "bool(optimizer.get_jit())"),
        (
            "graph",
            "optimizer.set_experimental_options({'auto_mixed_precision': True})",
            "optimizer.get_experimental_options()['auto_mixed_precision']",
        ),
        ("eager", "config.run_functions_eagerly(False)", "not config.functions_run_eagerly()"),
    ],
)
def test_a_setting_that_the_builder_changes_is_put_back(net, execution, change, is_changed):
    case = net(f"lambda x: print({is_changed}) or -x", built=change, execution=execution)
    assert outcome(case) == {"settings_restored"}
    assert {"True", "False"}.intersection(case.log.splitlines()) == {"False"}


@pytest.mark.parametrize(
    ("model", "sign"),
    [
        ("lambda x: time.sleep(0.01) or x", "its Python ran only once"),
        ("lambda x, w=tf.ones((4, 4)): w @ w", "a graph of constants"),
    ],
)
def test_a_graph_with_nothing_left_to_do_is_a_warning(net, model, sign):
    case = net(model)
    assert outcome(case) == {"no_work"}
    assert sign in case.warnings[0].message


@pytest.mark.parametrize("execution", ["eager", "graph", "xla"])
@pytest.mark.parametrize("mode", ["inference", "train"])
def test_an_ordinary_mixed_model_passes_every_check(net, mode, execution):
    layers = (
        "keras.layers.Conv1D(8, 3), keras.layers.GRU(8), keras.layers.Dense(2, dtype='float32')"
    )
    keys = {"mode": mode, "execution": execution, "precision": "amp-bf16", "batch_size": 5}
    case = net(f"keras.Sequential([{layers}])", inputs="tf.ones((batch_size, 6, 4))", **keys)
    assert outcome(case) == set()


@pytest.mark.parametrize("execution", ["eager", "graph"])
def test_a_ragged_tensor_is_a_batch(net, execution):
    rows = "tf.RaggedTensor.from_row_lengths(tf.ones((15, 4)), range(1, batch_size + 1))"
    model = "lambda x, layer=keras.layers.Dense(2): layer(x.values)"
    assert outcome(net(model, inputs=rows, batch_size=5, execution=execution)) == set()
