"""`train` on several ranks, with the gradients averaged by the strategy.

The variables stay plain ones, as each process has one device. A Keras optimizer under the
strategy would let each rank judge an fp16 overflow by itself, and XLA cannot hold the exchange.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import tensorflow as tf

from benchtui.spec.protocol import ProbePart
from benchtui.worker.drivers import training
from benchtui.worker.job import Job
from benchtui.worker.runtimes.tensorflow.model import ModelSource
from benchtui.worker.runtimes.tensorflow.ranks import TensorFlowGroup, all_reduce
from benchtui.worker.runtimes.tensorflow.training import Training


class ParallelTraining(Training):
    def __init__(self, job: Job, source: ModelSource, model: Any) -> None:
        super().__init__(job, source, model)
        assert isinstance(job.group, TensorFlowGroup)
        self._group = job.group
        # Only a pass shows a function's variables, and builds a layer that was not yet.
        pairs = self.backward(*self.forward(self.inputs))
        self._variables = [variable for _, variable in pairs]
        sent = (_values(gradient) for gradient, _ in pairs)
        batch_bytes = sum(int(tf.size(v)) * v.dtype.size for v in sent)
        job.findings.exchange_bytes = self._accumulation * batch_bytes
        del pairs
        self._take_first_ranks_weights()
        if self.optimizer is not None:
            self.optimizer.build(self._variables)
        self._gradients = self.execution.compile(self._loss_and_gradients)
        self._apply = self.execution.compile(self._update)
        self._together = self._graph(self._train_together)
        self.bind_step()

    def bind_step(self) -> None:
        self._step = partial(self._together, *self.inputs.tensors())

    def check_first_output(self, output: Any) -> None:
        super().check_first_output(output)
        # With an optimizer, a step keeps its gradients to itself, and the weights tell.
        values = [_values(each) for each in output[1] or self._variables]
        total = math.fsum(float(tf.reduce_sum(tf.abs(tf.cast(v, tf.float64)))) for v in values)
        training.check_averaged(self._group.gather(total))

    def part(self, name: ProbePart) -> Callable[[], object]:
        """Of a whole step, in which the gradients of each batch are exchanged."""
        of_one_batch = self._part_of_batch(name)

        def of_all_batches() -> object:
            for _ in range(self._accumulation - 1):
                of_one_batch()
            return of_one_batch()

        return of_all_batches

    def _part_of_batch(self, name: ProbePart) -> Callable[[], object]:
        compute = self._bind_graph(lambda *given: self._group.run(lambda: self._gradients(*given)))
        if name == "compute":
            return compute
        gradients = compute()[1]
        exchange = self._graph(lambda given: self._group.reduce("MEAN", given))
        return lambda: exchange(gradients)

    def _train_together(self, *tensors: Any) -> tuple[Any, list[Any]]:
        def on_replica() -> tuple[Any, list[Any]]:
            loss, gradients = self._gradients(*tensors)
            self._group.arrive([_values(gradient) for gradient in gradients])
            return loss, all_reduce("MEAN", gradients)

        loss, gradients = self._group.run(on_replica)
        if self.optimizer is None:
            return loss, gradients
        self._apply(gradients)
        return loss, []

    def _loss_and_gradients(self, *tensors: Any) -> tuple[Any, list[Any]]:
        loss, tape = self.forward(self.inputs.with_tensors(tensors))
        return loss, [gradient for gradient, _ in self.backward(loss, tape)]

    def _update(self, gradients: list[Any]) -> None:
        self.optimizer.apply_gradients(zip(gradients, self._variables, strict=True))

    def _take_first_ranks_weights(self) -> None:
        own = map(tf.convert_to_tensor, self._variables)
        given = list(map(tf.zeros_like, own) if self._group.rank else own)
        for variable, weights in zip(self._variables, self._group.add_up(given), strict=True):
            variable.assign(weights)

    def _graph(self, function: Callable[..., Any]) -> Any:
        return function if self.execution.is_eager else tf.function(function, autograph=False)

    def _bind_graph(self, function: Callable[..., Any]) -> Callable[[], Any]:
        graph, tensors = self._graph(function), self.inputs.tensors()
        return lambda: graph(*tensors)


def _values(gradient: Any) -> Any:
    return gradient.values if isinstance(gradient, tf.IndexedSlices) else gradient
