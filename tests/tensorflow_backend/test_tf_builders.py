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


@pytest.mark.parametrize(("mode", "flag"), [("inference", False), ("train", True)])
def test_the_model_sees_its_mode_and_batch(measure_builder, tmp_path, mode, flag):
    seen = tmp_path / "seen"
    source = f"""
        class Recorder(keras.layers.Dense):
            def call(self, x, training=None):
                with open({str(seen)!r}, "a") as file:
                    print(training, x.shape[0], file=file)
                return super().call(x)

        def build(batch_size):
            return Recorder(2), tf.ones((batch_size, 3))
    """
    result = measure_builder(source, mode=mode, batch_size=4)
    assert result.status == "ok", result.reason
    assert set(seen.read_text().splitlines()) == {f"{flag} 4"}
    assert result.parameters == 8


@pytest.mark.parametrize("execution", ["eager", "graph"])
def test_a_step_is_one_direct_or_graph_call(measure_builder, tmp_path, execution):
    calls = tmp_path / "calls"
    source = f"""
        class Identity(keras.Model):
            def call(self, x):
                with open({str(calls)!r}, "a") as file:
                    print(x.op.type if tf.inside_function() else "eager", file=file)
                return x

            def predict(self, *args, **kwargs):
                raise AssertionError("predict() costs hundreds of times what this model does")

        def build():
            return Identity(), tf.ones(2)
    """
    result = measure_builder(source, execution=execution)
    assert result.status == "ok", result.reason
    lines = calls.read_text().splitlines()
    if execution == "graph":
        assert lines == ["Placeholder"]  # traced once, and with no constant to fold
        assert (result.setup.recompiles, result.setup.compile_cache) == (0, "cold")
    else:
        assert set(lines) == {"eager"}
        assert len(lines) > 3
        assert result.setup.compile_s is None


@pytest.mark.parametrize("execution", ["eager", "graph"])
def test_running_out_of_memory_is_a_status(measure_builder, execution):
    source = """
        def build():
            return lambda size: tf.fill(size, 1.0), tf.constant([2**24, 2**24])
    """
    result = measure_builder(source, execution=execution)
    assert result.status == "out_of_memory"
    assert "OOM when allocating" in result.reason


@pytest.mark.parametrize("execution", ["eager", "graph"])
@pytest.mark.parametrize(
    ("error", "status", "reason"),
    [
        ("NotImplementedError", "unsupported", "no such thing"),
        ("RuntimeError", "failed", "RuntimeError: no such thing"),
    ],
)
def test_the_models_own_error_is_the_reason(measure_builder, execution, error, status, reason):
    source = f"""
        class Broken(keras.Layer):
            def call(self, x):
                raise {error}("no such thing")

        def build():
            return Broken(), tf.ones(2)
    """
    result = measure_builder(source, execution=execution)
    assert (result.status, result.reason) == (status, reason)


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


@pytest.mark.parametrize("model", ["layers", "Holder(layers)"])
def test_parameters_count_frozen_weights_but_no_statistics(measure_builder, model):
    source = f"""
        class Holder(tf.Module):
            def __init__(self, layers):
                self.layers = layers

            def __call__(self, x):
                return self.layers(x)

        def build():
            dense, norm = keras.layers.Dense(3), keras.layers.BatchNormalization()
            layers = keras.Sequential([keras.Input((2,)), dense, norm, keras.layers.Dropout(0.1)])
            dense.trainable = False
            return {model}, tf.ones((1, 2))
    """
    assert measure_builder(source).parameters == 9 + 6


@pytest.mark.parametrize(
    ("precision", "weights", "compute"),
    [("bf16", "bfloat16", "bfloat16"), ("amp-fp16", "float32", "float16")],
)
def test_the_precision_reaches_the_layers(measure_builder, precision, weights, compute):
    source = f"""
        class Checked(keras.layers.Dense):
            def call(self, x):
                assert (self.kernel.value.dtype, x.dtype) == ("{compute}", "{compute}")
                assert self.variable_dtype == "{weights}"
                return super().call(x)

        def build():
            return Checked(2), np.ones((1, 2))
    """
    result = measure_builder(source, precision=precision)
    assert result.status == "ok", result.reason


@pytest.mark.parametrize(
    ("model", "precision"),
    [
        ('keras.layers.Dense(2, dtype="float32")', "bf16"),
        ('keras.layers.Dense(2, dtype="mixed_bfloat16")', "fp32"),
        ("lambda x, w=tf.Variable(tf.ones((2, 2))): x @ w", "amp-bf16"),
        ("lambda x, w=tf.Variable(tf.ones((2, 2))): x @ w", "bf16"),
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


def test_a_non_finite_output_gets_a_warning(measure_builder):
    source = """
        def build():
            return tf.math.log, tf.zeros(2)
    """
    assert "non_finite" in codes(measure_builder(source))


def test_a_builder_needs_no_other_model_library(measure_builder):
    source = """
        def build():
            import sys
            assert not {"torch", "transformers"} & set(sys.modules)
            return tf.square, tf.ones(2)
    """
    result = measure_builder(source)
    assert result.status == "ok", result.reason
