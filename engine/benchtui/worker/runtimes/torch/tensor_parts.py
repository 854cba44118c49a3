"""What a tensor really holds, when it is complex, sparse, nested, quantised or a subclass."""

from __future__ import annotations

from typing import Any

import torch

from benchtui.worker.runtimes.torch import torch_internals

_BASE_TYPES = (torch.Tensor, torch.nn.Parameter)
_BY_ROW = (torch.sparse_csr, torch.sparse_bsr)
_BY_COLUMN = (torch.sparse_csc, torch.sparse_bsc)
_SPARSE = (torch.sparse_coo, *_BY_ROW, *_BY_COLUMN)


def is_subclass(kind: type) -> bool:
    return kind not in _BASE_TYPES


def has_storage(tensor: torch.Tensor) -> bool:
    """One of its own, which holds its values."""
    return type(tensor) in _BASE_TYPES and tensor.layout is torch.strided and not tensor.is_xla


def is_plain(tensor: torch.Tensor) -> bool:
    is_dense = tensor.layout is torch.strided and not tensor.is_nested
    return is_dense and not (is_subclass(type(tensor)) or tensor.is_quantized)


def is_sparse(tensor: torch.Tensor) -> bool:
    return tensor.layout in _SPARSE


def parts_of(tensor: torch.Tensor) -> list[torch.Tensor]:
    """The tensors that hold its data: first the values, then any indices, offsets or scales."""
    if is_subclass(type(tensor)):
        return _parts_of_subclass(tensor)
    if tensor.is_quantized and tensor.qscheme() is not torch.per_tensor_affine:
        return [tensor, tensor.q_per_channel_scales(), tensor.q_per_channel_zero_points()]
    return _parts_of_sparse(tensor) if is_sparse(tensor) else [tensor]


def memory_of(part: torch.Tensor) -> tuple[Any, int]:
    """The object that holds a part's memory, and the size of that."""
    if part.layout is not torch.strided or part.is_xla:
        return part, part.numel() * part.element_size()  # it has no storage to look at
    storage = part.untyped_storage()
    return storage, storage.nbytes()


def stored_values(tensor: torch.Tensor) -> int:
    """Of a sparse tensor, only those that it stores."""
    return int((parts_of(tensor)[0] if is_sparse(tensor) else tensor).numel())


def real_values(tensor: torch.Tensor) -> int:
    return stored_values(tensor) * (2 if tensor.is_complex() else 1)


def _parts_of_sparse(tensor: torch.Tensor) -> list[torch.Tensor]:
    if tensor.is_sparse:
        parts = torch_internals.SPARSE_VALUES, torch_internals.SPARSE_INDICES
        return [part.of(tensor)() for part in parts]
    tensor = tensor.detach()
    if tensor.layout in _BY_ROW:
        return [tensor.values(), tensor.crow_indices(), tensor.col_indices()]
    return [tensor.values(), tensor.ccol_indices(), tensor.row_indices()]


def _parts_of_subclass(tensor: torch.Tensor) -> list[torch.Tensor]:
    """A wrapper, as torchao's are, has the shape and type of its original, and no data itself."""
    if hasattr(tensor, "__tensor_flatten__"):
        inner = [getattr(tensor, name) for name in tensor.__tensor_flatten__()[0]]
    elif tensor.data_ptr():
        return [tensor]
    else:
        inner = list(vars(tensor).values())
    held = [item for item in inner if isinstance(item, torch.Tensor)]
    return [part for item in held for part in parts_of(item)] or [tensor]
