"""timm's ResNets, DenseNets and MobileNetV3s."""

from __future__ import annotations

import contextlib
import functools
import io
import itertools
from abc import abstractmethod
from typing import Any, ClassVar

import keras
import keras_hub
from keras import ops

from benchtui.spec.axes import Config
from benchtui.spec.kinds import sides_of
from benchtui.spec.refusal import Unsupported
from benchtui.worker.runtimes.tensorflow import keras_hub_internals, keras_internals
from benchtui.worker.runtimes.tensorflow.families.family import Family
from benchtui.worker.runtimes.tensorflow.model import Inputs

_IMAGE_SIZE = 224


class _ConvNet(Family):
    """As in timm, the model without a head ends in pooled features."""

    DEFAULTS: ClassVar[dict[str, Any]] = {"num_classes": 1000}
    FIXED: ClassVar[dict[str, Any]] = {"in_chans": 3, "global_pool": "avg"}
    HEADS: ClassVar[dict[str, str]] = {"": "classes"}
    HAS_ATTENTION = False
    ARCHITECTURES: ClassVar[tuple[str, ...]]
    CLASSIFIER = "classifier"

    @abstractmethod
    def backbone(self, image_shape: tuple[int, int, int]) -> Any: ...

    @abstractmethod
    def load_backbone(self, backbone: Any, checkpoint: Any) -> None: ...

    def resolve(self) -> None:
        name = self.config["architecture"]
        if name not in self.ARCHITECTURES or self.config.get("model_args"):
            raise Unsupported(
                f"There is no TensorFlow recipe for this {name}.",
                f'Use framework = "torch", or a plain {", ".join(self.ARCHITECTURES)}.',
            )
        own = self.config.get("pretrained_cfg", {}).get("input_size", [_IMAGE_SIZE])[-1]
        self.resolve_image(own)
        self._size = self.job.config.get(Config.image_size) or own
        self._classes = None if self.head == "none" else self.config["num_classes"] or None

    def build(self) -> Any:
        shape = *sides_of(self._size), 3
        images = keras.Input(shape)
        hidden = self.pool(self.backbone(shape)(images))
        if self._classes:
            hidden = keras.layers.Dense(self._classes, name=self.CLASSIFIER)(hidden)
        return keras.Model(images, hidden)

    def pool(self, features: Any) -> Any:
        return keras.layers.GlobalAveragePooling2D()(features)

    def load(self, model: Any, checkpoint: Any) -> None:
        _, backbone, *head = model.layers
        self.load_backbone(backbone, checkpoint)
        # These are named as in a checkpoint.
        for layer in head:
            if isinstance(layer, keras.layers.Dense):
                checkpoint.dense(layer, layer.name)

    def inputs(self, model: Any, batch: Any) -> Inputs:
        return self.image_batch(batch, self._classes)


class ResNet(_ConvNet):
    ARCHITECTURES = ("resnet18", "resnet26", "resnet34", "resnet50", "resnet101", "resnet152")
    CLASSIFIER = "fc"

    def backbone(self, image_shape: tuple[int, int, int]) -> Any:
        arguments = keras_hub_internals.RESNET_ARGUMENTS.get()(self.config)
        return keras_hub.models.ResNetBackbone(**arguments, image_shape=image_shape)

    def load_backbone(self, backbone: Any, checkpoint: Any) -> None:
        keras_hub_internals.LOAD_RESNET.get()(backbone, checkpoint, self.config)


class MobileNet(_ConvNet):
    ARCHITECTURES = ("mobilenetv3_large_100", "mobilenetv3_small_100")

    def backbone(self, image_shape: tuple[int, int, int]) -> Any:
        arguments = keras_hub_internals.MOBILENET_ARGUMENTS.get()(self.config)
        backbone = keras_hub.models.MobileNetBackbone(**arguments, image_shape=image_shape)
        # keras-hub writes depthwise convolutions as grouped ones, which Keras hands to XLA
        # whatever the execution.
        for layer in keras_internals.ALL_LAYERS.of(backbone)():
            if isinstance(layer, keras.layers.Conv2D) and layer.groups > 1:
                layer.convolution_op = functools.partial(_depthwise, layer.strides)
        return backbone

    def pool(self, features: Any) -> Any:
        width = 1280 if "large" in self.config["architecture"] else 1024
        return keras.layers.Dense(width, "hard_silu", name="conv_head")(super().pool(features))

    def load_backbone(self, backbone: Any, checkpoint: Any) -> None:
        with contextlib.redirect_stdout(io.StringIO()):  # it prints a line for each weight
            keras_hub_internals.LOAD_MOBILENET.get()(backbone, checkpoint, self.config)


class DenseNet(_ConvNet):
    """From Keras Applications, because keras-hub's pads its stem on one side only."""

    ARCHITECTURES = ("densenet121", "densenet169", "densenet201")

    def backbone(self, image_shape: tuple[int, int, int]) -> Any:
        if min(sides_of(self._size)) < 32:
            raise Unsupported("DenseNet needs images of 32 pixels or more.", "Raise image_size.")
        name = self.config["architecture"].replace("densenet", "DenseNet")
        construct = getattr(keras.applications, name)
        return construct(include_top=False, weights=None, input_shape=image_shape)

    def load_backbone(self, backbone: Any, checkpoint: Any) -> None:
        layers = {layer.name: layer for layer in backbone.layers}
        checkpoint.convolution(layers["conv1_conv"], "features.conv0")
        checkpoint.norm(layers["conv1_bn"], "features.norm0")
        checkpoint.norm(layers["bn"], "features.norm5")
        for stage in range(1, 5):
            for block in itertools.count(1):
                ours = f"conv{stage + 1}_block{block}"
                theirs = f"features.denseblock{stage}.denselayer{block}"
                if f"{ours}_0_bn" not in layers:
                    break
                for part in (1, 2):
                    checkpoint.norm(layers[f"{ours}_{part - 1}_bn"], f"{theirs}.norm{part}")
                    checkpoint.convolution(layers[f"{ours}_{part}_conv"], f"{theirs}.conv{part}")
        for stage in range(1, 4):
            ours, theirs = f"pool{stage + 1}", f"features.transition{stage}"
            checkpoint.norm(layers[f"{ours}_bn"], f"{theirs}.norm")
            checkpoint.convolution(layers[f"{ours}_conv"], f"{theirs}.conv")


def _depthwise(strides: tuple[int, int], inputs: Any, kernel: Any) -> Any:
    height, width, _, channels = kernel.shape
    return ops.depthwise_conv(inputs, ops.reshape(kernel, (height, width, channels, 1)), strides)
