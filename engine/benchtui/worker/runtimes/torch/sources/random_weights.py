"""Random initialisation for library models: quick, and like a trained model's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

# A prime, so that neighbouring rows of a matrix start at different places in the block.
_BLOCK = 32_749
_NORMS = (torch.nn.BatchNorm2d, torch.nn.GroupNorm)
_BRANCH_SCALE = 0.1  # small, so that activations do not grow with depth
_FILLS = (torch.ops.aten.normal_.default, torch.ops.aten.uniform_.default)


class TiledRandomFill(TorchDispatchMode):  # type: ignore[misc]
    """Draws one block of a large tensor from the model's own distribution, and repeats it.

    The CPU generator is serial, and takes most of the time of building a large model.
    """

    def __torch_dispatch__(
        self,
        operator: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if operator not in _FILLS or not _is_worth_tiling(args[0]):
            return operator(*args, **kwargs or {})
        values = args[0].view(-1)
        block = operator(values[:_BLOCK], *args[1:], **kwargs or {})
        tail = len(values) % _BLOCK
        values[_BLOCK : len(values) - tail].view(-1, _BLOCK).copy_(block)
        values[len(values) - tail :].copy_(block[:tail])
        return args[0]


def open_residual_branches(model: torch.nn.Module) -> None:
    """Some models start each branch with a scale of zero, which leaves only zeros to compute."""
    for module in model.modules():
        if isinstance(module, _NORMS) and module.weight is not None and not module.weight.any():
            torch.nn.init.constant_(module.weight, _BRANCH_SCALE)


def _is_worth_tiling(tensor: torch.Tensor) -> bool:
    return bool(tensor.is_cpu and tensor.is_contiguous() and tensor.numel() >= 2 * _BLOCK)
