"""A file that OpenVINO has compiled for the CPU, with one request at a time."""

from __future__ import annotations

import functools
from collections.abc import Callable
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import openvino

from benchtui.spec.conversion import RanAs
from benchtui.spec.refusal import Unsupported
from benchtui.worker.conversion.program import Operation, ProfiledRun, Program, Slot, copy_files
from benchtui.worker.conversion.subject import Arrays
from benchtui.worker.job import Job
from benchtui.worker.runtimes.openvino.counters import spells

_DEVICE = "CPU"
_HINTS = {"fp32": "f32", "fp16": "f16", "bf16": "bf16"}
_PRECISIONS = {**{theirs: ours for ours, theirs in _HINTS.items()}, "u8": "int8", "i8": "int8"}
# Its default quantises the activations of any model with compressed weights.
_GROUP_SIZE = "DYNAMIC_QUANTIZATION_GROUP_SIZE"
ACTIVATION_GROUP = 32


@functools.cache
def started_core() -> Any:
    core = openvino.Core()
    core.get_property(_DEVICE, "OPTIMIZATION_CAPABILITIES")
    return core


class CompiledModel(Program):
    def __init__(self, job: Job, file: Path) -> None:
        self._file, config = file, job.config
        self._is_dynamic = config.quantization == "int8"
        self._settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": config.threads,
            "INFERENCE_PRECISION_HINT": _HINTS[config.precision],
            _GROUP_SIZE: ACTIVATION_GROUP if self._is_dynamic else 0,
        }
        self._model = self._compile()
        self._request = self._model.create_infer_request()
        if self._precision() != config.precision:
            raise Unsupported(
                f"This CPU has no {config.precision}, so OpenVINO would use {self._precision()}.",
                f"Use {self._precision()}.",
            )
        if (threads := self.ran_as().threads) != config.threads:
            raise Unsupported(
                f"OpenVINO runs {threads} threads here, and not {config.threads}.",
                f"Use threads = {threads}.",
            )

    def signature(self) -> dict[str, Slot]:
        return {
            one.any_name: Slot(
                one.element_type.to_dtype().name,
                [size.get_length() if size.is_static else None for size in one.partial_shape],
            )
            for one in self._model.inputs
        }

    def bind(self, inputs: Arrays) -> Callable[[], object]:
        return _bound(self._model, self._request, inputs)

    def answers(self, inputs: Arrays) -> Arrays:
        return _answers(self._model, inputs)

    def ran_as(self) -> RanAs:
        (device,) = self._model.get_property("EXECUTION_DEVICES")
        threads = int(self._model.get_property("INFERENCE_NUM_THREADS"))
        return RanAs(provider=f"{device} plugin", threads=threads)

    def profile(self, inputs: Arrays, runs: int) -> list[ProfiledRun]:
        model, onward = self._compile_with_counters()
        request = model.create_infer_request()

        def means_us() -> dict[str, int]:
            executed = (one for one in request.profiling_info if one.status == one.Status.EXECUTED)
            return {one.node_name: one.real_time // timedelta(microseconds=1) for one in executed}

        found = list(islice(spells(_bound(model, request, inputs), means_us), 1, runs + 1))
        nodes = {node.friendly_name: node for node in model.get_runtime_model().get_ordered_ops()}
        return [
            ProfiledRun(
                step_s,
                [self._operation(nodes[n], s, onward) for n, s in times.items() if n in nodes],
            )
            for step_s, times in found
        ]

    def products(self, inputs: Arrays) -> list[Operation]:
        # No property tells whether activations are quantised, but the answers do.
        plain = _answers(self._compile(**{_GROUP_SIZE: 0}), inputs) if self._is_dynamic else None
        if plain and all(map(np.array_equal, plain.values(), self.answers(inputs).values())):
            raise Unsupported(
                "OpenVINO quantises no activations here, so this would be int8-weights.",
                "It needs fp32, and a CPU with VNNI. Or use int8-static.",
            )
        # A small model may have become one generated kernel.
        return super().products(inputs) or self.profile(inputs, 1)[0].operations

    def save(self, folder: Path) -> str:
        copy_files(self._file, folder)
        return f"""
            import openvino

            settings = {self._settings!r}
            model = openvino.Core().compile_model(HERE / {self._file.name!r}, {_DEVICE!r}, settings)
            names = [one.any_name for one in model.inputs]
            return lambda inputs: model({{name: inputs[name] for name in names}}).to_tuple()
        """

    def _compile(self, **changes: object) -> Any:
        return started_core().compile_model(str(self._file), _DEVICE, self._settings | changes)

    def _compile_with_counters(self) -> tuple[Any, dict[str, str]]:
        """From one reading of the file, since the next numbers its nameless nodes anew."""
        core = started_core()
        read, settings = core.read_model(self._file), self._settings | {"PERF_COUNT": True}
        return core.compile_model(read, _DEVICE, settings), _next_named_tensors(read)

    def _precision(self) -> str:
        own = self._model.get_property("INFERENCE_PRECISION_HINT").to_string()
        return _PRECISIONS.get(own, str(own))

    def _operation(self, node: Any, time_s: float, onward: dict[str, str]) -> Operation:
        facts = {name: value.astype(str) for name, value in node.get_rt_info().items()}
        data = node.input(0).get_element_type().to_string() if node.inputs() else ""
        precision = _PRECISIONS.get(data, "")
        if self._is_dynamic and facts["runtimePrecision"] in ("u8", "i8"):
            precision = "int8"
        names = [node.friendly_name, *facts["originalLayersNames"].split(",")]
        kind = facts["layerType"]
        if kind == "Subgraph":
            return Operation(kind, time_s, names, precision, spans_layers=True)
        return Operation(kind, time_s, names + [onward[n] for n in names if n in onward], precision)


def _next_named_tensors(model: Any) -> dict[str, str]:
    """By node. An ONNX node may become several, as a LayerNorm does, and only the last is named."""
    found: dict[str, str] = {}
    for node in reversed(model.get_ordered_ops()):
        own = [name for one in node.outputs() for name in one.names]
        users = (user.get_node() for one in node.outputs() for user in one.get_target_inputs())
        if names := own or [found[u.friendly_name] for u in users if u.friendly_name in found]:
            found[node.friendly_name] = min(names)
    return found


def _taken(model: Any, inputs: Arrays) -> dict[int, Any]:
    names = (next(n for n in one.names if n in inputs) for one in model.inputs)
    return {place: inputs[name] for place, name in enumerate(names)}


def _bound(model: Any, request: Any, inputs: Arrays) -> Callable[[], object]:
    taken = _taken(model, inputs)
    return functools.partial(request.infer, taken, share_inputs=True, share_outputs=True)


def _answers(model: Any, inputs: Arrays) -> Arrays:
    found = model(_taken(model, inputs)).to_tuple()
    names = (min(one.names, default=f"output_{n}") for n, one in enumerate(model.outputs))
    return dict(zip(names, found, strict=True))
