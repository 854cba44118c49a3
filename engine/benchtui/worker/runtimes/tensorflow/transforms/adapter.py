"""`adapter`, by Keras's own LoRA."""

from __future__ import annotations

from typing import Any

import keras

from benchtui.spec.axes import Config
from benchtui.spec.refusal import Unsupported
from benchtui.worker.drivers import training
from benchtui.worker.runtimes.tensorflow.layers import layers_in, owner_of
from benchtui.worker.runtimes.tensorflow.model import ModelSource

_LINEAR = (keras.layers.Dense, keras.layers.EinsumDense)


def add_adapter(source: ModelSource, model: Any) -> None:
    if not training.adds_lora(source.job, source.applies):
        return
    owner, rank = owner_of(model), source.job.apply(Config.adapter_rank)
    layers = layers_in(owner) if isinstance(owner, keras.Layer) else []
    if not (layers and owner.weights):
        raise Unsupported(
            "LoRA needs a Keras model that has been built.", "Call it once in the builder."
        )
    # A head is the one linear layer that a model of blocks holds by itself.
    linear = [one for one in layers if isinstance(one, _LINEAR) and one.built]
    own = [one for one in getattr(owner, "layers", ()) if one in linear]
    is_library = source.job.source["kind"] != "builder"
    if not (linear := [one for one in linear if not (is_library and own[-1:] == [one])]):
        raise training.no_linear_layers()
    for weight in owner.trainable_weights:
        weight.trainable = False
    for layer in linear:
        layer.enable_lora(rank)
