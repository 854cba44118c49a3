"""For each `Attribute` in TensorFlow's internals, how to get an object that must have it."""

import keras
import keras_hub

from benchtui.worker.runtimes.tensorflow import (
    keras_hub_internals,
    keras_internals,
    tensorflow_internals,
)


def owners():
    block = keras_hub.layers.TransformerEncoder(2, 1)
    block.build((1, 1, 2))
    parts = ("ATTENTION", "ATTENTION_NORM", "EXPAND", "CONTRACT", "OUTPUT_NORM")
    gradients = ("CONVOLUTION_INPUT_GRADIENT", "CONVOLUTION_FILTER_GRADIENT")
    lists = ("ALL_LAYERS", "OWN_LAYERS", "OWN_TRAINABLE", "OWN_NON_TRAINABLE")
    return {
        **dict.fromkeys(gradients, tensorflow_internals.NN_OPERATIONS.get),
        "CONFIGURE_COORDINATION": lambda: tensorflow_internals.EAGER_CONTEXT.get()(),
        "CHECKS_HEALTH": tensorflow_internals.COLLECTIVE_STRATEGY.get,
        **dict.fromkeys(lists, keras.Layer),
        **dict.fromkeys(("GET_FILE", "PROGRESS_BAR"), keras_internals.FILE_TOOLS.get),
        **{f"BLOCK_{part}": lambda: block for part in parts},
        "T5_LAYER": keras_hub_internals.T5_MODULE.get,
        "T5_LOGITS": lambda: keras_hub.models.T5Seq2SeqLM,
    }
