"""Shows the checks a builder's TensorFlow model: an eager pass, or else the graph that ran."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from benchtui.spec.warnings import Warn
from benchtui.worker.checks.probe import Arguments, Probe
from benchtui.worker.checks.stored_answers import stored_answer
from benchtui.worker.checks.watched_step import Value, WatchedStep, values_in
from benchtui.worker.runtimes.tensorflow import tensorflow_internals
from benchtui.worker.runtimes.tensorflow.arrays import TENSORS
from benchtui.worker.runtimes.tensorflow.modes import ModelWorkload
from benchtui.worker.runtimes.tensorflow.profiling import rules
from benchtui.worker.runtimes.tensorflow.sources.builder import BuilderSource
from benchtui.worker.runtimes.tensorflow.training import Training

_FLOATS = (tf.float16, tf.bfloat16, tf.float32, tf.float64)
_SOURCES = ("Const", "Placeholder", "NoOp")


class TensorFlowProbe(Probe):
    def __init__(self, workload: ModelWorkload, source: BuilderSource) -> None:
        self._workload = workload
        self._source = source
        self.builder, self.settings, self.arrays = source.builder, source.settings, TENSORS
        self.dtype = workload.precision.compute

    @property
    def inputs(self) -> Arguments:
        return self._workload.inputs.args, self._workload.inputs.kwargs

    def has_weights(self) -> bool:
        return bool(self._source.weights())

    def forward(self) -> object:
        workload = self._workload
        if isinstance(workload, Training):
            return workload.forward(workload.inputs)[0]
        return workload.step()

    def watch(self) -> tuple[WatchedStep, object]:
        if self._source.traced is not None:
            return self._read_graph(*self._source.traced), None
        step = WatchedStep(values_in(self.inputs, TENSORS))

        def hear(
            name: Any, operands: Any, _: Any, results: Any, op_name: Any = None, graph: Any = None
        ) -> None:
            if graph is None:
                _note(step, tf.compat.as_str(name), operands, results or ())

        tensorflow_internals.ADD_OP_CALLBACK.get()(hear)
        try:
            output = self.forward()
        finally:
            tensorflow_internals.REMOVE_OP_CALLBACK.get()(hear)
        step.outputs = values_in(output, TENSORS)
        return step, output

    def check_finite(self, output: object) -> None:
        workload = self._workload
        if not isinstance(workload, Training):  # which checks its last loss itself
            workload.check_finite(output if self._source.traced is None else workload.step())

    def check_execution(self, step: WatchedStep) -> None:
        """A model's Python runs only while it is traced, and constants are folded once."""
        if self._source.traced is None:
            return
        graph, job = self._source.traced[0], self._workload.job
        operations = [op for op in graph.get_operations() if op.type not in _SOURCES]
        if all(op.type in rules.VIEWS for op in operations):
            if step.reads_inputs or all(output.size == 1 for output in step.outputs):
                job.warn(Warn.NO_WORK, sign="is an empty graph, as its Python ran only once")
                return
            raise stored_answer()
        fed = (given for given in graph.inputs if given.op.type == "Placeholder")
        is_constant = not any(given.consumers() for given in fed)
        if is_constant and not any(op.op_def.is_stateful for op in operations):
            job.warn(Warn.NO_WORK, sign="is a graph of constants, which may be computed only once")

    def _read_graph(self, graph: Any, inputs: object) -> WatchedStep:
        step = WatchedStep(values_in(inputs, TENSORS))
        for op in graph.get_operations():
            if op.type not in _SOURCES:
                _note(step, op.type, op.inputs, op.outputs)
        step.outputs = _values(graph.outputs)
        return step


def _note(step: WatchedStep, name: str, operands: Iterable[Any], results: Iterable[Any]) -> None:
    read = [] if name in rules.READS_NOTHING else _values(operands)
    step.note(rules.kind_of(name), read, _values(results))


def _values(values: Iterable[Any]) -> list[Value]:
    return [
        Value(id(one), TENSORS.shape(one), one.dtype.name if one.dtype in _FLOATS else None)
        for one in values
        if isinstance(one, tf.Tensor)
    ]
