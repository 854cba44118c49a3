"""The self-test's builders, on PyTorch."""

from __future__ import annotations

from typing import Any

import torch

from benchtui.worker.sources.known_work import plainly_timed


def products(device: str, side: int, count: int, log: str = "") -> tuple[Any, tuple[()]]:
    """On a GPU they are only queued. With a log, the step itself reads its answer back."""
    left, right, result = torch.rand(3, side, side, device=device)

    def work() -> torch.Tensor:
        for _ in range(count):
            torch.mm(left, right, out=result)
        return result

    return plainly_timed(lambda: work()[0, 0].item(), log) if log else work, ()


def allocating(device: str, size_bytes: int) -> tuple[Any, tuple[()]]:
    return (lambda: torch.ones(size_bytes // 4, device=device)[:1].clone()), ()
