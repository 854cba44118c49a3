"""A stack of equal layers, so that work can be added in known shares."""

from typing import Any

import torch


def build(layers: int, rows: int, width: int, copy: int = 0) -> tuple[Any, Any]:
    """`copy` changes nothing. It makes two cases out of identical code. 0 layers is a product."""
    if not layers:
        return torch.nn.Sequential(torch.nn.Linear(width, width)), torch.randn(rows, width)
    parts = (
        (torch.nn.Linear(width, width), torch.nn.LayerNorm(width), torch.nn.GELU())
        for _ in range(layers)
    )
    return torch.nn.Sequential(*(p for layer in parts for p in layer)), torch.randn(rows, width)
