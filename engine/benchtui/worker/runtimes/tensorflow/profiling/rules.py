"""What each of TensorFlow's operations is, and what it costs.

TensorFlow's own table skips einsum and depthwise gradients, and misreads a transposed operand.
"""

from __future__ import annotations

import functools
import re
from math import prod
from typing import Any, NamedTuple

import tensorflow as tf

from benchtui.worker.profiling.operations import (
    COMPLEX_PRODUCT_FACTOR,
    PER_ELEMENT,
    PER_GATE,
    Op,
    OpKind,
    elementwise_flops,
    fft_flops,
)

# The first that matches the whole of a name decides.
_KINDS = (
    (OpKind.PRODUCT, r"(SparseTensorDense)?MatMul|BatchMatMul(V\d)?|Einsum"),
    (OpKind.CONVOLUTION, r"(Conv([23]D)?|DepthwiseConv2dNative)(Backprop(Input|Filter)(V2)?)?"),
    (OpKind.RECURRENCE, r"CudnnRNN(Backprop)?(V\d)?"),
    (OpKind.FFT, r"I?R?FFT([23]D)?"),
    (
        OpKind.OPAQUE,
        r".*(FFT|MatMul|Conv[23]|Convolution|QuantizedDot|Solve|Cholesky|Determinant|PyFunc"
        r"|PartitionedCall|LSTM|GRU|CTC).*"
        r"|Matrix(Inverse|Exponential|Logarithm|SquareRoot)|Svd|Qr|Lu|(SelfAdjoint)?Eig(V2)?"
        r"|Xla(Dot|Conv|Einsum|Call|Custom|Svd|Self|While|If).*|(Stateless)?(While|If|Case)",
    ),
    (OpKind.SOFTMAX, r"(Log)?Softmax|(Sparse)?SoftmaxCrossEntropyWithLogits"),
    (OpKind.NORMALISATION, r"FusedBatchNorm(V\d)?"),
    (OpKind.ACTIVATION, r"(Leaky)?Relu6?|S?[eE]lu|Tanh|Sigmoid|Soft(plus|sign)|Erfc?|Maximum"),
    (OpKind.ADDITION, r"Add(V2|N)?|BiasAdd"),
    (OpKind.MULTIPLICATION, r"(Mul|Div)(NoNan)?|RealDiv"),
    (OpKind.RANDOM, r"(Stateless)?(Random|TruncatedNormal).*"),
    (OpKind.LOOKUP, r"(Resource)?Gather(V2|Nd)?"),
    (
        OpKind.ARITHMETIC,
        r"Sub|Neg|Abs|Sign|Pow|Square|SquaredDifference|R?[sS]qrt|Reciprocal|Exp(m1)?|Log(1p)?"
        r"|A?([sS]in|[cC]os|[tT]an)h?|Floor(Div|Mod)?|Ceil|Round|Minimum|ClipByValue|Xlogy|L2Loss"
        r"|Sum|Mean|Prod|Max|Min|Cumsum|Cumprod|(Avg|Max)Pool(3D|V2)?|Resize.*|LRN|.*Segment.*",
    ),
)
_PATTERNS = [(kind, re.compile(pattern)) for kind, pattern in _KINDS]
# Their result is the first operand's memory.
VIEWS = frozenset(
    ("Reshape", "Identity", "ExpandDims", "Squeeze", "StopGradient", "EnsureShape", "Bitcast")
)
SLICES = frozenset(("Slice", "StridedSlice"))
READS_NOTHING = frozenset(("Shape", "ShapeN", "Rank", "Size", "ZerosLike", "OnesLike"))
SPARSE_PRODUCT = "SparseTensorDenseMatMul"  # of indices, values, a shape, and the dense factor
_GATES = {"lstm": 4, "gru": 3, "rnn_relu": 1, "rnn_tanh": 1}

Shape = tuple[int, ...]


class Element(NamedTuple):
    size_bytes: int
    is_inexact: bool
    is_complex: bool
    is_data: bool
    is_variable: bool


@functools.cache
def kind_of(name: str) -> OpKind:
    if not hasattr(tf.raw_ops, name) and not name.startswith("Xla"):
        return OpKind.OPAQUE  # a library's own operation, or a function that is already a graph
    return next((kind for kind, pattern in _PATTERNS if pattern.fullmatch(name)), OpKind.MOVE)


