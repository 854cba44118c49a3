"""The model that the frozen sessions measured."""

import torch


def build(batch_size, width=16, layers=1):
    model = torch.nn.Sequential(*(torch.nn.Linear(width, width) for _ in range(layers)))
    return model, torch.randn(batch_size, width)
