"""Turns weights that are only mapped from a file into weights that are loaded."""

from __future__ import annotations

import ctypes
import mmap
import re
from pathlib import Path

import torch

_CHUNK_VALUES = 2**22


def read_into_memory(model: torch.nn.Module) -> None:
    """A loader may return at once with views of the file, and leave the reading to first use."""
    mapped = file_mappings()
    for tensor in (*model.parameters(), *model.buffers()):
        if not tensor.is_cpu or tensor.numel() == 0:
            continue
        address = tensor.data_ptr()
        if mapped is None:
            tensor.data = tensor.data.clone()
        elif any(address in span for span in mapped):
            tensor.data = _copy(tensor.data)


def file_mappings() -> list[range] | None:
    """Where files lie in this process's memory. None where the system will not say."""
    try:
        lines = Path("/proc/self/maps").read_text(errors="replace").splitlines()
    except OSError:
        return None
    # Hundreds of shared libraries would slow each look-up, and hold no weights.
    spans = (
        line.split()[0].split("-")
        for line in lines
        if " /" in line and not re.search(r"\.so[.\d]*$", line)
    )
    return [range(int(start, 16), int(end, 16)) for start, end in spans]


def _copy(view: torch.Tensor) -> torch.Tensor:
    if not view.is_contiguous():
        return view.clone()
    copy = torch.empty_like(view)
    parts = (tensor.view(-1).split(_CHUNK_VALUES) for tensor in (view, copy))
    for source, target in zip(*parts, strict=True):
        target.copy_(source)
        _forget_pages(source.data_ptr(), source.nbytes)
    return copy


def _forget_pages(address: int, size: int) -> None:
    """Unmap pages that were just copied, or the peak would count the weights twice."""
    start = -(-address // mmap.PAGESIZE) * mmap.PAGESIZE
    end = (address + size) // mmap.PAGESIZE * mmap.PAGESIZE
    if end > start:
        ctypes.CDLL(None).madvise(
            ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED
        )
