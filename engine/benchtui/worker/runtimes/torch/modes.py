"""What one step is in `inference` and `load`, and what all modes share."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable
from typing import Any

import torch

from benchtui.spec.refusal import Unsupported
from benchtui.spec.warnings import Warn
from benchtui.worker.conversion.subject import Arrays
from benchtui.worker.drivers import training
from benchtui.worker.drivers.loading import Loading
from benchtui.worker.job import Job
from benchtui.worker.runtimes.torch.comparable import TorchComparable
from benchtui.worker.runtimes.torch.devices import TorchDevice
from benchtui.worker.runtimes.torch.model import (
    Inputs,
    ModelSource,
    module_of,
    record_size,
    shapes_of,
    tensors_in,
)
from benchtui.worker.runtimes.torch.tensor_parts import parts_of
from benchtui.worker.runtimes.torch.transforms.adapter import add_adapter
from benchtui.worker.runtimes.torch.transforms.effects import confirm_effects
from benchtui.worker.runtimes.torch.transforms.execution import Eager, choose_execution
from benchtui.worker.runtimes.torch.transforms.memory_format import lay_out_inputs, lay_out_weights
from benchtui.worker.runtimes.torch.transforms.quantization import quantize
from benchtui.worker.workload import Comparable, Workload

_NEARLY_ALL = 0.95  # of the memory. The inputs go to the case's card wherever the model is


class ModelWorkload(Workload):
    """A mode that calls one built model over and over."""

    device: TorchDevice
    forward: Callable[[], Any]  # gives the output or, in training, the loss

    def __init__(self, job: Job, source: ModelSource, model: Any, *, trains: bool) -> None:
        self.job = job
        self.source = source
        self.device = source.placement.device
        self.precision = source.placement.precision
        self.execution = choose_execution(job, self.device)
        self.model = model
        self.prepare_model()
        self.feeder, self.waits = source.feeder, source.waits
        if (module := module_of(self.model)) is not None:
            # An exported module stays in the mode in which it was exported.
            with contextlib.suppress(NotImplementedError):
                module.train(trains)
        torch.set_grad_enabled(trains)
        self.execution.shapes_vary = job.serves_any_batch or bool(
            self.feeder and self.feeder.varies
        )
        self.use_batch(self.feeder and self.feeder.first())
        if self.feeder:
            self.feeder.attach(self)

    def prepare_model(self) -> None:
        add_adapter(self.source, self.model)
        quantize(self.job, self.model, self.device)
        lay_out_weights(self.job, self.model)

    def use_batch(self, batch: Any) -> None:
        self.use_inputs(self.source.inputs(self.model, batch))

    def use_inputs(self, inputs: Inputs) -> None:
        self.inputs = lay_out_inputs(self.job, inputs)
        self.forward = self.precision.wrap(self._bind(self.inputs))

    def eager_forward(self, inputs: Inputs) -> Callable[[], Any]:
        """In place of `forward`, for a step that is watched."""
        return self.precision.wrap(Eager(self.job, self.device).forward_pass(self.model, inputs))

    def answer(self, expected: Arrays | None) -> object:
        """For a check against the original, whose answer is `expected`."""
        return self.step()

    def comparable_by(self, run: Callable[[], object]) -> Comparable:
        is_revision = self.job.order.checkout is not None
        return TorchComparable(self.model, self.inputs, run, keeps_buffers=is_revision)

    def batch_shapes(self) -> Hashable:
        return shapes_of(self.inputs)

    def _bind(self, inputs: Inputs) -> Callable[[], Any]:
        return self.execution.forward_pass(self.model, inputs)

    def check_first_output(self, output: object) -> None:
        self.execution.first_step_done()
        tensors = list(tensors_in(output))
        self._check_placement(tensors)
        self._check_other_cards()
        self.check_finite(tensors)

    def begin_timing(self) -> None:
        self.execution.begin_timing()

    def finish(self) -> None:
        record_size(self.job, self.model)  # only now, as lazy modules have no size when built
        self.execution.finish()

    def _check_placement(self, tensors: list[torch.Tensor]) -> None:
        """We can move and cast a module, but not what a plain function closes over."""
        if module_of(self.model) is not None or not tensors:
            return
        if all(tensor.device.type != self.device.torch.type for tensor in tensors):
            raise Unsupported(
                f"The function's output is on {tensors[0].device}, not {self.device.label}.",
                "Return a torch.nn.Module, or take `device` in the builder and use it.",
            )

    def _check_other_cards(self) -> None:
        if not (shares := self.device.adopt_other_cards()):
            return
        cards, label = " and ".join(shares), self.device.label
        if sum(shares.values()) > _NEARLY_ALL:
            raise Unsupported(
                f"The model is on {cards}, not {label}.",
                "Choose that device, or take `device` in the builder and use it.",
            )
        self.job.warn(Warn.OTHER_CARDS, cards=cards, device=label)

    def check_finite(self, tensors: list[torch.Tensor]) -> None:
        values = (v for t in tensors for v in (t.unbind() if t.is_nested else parts_of(t)[:1]))
        floats = (t.to_dense() for t in values if t.is_floating_point() or t.is_complex())
        if not all(map(_is_finite, floats)):
            training.warn_of_non_finite(self.job)


def _is_finite(tensor: torch.Tensor) -> bool:
    """By its extremes, which a NaN reaches too. Copies of large logits may not fit beside them."""
    if tensor.numel() and tensor.is_floating_point() and tensor.element_size() > 1:
        tensor = torch.stack([tensor.amin(), tensor.amax()])
    return bool(torch.isfinite(tensor).all())


class Inference(ModelWorkload):
    def __init__(self, job: Job, source: ModelSource) -> None:
        super().__init__(job, source, source.model(), trains=False)

    def step(self) -> object:
        output = self.forward()
        self.device.end_step(output)
        return output

    def bare_step(self) -> Callable[[], object]:
        return self.forward if self.device.kind == "cpu" else self.step

    def finish(self) -> None:
        super().finish()
        confirm_effects(self.job, self.eager_forward(self.inputs), is_own_step=False)

    def comparable(self) -> Comparable:
        return self.comparable_by(self.step)


def loading(job: Job, source: ModelSource) -> Workload:
    return Loading(job, source.placement.device, source.weight_files, source.model, record_size)
