"""The values of `quantization`, by torchao. It takes linear layers, and passes over the rest."""

from __future__ import annotations

import importlib
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from benchtui.spec.axes import Config, QuantizationName
from benchtui.spec.refusal import Unsupported, unhandled
from benchtui.spec.runtimes import QUANTIZATION_HINT
from benchtui.spec.warnings import Warn
from benchtui.worker.conversion.quantizing import Census
from benchtui.worker.job import Job
from benchtui.worker.runtimes.loader import require
from benchtui.worker.runtimes.torch import torchao_internals
from benchtui.worker.runtimes.torch.devices import TorchDevice
from benchtui.worker.runtimes.torch.transforms.blocks import (
    head_of,
    is_plain_float,
    linear_layers,
    module_for,
)

_GROUP = 32
_PACKED_ROWS = 16
_NF4_VALUES = 64 * 256  # in a block of blocks, whose scales are quantised too
_TABLES = (torch.nn.Embedding, torch.nn.EmbeddingBag)


def quantize(job: Job, model: Any, device: TorchDevice) -> None:
    """In place, and layer by layer on the device, where the whole original may not fit."""
    if (name := job.apply(Config.quantization)) == "none":
        return
    require("torchao", QUANTIZATION_HINT)
    module, ao = module_for(model, "quantization"), importlib.import_module("torchao.quantization")
    if job.config.adapter == "lora":
        shards = job.config.workers if job.config.parallelism == "fsdp" else 1
        change, recipe, fits = _frozen_recipe(ao, name, shards)
    else:
        settings, recipe = _recipe(job, ao, name, device)
        change, fits = partial(ao.quantize_, config=settings), partial(_fits, name=name)
    layers = linear_layers(module)
    census, holders = _census(module), Counter(map(id, _own_parameters(module)))
    # Under LoRA, unpacking a large head for each pass would take more than its packing saves.
    head = head_of(module) if job.config.adapter == "lora" else set()
    for layer in (layer for layer in layers if layer not in head):
        # A tied head would get a copy of the table that it shares, and so take more memory.
        if holders[id(layer.weight)] > 1 or not fits(layer):
            continue
        if job.config.adapter == "lora" and layer.weight.requires_grad:
            continue  # the adapter's own
        change(layer.to(device.torch))
        if not is_plain_float(layer.weight):
            census.quantized += layer.weight.numel()
    module.to(device.torch)
    census.multiplied_quantized = census.quantized
    version = importlib.import_module("torchao").__version__
    job.findings.quantized = census.judged(name, f"torchao {version}: linear layers, {recipe}")


def _frozen_recipe(
    ao: Any, name: QuantizationName, shards: int
) -> tuple[Callable[[Any], object], str, Callable[[Any], bool]]:
    """For a base that gradients pass through, with no unpacked copy kept for the backward pass."""

    def to_nf4(layer: Any) -> None:
        # Before torchao 0.18, it lives with the data types.
        home = ao if hasattr(ao, "to_nf4") else importlib.import_module("torchao.dtypes")
        layer.weight = torch.nn.Parameter(home.to_nf4(layer.weight.data), requires_grad=False)

    def to_int8(layer: Any) -> None:
        ao.quantize_(layer, ao.Int8WeightOnlyConfig(set_inductor_config=False))
        layer.forward = lambda rows: _FrozenLinear.apply(rows, layer.weight, layer.bias)

    def is_whole_blocks(layer: Any) -> bool:
        return not (layer.weight.numel() % (_NF4_VALUES * shards) or layer.out_features % shards)

    if name == "int4-weights":
        return to_nf4, "NF4 in blocks of 64", is_whole_blocks
    return to_int8, "8 bits for each channel", lambda _: True


class _FrozenLinear(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, rows: Any, weight: Any, bias: Any) -> Any:
        context.weight = weight
        return torch.nn.functional.linear(rows, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Any) -> tuple[Any, None, None]:
        return gradient @ context.weight.dequantize().to(gradient.dtype), None, None


def _recipe(job: Job, ao: Any, name: QuantizationName, device: TorchDevice) -> tuple[Any, str]:
    own = {"set_inductor_config": False}  # which would turn TF32 on
    match name:
        case "int8":
            recipe = "8 bits for each channel and each token"
            return ao.Int8DynamicActivationInt8WeightConfig(**own), recipe
        case "int8-weights":
            return ao.Int8WeightOnlyConfig(**own), "8 bits for each channel"
        case "int4-weights":
            recipe = f"4 bits in groups of {_GROUP}"
            if job.config.precision != "bf16":
                job.warn(Warn.INT4_UNPACKED, precision=job.config.precision)
                settings = ao.IntxWeightOnlyConfig(torch.int4, ao.PerGroup(_GROUP))
                return settings, f"{recipe}, each in a byte"
            if device.kind == "cpu":
                return torchao_internals.INT4_ON_A_CPU.get()(_GROUP, **own), recipe
            packing = {"int4_packing_format": "tile_packed_to_4d"}
            return ao.Int4WeightOnlyConfig(_GROUP, **own, **packing), recipe
        case "none" | "int8-static":
            raise Unsupported(f"torch has no recipe for {name}.", "Use int8.")
        case _:
            raise unhandled(name)


def _fits(layer: Any, name: QuantizationName) -> bool:
    return name != "int4-weights" or not (
        layer.in_features % _GROUP or layer.out_features % _PACKED_ROWS
    )


def _own_parameters(module: torch.nn.Module) -> list[Any]:
    return [one for layer in module.modules() for one in layer.parameters(recurse=False)]


def _census(module: torch.nn.Module) -> Census:
    census = Census(total=sum(one.numel() for one in module.parameters()))
    tables = {id(one.weight) for one in module.modules() if isinstance(one, _TABLES)}
    tables -= {id(one.weight) for one in module.modules() if isinstance(one, torch.nn.Linear)}
    for weight in module.parameters():
        if weight.dim() > 1 and len(weight) > 1 and id(weight) not in tables:
            census.multiplied += weight.numel()
    convolutions = (one for one in module.modules() if hasattr(one, "kernel_size"))
    census.convolved = sum(w.numel() for one in convolutions for w in one.parameters(False))
    return census
