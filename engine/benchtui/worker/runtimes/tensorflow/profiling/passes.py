"""Runs a TensorFlow workload's step eagerly, under watch."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from benchtui.spec.profile import Counts
from benchtui.spec.refusal import Unsupported
from benchtui.worker.job import Job
from benchtui.worker.profiling.passes import StepProfiler
from benchtui.worker.profiling.recording import Recording
from benchtui.worker.profiling.stopwatch import Stopwatch, Watch
from benchtui.worker.profiling.tree import LayerTree
from benchtui.worker.runtimes.tensorflow import tensorflow_internals
from benchtui.worker.runtimes.tensorflow.generation import Generation
from benchtui.worker.runtimes.tensorflow.layers import owner_of
from benchtui.worker.runtimes.tensorflow.model import tensors_in
from benchtui.worker.runtimes.tensorflow.modes import ModelWorkload
from benchtui.worker.runtimes.tensorflow.own_step import Pairs, training_tap
from benchtui.worker.runtimes.tensorflow.profiling import taps, timeline
from benchtui.worker.runtimes.tensorflow.profiling.anatomy import ANATOMY, handle_key
from benchtui.worker.runtimes.tensorflow.profiling.grouped_convolutions import GroupedGradients
from benchtui.worker.runtimes.tensorflow.profiling.recorder import Recorder
from benchtui.worker.runtimes.tensorflow.training import Training
from benchtui.worker.runtimes.tensorflow.weights import real_values, weights_of

_SAMPLED_TOKENS = 3


class TensorFlowProfiler(StepProfiler):
    def __init__(self, job: Job, workload: ModelWorkload) -> None:
        super().__init__(job, workload)
        self.workload = workload
        self._grouped_gradients = GroupedGradients()
        self._module_classes = {
            type(row.layer)
            for row in self.tree().root.descent()
            if callable(row.layer) and not isinstance(row.layer, keras.Layer)
        }

    def count(self, steps: int = 1) -> Counts:
        """Eager decoding is slow, and with a static cache each later token is like the last."""
        if not isinstance(self.workload, Generation) or self.job.config.cache != "static":
            return super().count(steps)
        with self.workload.stopping_after(_SAMPLED_TOKENS):
            return self.count_from(self.record())

    def tree(self) -> LayerTree:
        return LayerTree(self.workload.model, owner_of(self.workload.model), ANATOMY)

    def stopwatch(self) -> Stopwatch:
        device = self.workload.device
        return Stopwatch(None if device.kind == "cpu" else device.synchronize)

    @contextlib.contextmanager
    def watching(self, watch: Watch) -> Iterator[Callable[[], None]]:
        workload, recording, recorder = self.workload, watch.recording, None
        if workload.device.kind == "tpu":
            raise Unsupported(
                "Counting, layers and lines need an eager step, which a TPU cannot run.",
                'The counts are the same with device = "cpu".',
            )
        gradients: list[Pairs] = []
        outputs = []

        def step() -> None:
            watch.begin("forward")
            if not isinstance(workload, Training):
                outputs.append(workload.step())
                return
            inputs = replace(workload.inputs, loss_fn=watch.noting_loss(workload.inputs.loss))
            with training_tap(partial(watch.begin, "backward"), on_gradients, on_update):
                outputs.append(workload.eager_step(inputs, partial(watch.begin, "forward")))

        def on_gradients(pairs: Pairs) -> None:
            gradients.append(pairs)
            if getattr(workload, "optimizer", None) is not None:
                watch.begin("optimizer")

        def on_update(_: object) -> None:
            watch.begin("optimizer")

        with contextlib.ExitStack() as stack:
            if recording is not None:
                inputs = tf.nest.flatten(workload.inputs.tensors(), expand_composites=True)
                recorder = Recorder(recording, inputs, decodes=isinstance(workload, Generation))
                if isinstance(workload, Training):
                    stack.enter_context(taps.gradient_tap(recorder))
                stack.enter_context(taps.corrections(recorder, recording.ops))
                stack.enter_context(taps.export_tap(watch, recorder))
                stack.enter_context(self._claiming_variables(recording))
            stack.enter_context(taps.eagerly())
            stack.enter_context(taps.layer_tap(watch, self._module_classes))
            tap = taps.OperationTap(watch, recorder)
            stack.enter_context(tap.listening())
            if workload.device.kind == "cpu":
                stack.enter_context(self._grouped_gradients.supplied(tap))
            yield step
        if recording is not None and recorder is not None:
            recorder.note_output(list(tensors_in(outputs)))
            self._settle(recorder, recording, gradients)
        outputs.clear()

    def trace_events(self, run_steps: Callable[[Callable[[str], Any]], None]) -> list[Any]:
        return timeline.trace_events(run_steps)

    @contextlib.contextmanager
    def _claiming_variables(self, recording: Recording) -> Iterator[None]:
        """A function cannot list the variables that it closes over, and a layer may not."""
        with tensorflow_internals.VARIABLE_WATCHER.get()() as watcher:
            yield
        for weight in weights_of(watcher.watched_variables(), (), handle_key):
            recording.tree.claim(recording.tree.root, weight)

    def _settle(self, recorder: Recorder, into: Recording, gradients: list[Pairs]) -> None:
        workload = self.workload
        if isinstance(workload, Generation):
            recorder.prune(into.ops, ())  # keras-hub computes logits for the whole prompt
        if isinstance(workload, Training):
            tensors = list(tensors_in([gradient for pairs in gradients for gradient, _ in pairs]))
            # The tape also differentiates inputs and frozen weights.
            recorder.prune([op for op in into.ops if op.phase == "backward"], tensors)
            batches = self.job.config.accumulation
            into.gradients_bytes = recorder.set_apart(tensors) // batches
            trained = (variable for pairs in gradients for _, variable in pairs)
            into.trained_values = sum(map(real_values, trained)) // batches
            into.optimizer_bytes = _state_bytes(workload.optimizer)
        if not workload.execution.is_eager:
            into.lifetimes.disregard(recorder.unused)


def _state_bytes(optimizer: Any) -> int:
    state = [] if optimizer is None else [v for v in optimizer.variables if v.ndim]
    return sum(v.shape.num_elements() * tf.as_dtype(v.dtype).size for v in state)
