"""Runs a PyTorch workload's step under watch."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import torch

from benchtui.spec.profile import Counts
from benchtui.spec.refusal import Unsupported
from benchtui.spec.warnings import Warn
from benchtui.worker.checks.arrays import parts_of
from benchtui.worker.job import Job
from benchtui.worker.profiling.passes import StepProfiler
from benchtui.worker.profiling.stopwatch import Stopwatch, Watch
from benchtui.worker.profiling.tokens import foretells_last_token, token_samples
from benchtui.worker.profiling.tree import Anatomy, LayerTree
from benchtui.worker.runtimes.replacing import replaced
from benchtui.worker.runtimes.torch.arrays import TENSORS
from benchtui.worker.runtimes.torch.model import module_of, tensors_in
from benchtui.worker.runtimes.torch.modes import ModelWorkload
from benchtui.worker.runtimes.torch.profiling.kernel_times import (
    TRACEABLE,
    KernelStopwatch,
    start_profiler,
    tracing,
)
from benchtui.worker.runtimes.torch.profiling.phases import Phases
from benchtui.worker.runtimes.torch.profiling.recorder import Recorder
from benchtui.worker.runtimes.torch.profiling.taps import OperatorTap, export_tap, module_tap
from benchtui.worker.runtimes.torch.taps import unfused
from benchtui.worker.runtimes.torch.training.plain import Training
from benchtui.worker.runtimes.torch.weights import own_weights

_ANATOMY = Anatomy(children=torch.nn.Module.named_children, weights=own_weights)


class TorchProfiler(StepProfiler):
    def __init__(self, job: Job, workload: ModelWorkload) -> None:
        super().__init__(job, workload)
        self.workload = workload
        self._module = module_of(workload.model)
        self._inputs = list(tensors_in(workload.inputs.parts))
        self._generates = job.config.mode == "generate"

    def count(self, steps: int = 1) -> Counts:
        """A watched token is slow, so only a few are, unless they do not foretell the last."""
        if hasattr(self.workload, "after_token") and (
            tokens := token_samples(self.job.config.new_tokens)
        ):
            recording = self.record(tokens=tokens)
            if foretells_last_token(recording) and not recording.draws.decide:
                return self.count_from(recording)
        return super().count(steps)

    def tree(self) -> LayerTree:
        return LayerTree(self.workload.model, self._module, _ANATOMY)

    def stopwatch(self) -> Stopwatch:
        device = self.workload.device
        if device.kind == "tpu":
            raise Unsupported(
                "A TPU runs a step as one program, so its layers have no times of their own.",
                "Leave profile.layers out.",
            )
        if device.kind in TRACEABLE:
            start_profiler(device.kind)
            self._plain_step_s()  # which wakes the card
            return KernelStopwatch(device.kind)
        return Stopwatch(None if device.kind == "cpu" else device.synchronize)

    @contextlib.contextmanager
    def watching(self, watch: Watch) -> Iterator[Callable[[], None]]:
        workload, recording, recorder = self.workload, watch.recording, None
        if recording is not None:
            recorder = Recorder(recording, self._held_tensors(), decodes=self._generates)
        tap = OperatorTap(watch, recorder).mode
        phases = Phases(workload, watch, recorder) if isinstance(workload, Training) else None
        outputs = []

        def step() -> None:
            with contextlib.ExitStack() as listening:
                listening.enter_context(tap)
                if recording is not None and recording.tokens:
                    self._listen_only_to(recording.tokens, watch, tap, listening)
                watch.begin("forward")
                outputs.append(workload.step())

        with contextlib.ExitStack() as stack:
            if not self._generates:
                stack.enter_context(replaced(workload, "forward", self._eager_forward(watch)))
            stack.enter_context(unfused())
            stack.enter_context(module_tap(phases.enter if phases else watch.enter, watch.leave))
            if recorder is not None:
                stack.enter_context(export_tap(watch, recorder))
            if phases:
                stack.enter_context(phases.listening())
            yield step
        if recorder is not None:
            recorder.note_output(list(tensors_in(phases.losses if phases else outputs)))
        outputs.clear()

    def trace_events(self, run_steps: Callable[[Callable[[str], Any]], None]) -> list[Any]:
        kind = self.workload.device.kind
        if kind not in ("cpu", *TRACEABLE):
            self.job.warn(Warn.TRACE_HOST_ONLY, device=kind)
        with tracing(kind, record_shapes=True) as events, self._layer_spans():
            run_steps(torch.profiler.record_function)
        for event in events:
            event.get("args", {}).pop("kernel_file", None)  # a path in the compiler's cache
        return events

    def _held_tensors(self) -> list[torch.Tensor]:
        """Those that are older than the step, and are not the model's weights."""
        parts = parts_of(getattr(self.workload, "static_cache", None), TENSORS)
        return [*self._inputs, *(part.value for part in parts if part.kind is TENSORS)]

    def _listen_only_to(
        self, tokens: list[int], watch: Watch, tap: Any, listening: contextlib.ExitStack
    ) -> None:
        def after_token(made: int) -> None:
            is_paused = made < tokens[-1] and made + 1 not in tokens
            if is_paused and not watch.is_paused:
                tap.__exit__(None, None, None)
            elif watch.is_paused and not is_paused:
                tap.__enter__()
            watch.is_paused = is_paused

        listening.enter_context(replaced(self.workload, "after_token", after_token))
        listening.callback(after_token, tokens[-1])  # also after an error, the tap is back in place

    def _eager_forward(self, watch: Watch) -> Callable[[], Any]:
        workload = self.workload
        inputs = replace(workload.inputs, loss_fn=watch.noting_loss(workload.inputs.loss))
        forward = workload.eager_forward(inputs)

        def from_its_start() -> Any:
            watch.begin("forward")
            return forward()

        return from_its_start

    def _layer_spans(self) -> contextlib.AbstractContextManager[None]:
        if self.job.config.execution != "eager":
            return contextlib.nullcontext()  # a hook would make the model compile again
        tree = self.tree()
        spans: list[Any] = []

        def enter(module: Any) -> None:
            tree.enter(module)
            spans.append(torch.profiler.record_function(tree.current.name or tree.current.kind))
            spans[-1].__enter__()

        def leave() -> None:
            spans.pop().__exit__(None, None, None)
            tree.leave()

        return module_tap(enter, leave)
