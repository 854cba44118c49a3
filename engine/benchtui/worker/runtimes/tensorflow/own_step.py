"""A builder's own training step, which is timed as it is."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import keras
import tensorflow as tf

from benchtui.worker.drivers import training
from benchtui.worker.runtimes.replacing import replaced
from benchtui.worker.runtimes.tensorflow.model import Inputs, tensors_in
from benchtui.worker.runtimes.tensorflow.training import Training

Pairs = list[tuple[Any, Any]]  # each gradient with its variable


@contextlib.contextmanager
def training_tap(
    on_backward: Callable[[], None],
    on_gradients: Callable[[Pairs], None],
    on_update: Callable[[Any], None],
) -> Iterator[None]:
    """Finds the parts of any training step."""
    gradient, apply = tf.GradientTape.gradient, keras.optimizers.Optimizer.apply

    def heard(tape: Any, target: Any, sources: Any, *args: Any, **kwargs: Any) -> Any:
        on_backward()
        found = gradient(tape, target, sources, *args, **kwargs)
        pairs = zip(tf.nest.flatten(found), tf.nest.flatten(sources), strict=False)
        on_gradients([(g, v) for g, v in pairs if g is not None and hasattr(v, "assign")])
        return found

    def updated(optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        on_update(optimizer)
        return apply(optimizer, *args, **kwargs)

    with (
        replaced(tf.GradientTape, "gradient", heard),
        replaced(keras.optimizers.Optimizer, "apply", updated),
    ):
        yield


class OwnStep(Training):
    _has_run = False

    def step(self) -> object:
        if self._has_run:
            return super().step()
        # Only running it, or tracing it, shows what it trains and with what.
        self._has_run, seen = True, []

        def note_optimizer(optimizer: Any) -> None:
            self.optimizer = optimizer

        with training_tap(lambda: seen.append(True), self.note_trained, note_optimizer):
            output = super().step()
        if not seen:
            raise training.no_gradients()
        return output

    def forward(self, inputs: Inputs) -> tuple[Any, Any]:
        return self._train(inputs)

    def _train(self, inputs: Inputs) -> tuple[Any, list[Any]]:
        step = self.source.forward_pass(self.source.own_step, inputs, training=True)
        return list(tensors_in(step())), []
