"""ViT: keras-hub's backbone, with transformers' heads."""

from __future__ import annotations

from typing import Any, ClassVar

import keras
import keras_hub

from benchtui.spec.axes import Config
from benchtui.spec.kinds import sides_of
from benchtui.spec.refusal import Unsupported
from benchtui.worker.runtimes.tensorflow import keras_hub_internals
from benchtui.worker.runtimes.tensorflow.families.family import Family
from benchtui.worker.runtimes.tensorflow.model import Inputs


class Vit(Family):
    DEFAULTS: ClassVar[dict[str, Any]] = {
        "hidden_size": 768,
        "num_hidden_layers": 12,
        "num_attention_heads": 12,
        "intermediate_size": 3072,
        "hidden_dropout_prob": 0.0,
        "attention_probs_dropout_prob": 0.0,
        "layer_norm_eps": 1e-12,
        "image_size": 224,
        "patch_size": 16,
        "num_channels": 3,
        "num_labels": None,
    }
    FIXED: ClassVar[dict[str, Any]] = {"hidden_act": "gelu", "qkv_bias": True, "pooler_act": "tanh"}
    HEADS: ClassVar[dict[str, str]] = {"ForImageClassification": "classes"}

    def resolve(self) -> None:
        own, patch = self.config["image_size"], self.config["patch_size"]
        if not isinstance(own, int) or not isinstance(patch, int):
            raise Unsupported(
                "On TensorFlow, ViT's image_size and patch_size are one number each.",
                'Set them in options, or use framework = "torch".',
            )
        self.expect_whole_heads("hidden_size", "num_attention_heads")
        self.resolve_image(own)
        self._size = self.job.config.get(Config.image_size) or own
        sides = sides_of(self._size)
        if any(side % patch for side in sides):
            raise Unsupported(
                f"keras-hub's ViT cannot cut an image of {self._size} into patches of {patch}.",
                f"Make image_size a multiple of {patch}.",
            )
        if sides != (own, own) and self.job.config.weights == "pretrained":
            raise Unsupported(
                f"keras-hub's ViT cannot stretch the positions that it learned at {own} pixels.",
                'Leave image_size out, or use weights = "random".',
            )
        if self.mode == "train" and self.config["hidden_dropout_prob"]:
            self.differs("Each layer has a dropout after its GELU, which PyTorch's has not.")

    def build(self) -> Any:
        config = self.config
        backbone = keras_hub.models.ViTBackbone(
            **{
                **keras_hub_internals.VIT_ARGUMENTS.get()({**config, **self.FIXED}),
                "image_shape": (*sides_of(self._size), config["num_channels"]),
                "layer_norm_epsilon": config["layer_norm_eps"],
                "name": "backbone",
            }
        )
        images = keras.Input(backbone.image_shape)
        hidden = backbone(images)
        # The last layer is named as in a checkpoint.
        if self.head == "none":
            width = config.get("pooler_output_size") or config["hidden_size"]
            pooler = keras.layers.Dense(width, "tanh", name="pooler.dense")
            return keras.Model(images, (hidden, pooler(hidden[:, 0])))
        classifier = keras.layers.Dense(self.label_count(), name="classifier")
        return keras.Model(images, classifier(hidden[:, 0]))

    def load(self, model: Any, checkpoint: Any) -> None:
        keras_hub_internals.LOAD_VIT.get()(model.get_layer("backbone"), checkpoint, self.config)
        checkpoint.dense(model.layers[-1], model.layers[-1].name)

    def inputs(self, model: Any, batch: Any) -> Inputs:
        classes = None if self.head == "none" else self.label_count()
        return self.image_batch(batch, classes, self.config["num_channels"])
