"""The model that the frozen sessions measured."""

import torch


def build(batch_size, width=16):
    return torch.nn.Linear(width, width), torch.randn(batch_size, width)
