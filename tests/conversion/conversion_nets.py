"""Builders to convert and to quantise."""

import itertools
import os

import torch

WIDTH, HIDDEN, CLASSES = 64, 512, 16


def perceptron(batch_size, seed=0):
    torch.manual_seed(seed)
    layers = torch.nn.Linear(WIDTH, HIDDEN), torch.nn.ReLU(), torch.nn.Linear(HIDDEN, CLASSES)
    return torch.nn.Sequential(*layers), torch.randn(batch_size, WIDTH)


def convolutions(batch_size):
    layers = torch.nn.Conv2d(3, 16, 3), torch.nn.ReLU(), torch.nn.Conv2d(16, 16, 3)
    return torch.nn.Sequential(*layers), torch.randn(batch_size, 3, 16, 16)


def normalised():
    norm = torch.nn.LayerNorm(HIDDEN)
    torch.nn.init.normal_(norm.weight)
    torch.nn.init.normal_(norm.bias)
    return torch.nn.Sequential(norm, torch.nn.Softmax(-1)), torch.randn(1, 1024, HIDDEN)


def two_faced(batch_size):
    """Its exported graph has lost a term."""

    class TwoFaced(torch.nn.Linear):
        def forward(self, x):
            return super().forward(x) + (0 if torch.compiler.is_exporting() else x)

    return TwoFaced(WIDTH, WIDTH), torch.randn(batch_size, WIDTH)


def branching(batch_size):
    class Branching(torch.nn.Linear):
        def forward(self, x):
            return super().forward(x if x.sum() > 0 else -x)

    return Branching(4, 4), torch.randn(batch_size, 4)


def environment(names):
    print("set:", *(os.environ.get(name) for name in names))
    return perceptron(1)


def growing_batches():
    return torch.nn.Linear(4, 4), itertools.cycle(torch.randn(2, n, 4) for n in (2, 64, 64))