def cost(op: Op, attributes: tuple[Any, ...], operands: list[Any], results: list[Any]) -> None:
    if op.kind in PER_ELEMENT:
        if (made := element(results[0])).is_inexact:
            values = max(size(results[0]), size(operands[0]))
            complex_operands = (
                sum(element(t).is_complex for t in operands) if made.is_complex else 0
            )
            op.elementwise = elementwise_flops(op.kind, values, complex_operands)
    elif op.kind is OpKind.OPAQUE:
        op.uncounted = True
    elif op.kind is OpKind.FFT:
        _fft(op, operands, shape(results[0]))
    elif op.kind in _FORMULAS:
        named = dict(zip(attributes[::2], attributes[1::2], strict=True))
        _FORMULAS[op.kind](op, named, [shape(t) for t in operands], shape(results[0]))
        if element(results[0]).is_complex:
            op.flops *= COMPLEX_PRODUCT_FACTOR


def shape(tensor: Any) -> Shape:
    return tuple(tensor.shape.as_list())


def size(tensor: Any) -> int:
    return prod(shape(tensor))


def element(tensor: Any) -> Element:
    return _element(tensor.dtype)


@functools.cache
def _element(dtype: Any) -> Element:
    size_bytes = dtype.size if dtype.is_numeric or dtype.is_bool else 0
    is_inexact = dtype.is_floating or dtype.is_complex
    is_data = is_inexact or dtype.is_quantized or dtype == tf.int8
    return Element(size_bytes, is_inexact, dtype.is_complex, is_data, dtype == tf.resource)


def _product(op: Op, attributes: dict[str, Any], operands: list[Shape], result: Shape) -> None:
    if op.name == "Einsum":
        _einsum(op, _text(attributes["equation"]), operands, result)
        return
    if op.name == SPARSE_PRODUCT:
        values, dense = operands
        op.widths = result[0], dense[bool(attributes.get("adjoint_b"))], result[1]
        op.flops = 2 * prod(values) * result[1]
        return
    transposed = attributes.get("transpose_a") or attributes.get("adj_x")
    inner = operands[0][-2 if transposed else -1]
    op.widths = result[-2], inner, result[-1]
    op.flops = 2 * prod(result) * inner


def _einsum(op: Op, equation: str, operands: list[Shape], result: Shape) -> None:
    terms, _, kept = equation.partition("->")
    if len(operands) == 1:
        sums = prod(result) < prod(operands[0])
        op.kind, op.elementwise = (
            (OpKind.ARITHMETIC, prod(operands[0])) if sums else (OpKind.MOVE, 0)
        )
        return
    left, right = map(_axes, terms.split(","), operands)
    summed = [length for axis, length in left.items() if axis in right and axis not in kept]
    if not summed:
        op.kind, op.elementwise = OpKind.MULTIPLICATION, prod(result)
        return
    rows, columns = (
        prod(length for axis, length in own.items() if axis not in other)
        for own, other in ((left, right), (right, left))
    )
    op.widths = rows, prod(summed), columns
    op.flops = 2 * prod(result) * prod(summed)


def _axes(term: str, dimensions: Shape) -> dict[str, int]:
    head, _, tail = term.strip().partition("...")
    axes = dict(zip(head, dimensions, strict=False))
    return axes | dict(zip(reversed(tail), reversed(dimensions), strict=False))


def _convolution(op: Op, attributes: dict[str, Any], operands: list[Shape], result: Shape) -> None:
    kernel = result if "Filter" in op.name else operands[1]
    outer = operands[2] if "Backprop" in op.name else result
    op.flops = 2 * prod(outer) * prod(kernel[: 2 if op.name.startswith("Depthwise") else -1])
    channels_first = _text(attributes.get("data_format") or "").startswith(("NC", "CHANNELS_F"))
    op.widths = 0, 0, result[1 if channels_first else -1]


def _fft(op: Op, operands: list[Any], result: Shape) -> None:
    axes = int(op.name[-2]) if op.name.endswith("D") else 1
    is_real = "RFFT" in op.name
    length = prod(operands[1].numpy().tolist() if is_real else result[-axes:])
    op.flops = fft_flops(prod(result[:-axes]) * length, length, is_real=is_real)


def _recurrence(op: Op, attributes: dict[str, Any], operands: list[Shape], result: Shape) -> None:
    sequence, state, _, weights = operands[:4]
    tokens = prod(sequence[:-1])
    mode = _text(attributes.get("rnn_mode") or "lstm")
    batch = sequence[1 if attributes.get("time_major", True) else 0]
    gates = _GATES[mode] * prod(state) // batch
    op.flops = 2 * tokens * (prod(weights) - 2 * gates) * (2 if "Backprop" in op.name else 1)
    op.elementwise = int(PER_GATE * tokens * gates)


def _text(attribute: str | bytes) -> str:
    return attribute.decode() if isinstance(attribute, bytes) else attribute


_FORMULAS = {
    OpKind.PRODUCT: _product,
    OpKind.CONVOLUTION: _convolution,
    OpKind.RECURRENCE: _recurrence,
}
