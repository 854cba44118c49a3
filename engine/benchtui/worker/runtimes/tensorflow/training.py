"""What one step is in `train`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any

import keras
import tensorflow as tf

from benchtui.spec.axes import Config
from benchtui.spec.refusal import Unsupported, unhandled
from benchtui.spec.warnings import Warn
from benchtui.worker.drivers import training
from benchtui.worker.job import Job
from benchtui.worker.runtimes.tensorflow.model import Inputs, ModelSource
from benchtui.worker.runtimes.tensorflow.modes import ModelWorkload

_WEIGHT_DECAY = 0.01  # PyTorch's default
_LOSS_SCALE = 2.0**15  # where Keras's dynamic scale starts


class Training(ModelWorkload):
    def __init__(self, job: Job, source: ModelSource, model: Any) -> None:
        super().__init__(job, source, model)
        self._accumulation = job.apply(Config.accumulation)
        self.optimizer = self._make_optimizer()
        self._steps: list[Callable[[], Any]] = []
        self._trained: dict[int, int] = {}  # the size of each variable that has had a gradient
        self._adds_losses = isinstance(self.model, keras.Layer)  # by `add_loss`, or a regularizer
        self._step = self.bind(self._train, self.inputs)
        self._last_loss: Any = None
        self._scale_when_warm = 0.0

    def bind_step(self) -> None:
        self._step = self.bind(self._train, self.inputs)

    def use_batch(self, batch: Any) -> None:
        self._steps = []
        super().use_batch(batch)

    def reset(self) -> None:
        if self.feeder is None or self._accumulation == 1:
            super().reset()
        else:
            steps = training.draw_batches(self.feeder, self._accumulation, lambda: self._step)
            self._steps = steps

    def step(self) -> object:
        """The optimizer adds up the gradients, and updates the weights with the last batch's."""
        for step in self._steps or [self._step] * self._accumulation:
            output = step()
        self._last_loss = output[0]
        return output

    def check_first_output(self, output: object) -> None:
        super().check_first_output(output)
        self.check_finite(self._last_loss)

    def begin_timing(self) -> None:
        self._scale_when_warm = self._dynamic_scale()

    def finish(self) -> None:
        super().finish()
        self.check_finite(self._last_loss)
        if self._dynamic_scale() < self._scale_when_warm:
            self.job.warn(Warn.UPDATES_SKIPPED)
        parameters = sum(self._trained.values()) or None
        training.record_trained(self.job, self.source, parameters, self.optimizer)

    def eager_step(self, inputs: Inputs, before_each_batch: Callable[[], None]) -> Any:
        """The same step, for a watch. Gives its loss."""
        for _ in range(self._accumulation):
            before_each_batch()
            loss, _ = self._train(inputs)
        return loss

    def note_trained(self, pairs: Iterable[tuple[Any, Any]]) -> None:
        self._trained.update((id(one), math.prod(one.shape)) for _, one in pairs)

    def forward(self, inputs: Inputs) -> tuple[Any, Any]:
        """The loss, and the tape that recorded it."""
        with tf.GradientTape() as tape:
            return self._loss(inputs), tape

    def backward(self, loss: Any, tape: Any) -> list[tuple[Any, Any]]:
        """Each gradient with its variable."""
        with tape:
            scaled = self._scale(loss)
        variables = self.source.trainable(self.model, tape)
        gradients = tape.gradient(scaled, variables) if variables else []
        pairs = [(g, v) for g, v in zip(gradients, variables, strict=True) if g is not None]
        if not pairs:
            raise Unsupported(
                "The loss depends on no trainable variable, so there is nothing to train.",
                "Use inference, or unfreeze some layers.",
            )
        self.note_trained(pairs)
        return pairs

    def _train(self, inputs: Inputs) -> tuple[Any, list[Any]]:
        """The loss, and the gradients unless they were applied. A graph prunes unused ones."""
        loss, tape = self.forward(inputs)
        pairs = self.backward(loss, tape)
        if self.optimizer is None:
            return loss, [gradient for gradient, _ in pairs]
        self.optimizer.apply_gradients(pairs)
        return loss, []

    def _loss(self, inputs: Inputs) -> Any:
        loss = inputs.loss(self.source.forward_pass(self.model, inputs, training=True)())
        if not tf.is_tensor(loss) or loss.shape.num_elements() not in (1, None):
            raise training.loss_not_scalar()
        loss = tf.cast(loss, tf.float32)
        # As `fit` does. Asking walks every layer, so a model that had none is not asked again.
        if self._adds_losses:
            added = self.model.losses
            self._adds_losses = bool(added)
            loss = sum((tf.reduce_sum(tf.cast(one, tf.float32)) for one in added), loss)
        return loss

    def _scale(self, loss: Any) -> Any:
        if not self.precision.scales_loss:
            return loss
        return loss * _LOSS_SCALE if self.optimizer is None else self.optimizer.scale_loss(loss)

    def _dynamic_scale(self) -> float:
        """0 where there is none."""
        scale = getattr(self.optimizer, "dynamic_scale", None)
        return 0.0 if scale is None else float(scale.numpy())

    def _make_optimizer(self) -> Any:
        count = self._accumulation if self._accumulation > 1 else None
        optimizer, name = self.source.own_optimizer, self.job.apply_if_set(Config.optimizer)
        if count and (optimizer is not None or name == "none"):
            raise Unsupported(
                "On TensorFlow, accumulation is a setting of an optimizer that benchtui makes.",
                "Use sgd or adamw, and return no optimizer from the builder.",
            )
        if self.source.own_step:
            return optimizer
        match name:
            case _ if optimizer is not None:
                pass
            case "none" | None:
                return None
            case "sgd":
                rate = training.LEARNING_RATE
                optimizer = keras.optimizers.SGD(rate, gradient_accumulation_steps=count)
            case "adamw":
                epsilon = training.adam_epsilon(self.job)
                optimizer = keras.optimizers.AdamW(
                    training.LEARNING_RATE,
                    _WEIGHT_DECAY,
                    epsilon=epsilon,
                    gradient_accumulation_steps=count,
                )
            case _:
                raise unhandled(name)
        if self.precision.scales_loss and not hasattr(optimizer, "inner_optimizer"):
            return keras.optimizers.LossScaleOptimizer(optimizer, _LOSS_SCALE)
        return optimizer
