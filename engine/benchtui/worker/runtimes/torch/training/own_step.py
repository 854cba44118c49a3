"""A builder's own training step, which is timed as it is."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

from benchtui.spec.refusal import Unsupported
from benchtui.worker.runtimes.torch.model import Inputs
from benchtui.worker.runtimes.torch.taps import training_tap
from benchtui.worker.runtimes.torch.training.plain import Training, leaves_of
from benchtui.worker.runtimes.torch.transforms.blocks import module_for
from benchtui.worker.runtimes.torch.transforms.effects import confirm_effects
from benchtui.worker.runtimes.torch.transforms.execution import Compiled, Eager


class OwnStep(Training):
    def prepare_model(self) -> None:
        super().prepare_model()
        if isinstance(self.execution, Compiled):
            module = module_for(self.model, "execution")
            dynamic = None if self.source.feeder else False
            module.forward = self.execution.compile(module.forward, dynamic)
        elif type(self.execution) is not Eager:
            raise Unsupported(
                f"{self.job.config.execution} cannot capture a builder's own step.",
                "Use eager or compile.",
            )

    def use_inputs(self, inputs: Inputs) -> None:
        super().use_inputs(inputs)
        self.forward = self._bind(self.inputs)  # with no autocast of ours

    def eager_forward(self, inputs: Inputs) -> Callable[[], Any]:
        return self._bind(inputs)

    def step(self) -> object:
        output = self.forward()
        self.device.end_step(output)
        return torch.tensor(output) if isinstance(output, float) else output

    def confirm(self) -> None:
        """Only running it shows what it trains, and with what."""

        @contextlib.contextmanager
        def around_backward(losses: list[torch.Tensor]) -> Iterator[None]:
            found = self.weights_among(leaves_of(*losses))
            self.trained = list(dict.fromkeys([*self.trained, *found]))
            yield

        with training_tap(around_backward, partial(setattr, self, "optimizer")):
            confirm_effects(self.job, self.step, is_own_step=True)

    def _bind(self, inputs: Inputs) -> Callable[[], Any]:
        assert self.source.own_step is not None
        return partial(self.source.own_step, *inputs.args)
