"""Builders of models whose tensors are not plain, or whose work is not a plain forward pass."""

import random

import numpy as np
import torch
from torch import nn, randn
from torch.ao import quantization
from torch.nn import functional as F


class Calls(nn.Module):
    """Holds these parts, and runs a function of itself and its inputs."""

    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, *inputs):
        return self.function(self, *inputs)


class Rounded(torch.Tensor):
    """Looks like fp32, and stores int8 and a scale for each row."""

    @staticmethod
    def __new__(cls, integers, scale):
        return torch.Tensor._make_wrapper_subclass(cls, integers.shape, dtype=scale.dtype)

    def __init__(self, integers, scale):
        self.integers, self.scale = integers, scale

    @classmethod
    def of(cls, weight):
        scale = weight.detach().abs().amax(1, keepdim=True) / 127
        return cls((weight.detach() / scale).round().to(torch.int8), scale)

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, func, types, args, kwargs=None):
        if func is torch.ops.aten.detach.default:
            return cls(args[0].integers, args[0].scale)
        if func is torch.ops.aten.t.default:
            return cls(args[0].integers.t(), args[0].scale.t())
        if func is torch.ops.aten.addmm.default:
            bias, x, weight = args
            return torch.addmm(bias, x, weight.integers.float() * weight.scale)
        raise NotImplementedError(func)


def feed_forward(form="plain", seed=None):
    if seed is not None:
        torch.manual_seed(seed)
    net = nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 32))
    if form == "subclass":
        for layer in net[::2]:
            layer.weight = nn.Parameter(Rounded.of(layer.weight), requires_grad=False)
    elif form == "torchao":
        from torchao.quantization import Int8WeightOnlyConfig, quantize_

        quantize_(net, Int8WeightOnlyConfig())
    elif form != "plain":
        net = quantization.quantize_dynamic(net, {nn.Linear}, getattr(torch, form))
    return net, randn(4, 32)


def int8():
    net = nn.Sequential(nn.Linear(256, 256), nn.LayerNorm(256))
    return quantization.quantize_dynamic(net, {nn.Linear}), randn(4, 256)


def int8_in_a_function():
    net, x = int8()
    return (lambda x: net(x)), x


def int8_lstm():
    return quantization.quantize_dynamic(nn.Sequential(nn.LSTM(10, 20))), randn(5, 3, 10)


def int8_convolutions():
    layers = nn.Conv2d(3, 4, 3), nn.ReLU(), nn.ConvTranspose2d(4, 2, 3)
    net = nn.Sequential(quantization.QuantStub(), *layers).eval()
    net.qconfig, images = quantization.default_qconfig, randn(1, 3, 8, 8)
    net = quantization.prepare(net)
    net(images)
    return quantization.convert(net), images


def complex_values(turn=1):
    layer = nn.Linear(16, 16, bias=False, dtype=torch.cfloat)

    def forward(net, x):
        y = net.layer(x)
        return y if turn == 1 else y.conj()

    return Calls(forward, layer=layer), randn(4, 16, dtype=torch.cfloat)


def sparse_weight(layout="sparse_coo"):
    weight = nn.Parameter(torch.eye(8, 16).to_sparse(layout=getattr(torch, layout)))
    return Calls(lambda net, x: torch.sparse.mm(net.weight, x), weight=weight), randn(16, 4)


def sparse_rows():
    return sparse_weight("sparse_csr")


def sparse_input():
    return nn.Linear(16, 4, bias=False), torch.eye(8, 16).to_sparse()


def nested(layout="strided"):
    rows = torch.nested.nested_tensor([randn(3, 16), randn(5, 16)], layout=getattr(torch, layout))
    return nn.Sequential(nn.Linear(16, 8), nn.ReLU()), rows


def jagged():
    return nested("jagged")


def packed():
    rows = [randn(length, 6) for length in (3, 5, 2)]
    return nn.LSTM(6, 8), nn.utils.rnn.pack_sequence(rows, enforce_sorted=False)


def shared_memory():
    first, second = nn.Linear(8, 8, bias=False), nn.Linear(8, 8, bias=False)
    second.weight = nn.Parameter(first.weight.detach().t())
    return nn.Sequential(first, second), randn(1, 8)


def unlisted_layer():
    parts = {"layer": nn.Linear(8, 8), "more": [nn.Linear(8, 2)]}
    return Calls(lambda net, x: net.more[0](net.layer(x)), **parts), randn(1, 8)


def held_weights(where):
    weight = randn(100, 50)
    net = Calls(lambda net, x: F.linear(x, net.weight) * torch.tensor([2.0] * 100))
    if where == "buffer":
        net.register_buffer("weight", weight)
    elif where == "attribute":
        net.weight = weight
    else:
        net = lambda x: F.linear(x, weight)  # noqa: E731
    return net, randn(2, 50)


def heads(form):
    def forward(net, x):
        classes, boxes = net.classes(x), net.boxes(x)
        return {
            "losses": lambda: {"classes": classes.mean(), "boxes": boxes.mean()},
            "arrays": lambda: (classes.argmax(1), classes, boxes),
            "shown": lambda: (classes.mean(), boxes),
        }[form]()

    return Calls(forward, classes=nn.Linear(8, 8), boxes=nn.Linear(8, 800)), randn(4, 8)


def outside(how):
    """NumPy stands for another runtime."""
    weight, answer, layer = np.ones((8, 8), np.float32), torch.zeros(2, 8), nn.Linear(8, 8)

    def through_numpy(x):
        return torch.from_numpy((x / 255).numpy() @ weight).softmax(-1)

    def by_pointer(x):
        x.data_ptr()
        return answer.clone()

    def kernel(x):
        blank = torch.empty_like(x)
        blank.data_ptr()
        return layer(blank.zero_())

    return {
        "function": (through_numpy, randn(2, 8)),
        "module": (Calls(lambda _, x: through_numpy(x)), randn(2, 8)),
        "arrays": (lambda x: x @ weight, (weight,)),
        "pointer": (by_pointer, randn(2, 8)),
        "partly": (lambda x: through_numpy(layer(x)), randn(2, 8)),
        "kernel": (kernel, randn(2, 8)),
        "returned": (lambda x: layer(x).numpy(), randn(2, 8)),
        "nothing": (lambda x: x.softmax(-1), randn(2, 8)),
        "solver": (lambda x: torch.linalg.solve(x, x), randn(2, 2)),
    }[how]


def fourier():
    def transforms(x):
        return torch.fft.irfft(torch.fft.rfft(x)), torch.fft.fft2(x.to(torch.cfloat))

    return transforms, randn(4, 16)


def deformable():
    from torchvision.ops import DeformConv2d

    return DeformConv2d(3, 4, 3), (randn(1, 3, 8, 8), randn(1, 18, 6, 6))


def layer_drop(chance, coin="torch"):
    draw = random.random if coin == "python" else lambda: torch.rand([])

    def forward(net, x):
        x = F.dropout(net.layers[0](x))
        for layer in net.layers[1:]:
            if not draw() < chance:
                x = layer(x)
        return x

    layers = nn.ModuleList(nn.Linear(8, 8, bias=False) for _ in range(9))
    return Calls(forward, layers=layers), randn(1, 8, requires_grad=True)
