"""`adapter`, by peft."""

from __future__ import annotations

from typing import Any

from benchtui.spec.axes import Config
from benchtui.spec.runtimes import LORA_HINT
from benchtui.worker.drivers import training
from benchtui.worker.runtimes.loader import require
from benchtui.worker.runtimes.torch.model import ModelSource
from benchtui.worker.runtimes.torch.transforms.blocks import head_of, linear_layers, module_for


def add_adapter(source: ModelSource, model: Any) -> None:
    if not training.adds_lora(source.job, source.applies):
        return
    require("peft", LORA_HINT)
    import peft

    module, rank = module_for(model, "adapter"), source.job.apply(Config.adapter_rank)
    layers = set(linear_layers(module)) - head_of(module)
    if not (names := [name for name, one in module.named_modules() if name and one in layers]):
        raise training.no_linear_layers()
    # It changes the model in place, and as for any user keeps the adapters in fp32.
    peft.get_peft_model(module, peft.LoraConfig(r=rank, lora_alpha=rank, target_modules=names))
