"""Builders for the GPU tests."""

import torch


def products(device, side=4096, count=1, scratch=0):
    left, right, result = torch.randn(3, side, side, device=device)

    def step():
        torch.empty(scratch, dtype=torch.uint8, device=device)
        for _ in range(count):
            torch.mm(left, right, out=result)
        return result

    return step, ()


def layers(batch_size, width=64):
    linear = torch.nn.Linear
    model = torch.nn.Sequential(linear(width, width), torch.nn.ReLU(), linear(width, 8))
    return model, torch.randn(batch_size, width)


class Scaled(torch.nn.Linear):
    def __init__(self, factor):
        super().__init__(64, 8)
        self.factor = factor

    def forward(self, x):
        return super().forward(x) * self.factor


def scaled(batch_size, factor):
    return Scaled(factor), torch.randn(batch_size, 64), lambda output: output.float().sum()


def hungry(batch_size):
    """Takes 32 MiB for each sample."""
    return (lambda x: x.expand(-1, 2**23).clone()[:, :1].sum()), torch.ones(batch_size, 1)


def raising(message):
    def step():
        raise RuntimeError(message)

    return step, ()


def graphed(device):
    """Replays a graph of its own, and then does one product."""
    x, graph = torch.ones(8, 8, device=device), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = x + 1

    def step():
        graph.replay()
        return y @ x

    return step, ()


def placed(cards):
    """64 MiB on each of those cards, whatever the case's device is."""
    held = [torch.ones(2**24, device=card) for card in cards]
    return (lambda: [one[:1] + 1 for one in held]), ()
