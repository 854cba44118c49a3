"""The parts of a model that are treated apart: its repeated blocks, linear layers and head."""

from __future__ import annotations

from typing import Any

import torch

from benchtui.spec.refusal import Unsupported
from benchtui.worker.runtimes.torch.model import module_of
from benchtui.worker.runtimes.torch.tensor_parts import is_plain

_LISTS = (torch.nn.ModuleList, torch.nn.Sequential)


def module_for(model: Any, axis: str) -> torch.nn.Module:
    if (module := module_of(model)) is None:
        raise Unsupported(
            f"The builder's model is a function, whose layers cannot be reached for {axis}.",
            "Return a torch.nn.Module, or one of its methods.",
        )
    return module


def blocks_of(module: torch.nn.Module) -> list[torch.nn.Module]:
    """The outermost items of its lists that have layers and weights of their own."""
    found = []
    for child in module.children():
        is_called = not isinstance(child, torch.nn.ModuleList | torch.nn.ModuleDict)
        has_parts = any(True for _ in child.children()) and any(True for _ in child.parameters())
        if isinstance(module, _LISTS) and is_called and has_parts:
            found.append(child)
        else:
            found += blocks_of(child)
    return list(dict.fromkeys(found))


def head_of(module: torch.nn.Module) -> set[torch.nn.Module]:
    """As transformers and timm name theirs."""
    heads = [getattr(module, name, None) for name in ("classifier", "score", "qa_outputs")]
    heads += [
        getattr(module, n)()
        for n in ("get_output_embeddings", "get_classifier")
        if hasattr(module, n)
    ]
    return {one for head in heads if isinstance(head, torch.nn.Module) for one in head.modules()}


def linear_layers(module: torch.nn.Module) -> list[Any]:
    """Attention's own forward reads its output layer's weight, and never calls that layer."""
    _replace_conv1d(module)
    unreached = {m.out_proj for m in module.modules() if isinstance(m, torch.nn.MultiheadAttention)}
    layers = (one for one in module.modules() if isinstance(one, torch.nn.Linear))
    return [one for one in layers if one not in unreached and is_plain_float(one.weight)]


def is_plain_float(weight: Any) -> bool:
    return is_plain(weight) and weight.is_floating_point()


def _replace_conv1d(module: torch.nn.Module) -> None:
    """GPT-2's layer of that name is a linear one with its weight turned."""
    for parent in list(module.modules()):
        for name, child in list(parent.named_children()):
            if (type(child).__module__, type(child).__name__) == (
                "transformers.pytorch_utils",
                "Conv1D",
            ):
                linear = torch.nn.Linear(*child.weight.shape, device="meta")
                turned = child.weight.detach().T.contiguous()
                linear.weight = torch.nn.Parameter(turned, child.weight.requires_grad)
                linear.bias = child.bias
                setattr(parent, name, linear)
