"""The user's own model."""

from __future__ import annotations

import gc
from typing import Any

import torch

from benchtui.spec.refusal import Unsupported
from benchtui.spec.warnings import Warn
from benchtui.worker.job import Job
from benchtui.worker.runtimes.torch.model import (
    Inputs,
    ModelSource,
    Placement,
    module_of,
    tensors_in,
)
from benchtui.worker.runtimes.torch.transforms.precision import set_tf32
from benchtui.worker.sources.builder import UserModel, find_builder


class BuilderSource(ModelSource):
    _built: UserModel

    def __init__(self, job: Job, placement: Placement) -> None:
        super().__init__(job, placement)
        self._builder = find_builder(job)
        # A builder that asks for the precision may mix types on purpose.
        self._cast = "precision" not in self._builder.arguments

    def model(self) -> Any:
        self._built = self._builder.call()
        self._restore_settings()
        model = self._built.model
        if (module := module_of(model)) is not None:
            if self._cast:
                _cast(module, self.placement.precision.weights)
            module.to(self.placement.device.torch)
        elif any(base.__module__.startswith("keras") for base in type(model).__mro__):
            raise Unsupported(
                "The builder returned a Keras model, and this case is for torch.",
                'Set framework = "tensorflow".',
            )
        else:
            # A function cannot list the modules that it calls, but the process holds no others.
            for item in gc.get_objects():
                if issubclass(type(item), torch.nn.Module):
                    item.training = self.job.config.mode == "train"
        return model

    def inputs(self, model: Any) -> Inputs:
        built = self._built
        del self._built  # so that the originals of moved inputs are freed
        args, kwargs = self.placement.move((built.args, built.kwargs), cast=self._cast)
        inputs = Inputs(args, kwargs, built.loss_fn)
        # A plain function is out of our reach, except through its inputs.
        reachable = module_of(model) is not None or any(
            tensor.is_floating_point() for tensor in tensors_in((args, kwargs))
        )
        if self._cast and not reachable and self.placement.precision.weights != torch.float32:
            raise Unsupported(
                "The builder gave no module or floating-point input to cast to 16 bits.",
                "Return a torch.nn.Module, or take `precision` in the builder and apply it.",
            )
        return inputs

    def _restore_settings(self) -> None:
        """Model files often set these as they are imported, and the case's label would be wrong."""
        config = self.job.config
        changed = ["TF32"] if set_tf32(config.precision == "tf32") else []
        if torch.get_num_threads() != config.threads:
            torch.set_num_threads(config.threads)
            changed.append("the number of threads")
        if changed:
            self.job.warn(Warn.SETTINGS_RESTORED, settings=" and ".join(changed))


def _cast(module: torch.nn.Module, dtype: torch.dtype) -> None:
    # Module.to(dtype) would also flatten complex weights.
    {torch.float32: module.float, torch.float16: module.half, torch.bfloat16: module.bfloat16}[
        dtype
    ]()


SOURCE = BuilderSource
