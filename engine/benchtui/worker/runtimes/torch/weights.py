"""A module's parameters and buffers, in whatever form it stores them."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import torch

from benchtui.worker.profiling.weights import Extent, Weight
from benchtui.worker.runtimes.torch.tensor_parts import memory_of, parts_of, real_values

# Through the base class, as some models override these to pick what an optimizer gets.
_MODULE = torch.nn.Module


def weights_in(model: torch.nn.Module) -> Iterator[Weight]:
    for _, module in _MODULE.named_modules(model):
        yield from own_weights(module)


def own_weights(module: torch.nn.Module) -> Iterator[Weight]:
    """Without its children's."""
    for _, parameter in _MODULE.named_parameters(module, recurse=False):
        if not torch.nn.parameter.is_lazy(parameter):
            yield parameter_weight(parameter)
    for _, buffer in _MODULE.named_buffers(module, recurse=False):
        if not torch.nn.parameter.is_lazy(buffer):
            yield Weight(id(buffer), None, _extents(parts_of(buffer)))
    for packed in packed_by(module):
        yield packed_weight(packed, unpack(packed))


def parameter_weight(parameter: torch.Tensor) -> Weight:
    """Operators see a wrapper as the tensor inside it, so that one gives the key."""
    parts = parts_of(parameter)
    is_wrapper = type(parameter) is not torch.nn.Parameter and parameter.layout is torch.strided
    return Weight(
        id(parts[0] if is_wrapper else parameter), real_values(parameter), _extents(parts)
    )


def packed_by(module: torch.nn.Module) -> list[Any]:
    """The opaque objects in which torch.ao's quantised layers keep their weights and biases."""
    kind: type = type(module)
    if not _is_from_torch_ao(kind):
        return []
    return [value for value in vars(module).values() if isinstance(value, torch.ScriptObject)]


def unpack(packed: Any) -> list[torch.Tensor]:
    """Copies of what such an object holds. A recurrent layer's is made of two others."""
    if hasattr(packed, "unpack"):
        return list(instances(torch.Tensor, packed.unpack()))
    inner = instances(torch.ScriptObject, packed.__getstate__())
    return [tensor for one in inner for tensor in unpack(one)]


def packed_weight(packed: Any, tensors: list[torch.Tensor]) -> Weight:
    size_bytes = 0
    for tensor in tensors:
        if tensor.dim() > 1 and not tensor.is_quantized:
            size_bytes += 2 * tensor.numel()  # it is stored in fp16, and unpacked to fp32
        else:
            size_bytes += sum(memory_of(part)[1] for part in parts_of(tensor))
    # Each operator is handed a new Python object around it, with the same hash.
    return Weight.whole(hash(packed), sum(tensor.numel() for tensor in tensors), size_bytes)


@functools.cache
def _is_from_torch_ao(kind: type) -> bool:
    return any(base.__module__.startswith("torch.ao.") for base in kind.__mro__)


def _extents(parts: list[torch.Tensor]) -> list[Extent]:
    extents = []
    for part in parts:
        holder, holder_bytes = memory_of(part)
        extents.append(Extent(id(holder), holder_bytes, part.numel() * part.element_size()))
    return extents


def instances(kind: type, value: Any) -> Iterator[Any]:
    if isinstance(value, kind):
        yield value
    elif isinstance(value, tuple | list):
        for item in value:
            yield from instances(kind, item)
