"""The user's own models, through the real engine."""

import pytest

pytestmark = pytest.mark.tensorflow


@pytest.fixture
def measure_builder(measure, write_builder):
    def run(source, **axes):
        imports = "\n        import keras, numpy as np, tensorflow as tf\n"
        return measure(model=write_builder(imports + source), framework="tensorflow", **axes)

    return run


def codes(result):
    return {warning.code for warning in result.warnings}


@pytest.mark.parametrize("execution", [pytest.param("eager", marks=pytest.mark.slow), "graph"])
def test_a_step_calls_a_keras_model_directly(measure_builder, execution):
    source = """
        class Identity(keras.Model):
            def call(self, x):
                return x

            def predict(self, *args, **kwargs):
                raise AssertionError("predict() costs hundreds of times what this model does")

        def build():
            import sys
            assert not {"torch", "transformers"} & set(sys.modules)
            return Identity(), tf.ones(2)
    """
    result = measure_builder(source, execution=execution)
    assert result.status == "ok", result.reason
    assert result.setup.compile_cache == {"eager": None, "graph": "cold"}[execution]


def test_what_xla_cannot_compile_is_not_run_another_way(measure_builder):
    source = """
        def build():
            return lambda x: tf.strings.length(tf.strings.as_string(x)), tf.ones(2)
    """
    graph, xla = (measure_builder(source, execution=name) for name in ("graph", "xla"))
    assert (graph.status, xla.status) == ("ok", "unsupported")
    assert "XLA cannot compile" in xla.reason


def test_a_model_may_branch_on_a_tensor(measure_builder):
    source = """
        def model(x):
            if tf.reduce_sum(x) > 0:
                x = -x
            return x

        def build():
            return model, tf.ones(2)
    """
    result = measure_builder(source)
    assert result.status == "ok", result.reason


def test_a_graph_that_returns_nothing_is_not_timed(measure_builder):
    source = """
        def build():
            return lambda x: (tf.square(x), None)[1], tf.ones(2)
    """
    assert measure_builder(source).status == "unsupported"


@pytest.mark.parametrize("inputs", ['{"a": x, "b": x}', "(x, x)"])
def test_a_functional_model_takes_several_inputs(measure_builder, inputs):
    source = f"""
        def build():
            a, b, x = keras.Input((2,), name="a"), keras.Input((2,), name="b"), np.ones((1, 2))
            return keras.Model([a, b], a * b), {inputs}
    """
    result = measure_builder(source)
    assert result.status == "ok", result.reason


@pytest.mark.parametrize(
    "model", [pytest.param("layers", marks=pytest.mark.slow), "Holder(layers)"]
)
def test_parameters_count_frozen_weights_but_no_statistics(measure_builder, model):
    source = f"""
        class Holder(tf.Module):
            def __init__(self, layers):
                self.inner = tf.Module()
                self.inner.parts = dict(only=(layers,))

            def __call__(self, x):
                return self.inner.parts["only"][0](x)

        def build():
            dense, norm = keras.layers.Dense(3), keras.layers.BatchNormalization()
            layers = keras.Sequential([keras.Input((2,)), dense, norm, keras.layers.Dropout(0.1)])
            dense.trainable = False
            return {model}, tf.ones((1, 2))
    """
    assert measure_builder(source).parameters == 9 + 6


@pytest.mark.parametrize(
    ("model", "precision"),
    [
        pytest.param('keras.layers.Dense(2, dtype="float32")', "bf16", marks=pytest.mark.slow),
        pytest.param(
            'keras.layers.Dense(2, dtype="mixed_bfloat16")', "fp32", marks=pytest.mark.slow
        ),
        ("lambda x, w=tf.Variable(tf.ones((2, 2))): x @ w", "amp-bf16"),
        pytest.param(
            "lambda x, w=tf.Variable(tf.ones((2, 2))): x @ w", "bf16", marks=pytest.mark.slow
        ),
        ('lambda x: tf.cast(x, "float32")', "fp16"),
    ],
)
def test_a_model_in_another_precision_is_unsupported(measure_builder, model, precision):
    source = f"""
        def build():
            return {model}, tf.ones((1, 2))
    """
    result = measure_builder(source, precision=precision)
    assert result.status == "unsupported"
    assert f"not {precision}" in result.reason


def test_a_layer_deep_in_a_model_has_its_own_precision(measure_builder):
    source = """
        class Holder(keras.Layer):
            def __init__(self):
                super().__init__()
                self.parts = {"all": [keras.Sequential([keras.layers.Dense(2, dtype="float32")])]}

            def call(self, x):
                return self.parts["all"][0](x)

        def build():
            return Holder(), tf.ones((1, 2))
    """
    assert "float32, not amp-bf16" in measure_builder(source, precision="amp-bf16").reason


def test_a_builder_that_takes_the_precision_may_mix_types(measure_builder):
    source = """
        def build(precision, device):
            assert (precision, device) == ("bf16", "cpu")
            return keras.layers.Dense(2, dtype="float32"), tf.ones((1, 2))
    """
    result = measure_builder(source, precision="bf16")
    assert result.status == "ok", result.reason


def test_a_model_partly_in_another_precision_gets_a_warning(measure_builder):
    source = """
        def build():
            last = keras.layers.Dense(2, dtype="float32")
            return keras.Sequential([keras.layers.Dense(4), last]), tf.ones((1, 8))
    """
    assert "precision_partial" in codes(measure_builder(source, precision="amp-bf16"))
