"""The contract's builders on TensorFlow. torch_nets.py says what each must do."""

import builtins
import json

import keras
import numpy as np
import tensorflow as tf


def spy(batch_size, loss="loss_fn"):
    seed = _seed()

    class Spy(keras.layers.Dense):
        def call(self, x, training=None):
            out = super().call(x)
            _report(self, x, out, training, seed)
            return {"logits": out, "loss": 2 * tf.reduce_sum(out)} if loss == "own" else out

    model = Spy(1, use_bias=False, kernel_initializer="zeros")
    model.build((None, 2))
    rows = np.array([[0.5, 0.25]] * batch_size)
    return (model, rows, lambda out: 3 * tf.reduce_sum(out)) if loss == "loss_fn" else (model, rows)


def perceptron(batch_size, seed=0, scale=1):
    keras.utils.set_random_seed(seed)
    wide, narrow = (keras.layers.Dense(units, use_bias=False) for units in (200, 1))
    layers = [wide, keras.layers.ReLU(), narrow]
    if scale != 1:
        layers.append(keras.layers.Rescaling(scale))
    return keras.Sequential(layers), tf.random.normal((batch_size, 100))


def given(form):
    def model(x, scale=1):
        print(json.dumps({"shape": list(x.shape), "scale": scale}))
        return x * scale

    x = tf.ones(2)
    return model, {"tensor": x, "tuple": (x, 3), "dict": {"scale": 4, "x": x}}[form]


def raising(error):
    class Broken(keras.Layer):
        def call(self, x):
            raise getattr(builtins, error)("no such thing")

    return Broken(), tf.ones(2)


def hungry():
    return lambda size: tf.fill(size, 1.0), tf.constant([2**24, 2**24])


def non_finite():
    return tf.math.log, tf.zeros(2)


def _seed():
    """TensorFlow cannot be asked for it, but the same seed gives the same first draw."""
    drawn = tf.random.uniform(())
    for seed in range(3):
        keras.utils.set_random_seed(seed)
        if tf.random.uniform(()) == drawn:
            return seed
    return None


def _execution(x):
    if tf.executing_eagerly():
        return "eager"
    if x.op.type != "Placeholder":
        return "a graph with a constant input, which would be folded"
    return "graph" if tf.__internal__.get_enclosing_xla_context() is None else "xla"


@tf.autograph.experimental.do_not_convert
def _report(layer, x, out, training, seed):
    threading = tf.config.threading
    operations = threading.get_inter_op_parallelism_threads()
    seen = {
        "execution": _execution(x),
        "training": training,
        "batch": out.shape[0],
        "stored": layer.variable_dtype,
        "computed": out.dtype.name,
        "threads": operations * threading.get_intra_op_parallelism_threads(),
        "tf32": tf.config.experimental.tensor_float_32_execution_enabled(),
        "seed": seed,
        "weights": list(map(float, layer.kernel.numpy().flat)) if tf.executing_eagerly() else None,
    }
    print(json.dumps(seen))
