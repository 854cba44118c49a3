"""PyTorch's tensors, as the checks see them."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import torch

from benchtui.worker.checks.arrays import ArrayKind, Shape
from benchtui.worker.runtimes.torch.tensor_parts import is_plain


class _Tensors(ArrayKind):
    def owns(self, value: object) -> bool:
        return isinstance(value, torch.Tensor)

    def shape(self, array: Any) -> Shape:
        if array.is_nested:
            return (array.size(0), *[0] * (array.dim() - 1))
        return tuple(array.shape)

    def memory(self, array: Any) -> Hashable:
        if not _has_own_bytes(array) or array.device.type == "xla":
            return "object", id(array)
        return array.device, array.untyped_storage().data_ptr()

    def writable_bytes(self, array: Any) -> int:
        is_expanded = _has_own_bytes(array) and any(
            stride == 0 and length > 1
            for stride, length in zip(array.stride(), array.shape, strict=True)
        )
        return array.nbytes if _has_own_bytes(array) and not is_expanded else 0

    def copy(self, array: Any) -> Any:
        return array.detach().to("cpu", copy=True)

    def equal(self, array: Any, copy: Any) -> bool:
        is_alike = (array.shape, array.dtype) == (copy.shape, copy.dtype)
        return is_alike and bool(torch.equal(_as_bytes(array), _as_bytes(copy)))

    def assign(self, array: Any, copy: Any) -> None:
        if (array.shape, array.dtype) != (copy.shape, copy.dtype):  # as after unsqueeze_()
            array.data = torch.empty_like(copy, device=array.device)
        with torch.inference_mode():  # in which any tensor may be written
            array.copy_(copy)

    def is_private(self, array: Any) -> bool:
        storage = array.untyped_storage()
        return bool(storage.resizable() and (array.is_cuda or not storage.is_shared()))


TENSORS = _Tensors()


def _has_own_bytes(tensor: torch.Tensor) -> bool:
    return is_plain(tensor) and not tensor.is_meta


def _as_bytes(tensor: torch.Tensor) -> torch.Tensor:
    """NaN equals itself in this form."""
    flat = tensor.detach().cpu().resolve_conj().resolve_neg().reshape(-1)
    if flat.stride() != (1,):
        flat = flat.clone(memory_format=torch.contiguous_format)
    return flat.view(torch.uint8)
