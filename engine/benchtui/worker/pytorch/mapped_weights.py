"""Turns weights that are only mapped from a file into weights that are loaded."""

from __future__ import annotations

import ctypes
import mmap
from collections.abc import Sequence
from pathlib import Path

import torch


def read_into_memory(model: torch.nn.Module, files: Sequence[Path]) -> None:
    """A loader may return at once with views of the file, and leave the reading to first use."""
    mapped = _mapped_ranges(files)
    for tensor in (*model.parameters(), *model.buffers()):
        if not tensor.is_cpu or tensor.numel() == 0:
            continue
        address = tensor.data_ptr()
        if mapped is None:
            tensor.data = tensor.data.clone()
        elif any(address in span for span in mapped):
            view = tensor.data
            tensor.data = view.clone()
            if view.is_contiguous():
                _forget_pages(address, view.nbytes)


def _mapped_ranges(files: Sequence[Path]) -> list[range] | None:
    """Where the files lie in this process's memory. None where the system will not say."""
    try:
        lines = Path("/proc/self/maps").read_text(errors="surrogateescape").splitlines()
    except OSError:
        return None
    names = tuple(str(file.resolve()) for file in files)
    spans = (line.split()[0].split("-") for line in lines if line.endswith(names))
    return [range(int(start, 16), int(end, 16)) for start, end in spans]


def _forget_pages(address: int, size: int) -> None:
    """Unmap pages that were just copied, or the peak would count the weights twice."""
    start = -(-address // mmap.PAGESIZE) * mmap.PAGESIZE
    end = (address + size) // mmap.PAGESIZE * mmap.PAGESIZE
    if end > start:
        ctypes.CDLL(None).madvise(
            ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED
        )
