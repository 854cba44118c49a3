"""What one step is in `inference` and `load`, and what all modes share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import tensorflow as tf

from benchtui.spec.refusal import Unsupported
from benchtui.worker.checks.unfinished import refuse_unfinished
from benchtui.worker.drivers import training
from benchtui.worker.drivers.loading import Loading
from benchtui.worker.job import Job
from benchtui.worker.runtimes.tensorflow.arrays import TENSORS
from benchtui.worker.runtimes.tensorflow.comparable import TensorFlowComparable
from benchtui.worker.runtimes.tensorflow.devices import TensorFlowDevice
from benchtui.worker.runtimes.tensorflow.layers import record_size
from benchtui.worker.runtimes.tensorflow.model import Inputs, ModelSource, tensors_in
from benchtui.worker.runtimes.tensorflow.transforms.adapter import add_adapter
from benchtui.worker.runtimes.tensorflow.transforms.execution import Execution
from benchtui.worker.workload import Comparable, Workload


class ModelWorkload(Workload):
    """A mode that calls one built model over and over."""

    device: TensorFlowDevice

    def __init__(self, job: Job, source: ModelSource, model: Any = None) -> None:
        self.job = job
        self.source = source
        self.device = source.placement.device
        self.precision = source.placement.precision
        self.model = source.model() if model is None else model
        add_adapter(source, self.model)
        self.feeder = feeder = source.feeder
        self.waits = source.waits
        shapes_vary = job.serves_any_batch or bool(feeder and feeder.varies)
        self.execution = Execution(job, self.device, shapes_vary=shapes_vary)
        self._graphs: dict[Callable[[Inputs], Any], Callable[..., Any]] = {}
        self.inputs = source.inputs(self.model, feeder and feeder.first())
        if feeder:
            feeder.attach(self)

    def use_batch(self, batch: Any) -> None:
        with self.device.scope():
            self.inputs = self.source.inputs(self.model, batch)
        self.bind_step()

    def batch_shapes(self) -> Hashable:
        return tuple((tuple(one.shape), one.dtype) for one in self.inputs.tensors())

    def bind_step(self) -> None:
        """To the batch in use."""

    def check_first_output(self, output: object) -> None:
        self.execution.first_step_done()
        self.source.check_output(self.model, output)
        # Soft placement has to stay on, for the integer operations that only a CPU has.
        floats = _floats_in(output)
        if floats and not any(map(self.device.holds, floats)):
            raise Unsupported(
                f"The model's output is on {floats[0].device}, not {self.device.label}.",
                "Remove its tf.device() scopes, or choose that device.",
            )

    def finish(self) -> None:
        record_size(self.job, self.model)  # only now, as a layer may be built by its first call
        self.execution.finish()

    def check_finite(self, value: object) -> None:
        if not all(tf.reduce_all(tf.math.is_finite(tensor)) for tensor in _floats_in(value)):
            training.warn_of_non_finite(self.job)

    def bind(self, work: Callable[[Inputs], Any], inputs: Inputs) -> Callable[[], Any]:
        """The work as a step, with each tensor of the batch as an argument of its graph."""
        tensors = inputs.tensors()
        if self.execution.is_eager:
            return functools.partial(work, inputs)
        if work not in self._graphs:
            graph = self.execution.compile(lambda *given: work(self.inputs.with_tensors(given)))
            self._graphs[work] = graph
        return functools.partial(self._graphs[work], *tensors)


class Inference(ModelWorkload):
    def __init__(self, job: Job, source: ModelSource) -> None:
        super().__init__(job, source)
        self.bind_step()

    def bind_step(self) -> None:
        if self.execution.is_eager:
            self._step = self.source.forward_pass(self.model, self.inputs, training=False)
        else:
            self._step = self.bind(self._traced_forward, self.inputs)

    def step(self) -> object:
        return self._step()

    def bare_step(self) -> Callable[[], object]:
        return self._step

    def check_first_output(self, output: object) -> None:
        super().check_first_output(output)
        self.check_finite(output)

    def comparable(self) -> Comparable:
        if not self.source.can_take_other_inputs:
            raise Unsupported(
                "TensorFlow cannot check an output that was computed ahead.", "Try torch."
            )
        self.step()  # a layer may be built by its first call
        is_builder = self.job.source["kind"] == "builder"
        bind = partial(self.bind, self._traced_forward)
        return TensorFlowComparable(self.model, self.inputs, bind, is_builder=is_builder)

    def _traced_forward(self, inputs: Inputs) -> list[Any]:
        output = self.source.forward_pass(self.model, inputs, training=False)()
        refuse_unfinished(output, TENSORS)
        # A graph runs only what it returns, and can return only tensors.
        if tensors := list(tensors_in(output)):
            return tensors
        raise Unsupported(
            "The model returns no tensor, so its graph would be pruned to nothing.",
            'Return the result, or use execution = "eager".',
        )


def loading(job: Job, source: ModelSource) -> Workload:
    def load() -> object:
        with source.placement.device.scope():
            return source.model()

    return Loading(job, source.placement.device, source.weight_files, load, record_size)


def _floats_in(value: object) -> list[Any]:
    return [tensor for tensor in tensors_in(value) if tensor.dtype.is_floating]
