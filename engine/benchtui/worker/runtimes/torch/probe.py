"""Shows the checks a builder's PyTorch model."""

from __future__ import annotations

from typing import Any

import torch

from benchtui.spec.warnings import Warn
from benchtui.worker.checks.probe import Arguments, Probe
from benchtui.worker.checks.watched_step import Value, WatchedStep, values_in
from benchtui.worker.profiling.operations import OpKind
from benchtui.worker.runtimes.torch import torch_internals
from benchtui.worker.runtimes.torch.arrays import TENSORS
from benchtui.worker.runtimes.torch.model import tensors_in
from benchtui.worker.runtimes.torch.modes import ModelWorkload
from benchtui.worker.runtimes.torch.profiling.rules import PRODUCTS, rule_for
from benchtui.worker.runtimes.torch.sources.builder import BuilderSource
from benchtui.worker.runtimes.torch.taps import replay_tap, unfused
from benchtui.worker.runtimes.torch.transforms.execution import compiled_graphs

_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_DEVICE_NAMES = {"xla": "tpu"}


class TorchProbe(Probe):
    def __init__(self, workload: ModelWorkload, source: BuilderSource) -> None:
        self._workload = workload
        self._source = source
        self._replays_a_graph = False
        self.builder, self.settings, self.arrays = source.builder, source.settings, TENSORS
        self.dtype = _name(workload.precision.autocast or workload.precision.weights)

    @property
    def inputs(self) -> Arguments:
        return self._workload.inputs.args, self._workload.inputs.kwargs

    def has_weights(self) -> bool:
        return self._source.has_weights

    def forward(self) -> object:
        return self._workload.forward()

    def watch(self) -> tuple[WatchedStep, object]:
        step = WatchedStep(values_in(self.inputs, TENSORS))

        def run(mode: Any, func: Any, types: Any, args: Any, kwargs: dict[str, Any]) -> Any:
            rule = rule_for(func)
            if rule.is_composite and not types:
                with mode:
                    return func.decompose(*args, **kwargs)
            result = func(*args, **kwargs)
            given = [value for name, value in kwargs.items() if name != "out"]
            operands = list(tensors_in((args, given))) if rule.reads else []
            values, results = list(map(_value, operands)), list(map(_value, tensors_in(result)))
            if rule.is_view:
                step.note_view(values, results)
                return result
            first = PRODUCTS.get(rule.name.removesuffix("_"), 0)
            values = values[first:] + values[:first]
            device = operands[0].device.type if operands else ""
            threads = torch.get_num_threads()
            step.note(rule.kind, values, results, threads, _DEVICE_NAMES.get(device, device))
            return result

        def note_replay() -> None:
            self._replays_a_graph = True
            step.kinds.add(OpKind.OPAQUE)

        with unfused(), replay_tap(note_replay), torch_internals.dispatch_mode(run):
            output = self.forward()
        step.outputs = values_in(output, TENSORS)
        return step, output

    def check_finite(self, output: object) -> None:
        self._workload.check_finite(list(tensors_in(output)))

    def check_execution(self, step: WatchedStep) -> None:
        job = self._workload.job
        if job.config.execution != "eager" or "execution" in self.builder.applies:
            return
        if isinstance(self._workload.model, getattr(torch.jit, "ScriptModule", ())):
            job.warn(Warn.NOT_EAGER, how="TorchScript")
        elif torch_internals.is_compiler_loaded() and compiled_graphs():
            job.warn(Warn.NOT_EAGER, how="torch.compile")
        elif self._replays_a_graph:
            job.warn(Warn.NOT_EAGER, how="a CUDA graph")


def _value(tensor: torch.Tensor) -> Value:
    dtype = _name(tensor.dtype) if tensor.dtype in _FLOATS else None
    return Value(TENSORS.memory(tensor), TENSORS.shape(tensor), dtype)


def _name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")
