"""`generate` for a builder's model that has a loop of its own."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any

from benchtui.spec.protocol import SeriesName
from benchtui.spec.refusal import Unsupported
from benchtui.worker.conversion.subject import Arrays
from benchtui.worker.drivers import own_generation
from benchtui.worker.drivers.token_times import token_marks
from benchtui.worker.job import Job
from benchtui.worker.runtimes.torch.model import Inputs, ModelSource, module_of, tensors_in
from benchtui.worker.runtimes.torch.modes import ModelWorkload
from benchtui.worker.runtimes.torch.transforms.execution import Compiled


class OwnGeneration(ModelWorkload):
    """Its tokens have times only if it calls the model's `forward` once for each."""

    def __init__(self, job: Job, source: ModelSource, model: Any) -> None:
        self._length = own_generation.length_argument(job, model)
        own_generation.leave_cache_to_the_model(job)
        super().__init__(job, source, model, trains=False)
        self._passes, self._first_token_at = 0, 0.0
        if (module := module_of(model)) is not None:
            module.forward = self._counted(module.forward)
        elif isinstance(self.execution, Compiled):
            raise Unsupported("Only a module's forward can be compiled here.", "Use eager.")

    def step(self) -> object:
        self._passes = 0
        output = self.forward()
        self.device.end_step(output)
        prompts = tensors_in((self.inputs.args, self.inputs.kwargs))
        shapes = (next((one.shape for one in found), ()) for found in (prompts, tensors_in(output)))
        own_generation.check_token_count(self._new_tokens, *shapes)
        return output

    def marks(self, start: float, end: float) -> dict[SeriesName, float]:
        if self._passes != self._new_tokens:
            return {}
        return token_marks(start, self._first_token_at, end, self._new_tokens)

    def answer(self, expected: Arrays | None) -> object:
        """Its loop cannot be steered, so after one other token all later ones may differ."""
        return next(tensors_in(self.step()))[..., -self._new_tokens :]

    @property
    def _new_tokens(self) -> int:
        return sum(self._length.values())

    def _bind(self, inputs: Inputs) -> Callable[[], Any]:
        return partial(self.model.generate, *inputs.args, **inputs.kwargs, **self._length)

    def _counted(self, forward: Callable[..., Any]) -> Callable[..., Any]:
        if isinstance(self.execution, Compiled):
            forward = self.execution.compile(forward, dynamic=None)

        def counted(*args: Any, **kwargs: Any) -> Any:
            output = forward(*args, **kwargs)
            self._passes += 1
            if self._passes == 1:
                self.device.synchronize()
                self._first_token_at = perf_counter()
            return output

        return counted
