"""Tells a watch the phases of any training step, and weighs what that keeps."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from benchtui.worker.profiling.stopwatch import Watch
from benchtui.worker.runtimes.torch.model import tensors_in
from benchtui.worker.runtimes.torch.profiling.recorder import Recorder
from benchtui.worker.runtimes.torch.taps import is_in_backward, training_tap
from benchtui.worker.runtimes.torch.tensor_parts import real_values
from benchtui.worker.runtimes.torch.training.plain import Training, leaves_of


class Phases:
    def __init__(self, workload: Training, watch: Watch, recorder: Recorder | None) -> None:
        self.losses: list[torch.Tensor] = []
        self._workload, self._watch, self._recorder = workload, watch, recorder
        self._trained = dict.fromkeys(workload.trained)
        self._optimizers: dict[int, Any] = {}

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        with training_tap(self._around_backward, self._on_update):
            yield
        if self._recorder and (recording := self._watch.recording):
            state = tensors_in([one.state for one in self._optimizers.values()])
            recording.optimizer_bytes = self._recorder.set_apart(t for t in state if t.dim())

    def enter(self, module: Any) -> None:
        if self._watch.phase != "forward" and not is_in_backward():
            self._watch.begin("forward")
        self._watch.enter(module)

    @contextlib.contextmanager
    def _around_backward(self, losses: list[torch.Tensor]) -> Iterator[None]:
        self._watch.begin("backward")
        yield
        if self._recorder:
            self._watch.is_deaf = True
            self._weigh_gradients(self._recorder, losses)
            self._watch.is_deaf = False
        # Clipping and unscaling belong to the update.
        if self._workload.optimizer is not None:
            self._watch.begin("optimizer")

    def _on_update(self, optimizer: Any) -> None:
        self._optimizers[id(optimizer)] = optimizer
        self._watch.begin("optimizer")

    def _weigh_gradients(self, recorder: Recorder, losses: list[torch.Tensor]) -> None:
        """Now, since a step may end by dropping them."""
        self.losses = losses
        for loss in losses:
            recorder.mark_differentiated(loss)
        self._trained |= dict.fromkeys(self._workload.weights_among(leaves_of(*losses)))
        trained = [leaf for leaf in self._trained if leaf.grad is not None]
        recording = self._watch.recording
        assert recording is not None
        size_bytes = recorder.set_apart(leaf.grad for leaf in trained)
        recording.gradients_bytes = max(recording.gradients_bytes, size_bytes)
        recording.trained_values = max(recording.trained_values, sum(map(real_values, trained)))
