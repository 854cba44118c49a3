"""What each of torch's operators is, and what it costs."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from math import prod
from typing import Any

import torch

from benchtui.worker.profiling.operations import (
    COMPLEX_PRODUCT_FACTOR,
    PER_ELEMENT,
    PER_GATE,
    Op,
    OpKind,
    elementwise_flops,
    fft_flops,
)
from benchtui.worker.runtimes.torch import torch_internals
from benchtui.worker.runtimes.torch.tensor_parts import is_sparse, stored_values

# These take their right factor as a layer keeps it, with a row for each output, perhaps packed.
LINEAR = (
    "linear",  # taken apart before it gets here, except on an Apple GPU and for nested tensors
    "mkldnn_linear",
    "_weight_int8pack_mm",
    "_weight_int4pack_mm",
    "_weight_int4pack_mm_for_cpu",
    "_dyn_quant_matmul_4bit",
)
# Where the left factor is among the arguments. The right one follows it.
PRODUCTS = {
    **dict.fromkeys(("mm", "bmm", "mv", "dot", "vdot", "_int_mm", "_scaled_mm", "_grouped_mm"), 0),
    **dict.fromkeys(("matmul", *LINEAR), 0),
    **dict.fromkeys(("addmm", "baddbmm", "addbmm", "addmv", "_addmm_activation"), 1),
    "_sparse_addmm": 1,
}
_ATTENTION = re.compile(r"_scaled_dot_product_(?!.*backward).*|flex_attention")
_FUSED_GRADIENT = re.compile(
    r"(_scaled_dot_product_.*|flex_attention|mkldnn_rnn_layer|_cudnn_rnn|miopen_rnn|lstm_mps"
    r"|linear|matmul)_backward"
)
# The first that matches the whole of a name decides.
_KINDS = (
    (OpKind.CONVOLUTION, "_?convolution(_backward)?(_overrideable)?|mkldnn_convolution"),
    (OpKind.FFT, "_fft_(r2c|c2r|c2c)"),
    (OpKind.RECURRENCE, "mkldnn_rnn_layer|_cudnn_rnn|miopen_rnn|_lstm_mps"),
    (OpKind.ARITHMETIC, "linalg_vector_norm|linalg_cross|_thnn_fused_.*_cell"),
    (OpKind.MOVE, "_cudnn_rnn_flatten_weight|_linalg_check_errors|_fused_sdp_choice|.*convert.*"),
    (
        OpKind.OPAQUE,
        "_?linalg_.*|_?fft_.*|.*(mm|matmul|linear|attention|cdist|pdist|ctc_loss)(_.*)?"
        "|.*conv.*|.*solve.*|cholesky.*|_euclidean_dist|_transformer_.*|geqrf|ormqr|.*(lstm|gru|rnn).*",
    ),
    (OpKind.SOFTMAX, "_?(safe_|log_|masked_)?softmax"),
    (OpKind.NORMALISATION, ".*(layer|batch|group|rms)_norm(?!.*backward).*"),
    (OpKind.ACTIVATION, ".*elu6?|silu|mish|glu|.*tanh|.*sigmoid|hardswish|softplus|erfc?|clamp.*"),
    (OpKind.ACTIVATION, "threshold|_prelu_kernel|maximum"),
    (OpKind.ADDITION, "add"),
    (OpKind.MULTIPLICATION, "mul|div|native_dropout"),
    (OpKind.RANDOM, "bernoulli|rand.*|normal|uniform"),
    (OpKind.LOOKUP, "embedding|_embedding_bag.*|index_select|index|gather"),
    (OpKind.MOVE, "clone|copy|_to_copy|where|masked_fill|fill|zero"),
    (
        OpKind.ARITHMETIC,
        "a?(max|min)|sum|mean|prod|var.*|std.*|cumsum|logsumexp|.*pool.*|.*_loss.*",
    ),
)
_PATTERNS = [(kind, re.compile(pattern)) for kind, pattern in _KINDS]
# torch.ao's operators, which are handed their weights in an opaque object.
_PACKED_KINDS = (
    (OpKind.PRODUCT, "quantized::linear(?!.*pack).*"),
    (OpKind.CONVOLUTION, r"quantized::conv(_transpose)?\dd(_add)?(_relu)?(_dynamic)?"),
    (OpKind.RECURRENCE, "quantized::.*_cell_dynamic|aten::quantized_(lstm|gru)"),
    (OpKind.LOOKUP, "quantized::embedding_(bag_)?(byte|4bit)"),
)
_KNOWN_NAMESPACES = ("aten", "quantized", "quantized_decomposed")
_DEFORMABLE = re.compile(r"torchvision::_?deform_conv2d(_backward)?")
_PER_SAMPLE = 7  # bilinear interpolation: four products and three sums
_READS_NOTHING = re.compile(r".*_like|new_.*")


@dataclass(frozen=True)
class Rule:
    name: str
    kind: OpKind
    is_attention: bool = False
    is_fused_gradient: bool = False
    is_composite: bool = False  # autograd takes these apart, unless it is switched off altogether
    is_packed: bool = False
    is_operator: bool = True  # as against a query, or one that takes a function
    is_view: bool = False
    reads: bool = True


@functools.cache
def rule_for(func: Any) -> Rule:
    namespace, _, name = func.name().rpartition("::")
    name = name.partition(".")[0]
    base = name.removesuffix("_")
    if _FUSED_GRADIENT.fullmatch(base):
        return Rule(name, OpKind.OPAQUE, is_fused_gradient=True, is_operator=bool(namespace))
    if _ATTENTION.fullmatch(base):
        return Rule(name, OpKind.PRODUCT, is_attention=True, is_operator=bool(namespace))
    if not namespace:
        return Rule(name, OpKind.OPAQUE, is_operator=False)
    if namespace in ("prim", "profiler") or not _is_dispatched(func):
        return Rule(name, OpKind.MOVE, is_operator=False, reads=False)
    for kind, pattern in _PACKED_KINDS:
        if re.fullmatch(pattern, f"{namespace}::{name}"):
            return Rule(name, kind, is_packed=True)
    if _DEFORMABLE.fullmatch(f"{namespace}::{name}"):
        return Rule(name, OpKind.CONVOLUTION)
    has_kernel, keys = func.has_kernel_for_dispatch_key, torch.DispatchKey
    composite = has_kernel(keys.CompositeImplicitAutograd) and not (
        base in PRODUCTS or has_kernel(keys.CPU) or has_kernel(keys.CUDA)
    )
    if namespace not in _KNOWN_NAMESPACES:
        return Rule(f"{namespace}::{name}", OpKind.OPAQUE, is_composite=composite)
    return Rule(
        name,
        _kind(base, func),
        is_composite=composite,
        is_view=func.is_view or base == "_unsafe_view",
        reads=not _READS_NOTHING.fullmatch(base),
    )


def _is_dispatched(func: Any) -> bool:
    """A tensor subclass is asked for its shape by operators that the dispatcher does not know."""
    try:
        func.has_kernel_for_dispatch_key(torch.DispatchKey.CPU)
    except RuntimeError:
        return False
    return True


def _kind(name: str, func: Any) -> OpKind:
    if name in PRODUCTS:
        return OpKind.PRODUCT
    if name.lstrip("_").startswith("upsample"):  # "bilinear" is no matrix product
        return OpKind.ARITHMETIC
    for kind, pattern in _PATTERNS:
        if pattern.fullmatch(name):
            return kind
    return OpKind.ARITHMETIC if torch.Tag.pointwise in func.tags else OpKind.MOVE


def cost_elements(op: Op, operands: list[torch.Tensor], results: list[torch.Tensor]) -> None:
    if not results:
        return
    is_complex = results[0].is_complex()
    if is_complex or results[0].is_floating_point():
        # This loss picks one value for each label.
        read = operands[1:2] if op.name.startswith("nll_loss") else operands[:1]
        values = max(map(stored_values, (results[0], *read)))
        complex_operands = max(1, sum(t.is_complex() for t in operands)) if is_complex else 0
        op.elementwise = elementwise_flops(op.kind, values, complex_operands)


def cost_product(op: Op, left: Any, right: Any, result: Any, *, has_addend: bool) -> None:
    for factor, product in _members(left, result):
        inner = factor.shape[-1]
        columns = product.shape[-1] if right.dim() > 1 or op.name in LINEAR else 1
        op.widths = factor.shape[-2] if factor.dim() > 1 else 1, inner, columns
        # A matmul may broadcast its left factor, where others may sum over their batch.
        is_matmul = op.name == "matmul"
        op.flops += 2 * (product.numel() * inner if is_matmul else factor.numel() * columns)
    if op.name == "_grouped_mm" and left.dim() > right.dim():
        op.flops //= left.shape[0]  # each group takes its own columns
    if is_sparse(left) and is_sparse(right):
        op.flops, op.uncounted = 0, True  # the work depends on where their values meet
    for factor in filter(is_sparse, (left, right)):
        op.flops = op.flops * stored_values(factor) // (factor.numel() or 1)
    if result.is_complex():
        op.flops *= COMPLEX_PRODUCT_FACTOR
    if has_addend:
        op.elementwise = elementwise_flops(OpKind.ADDITION, result.numel(), result.is_complex())


def cost_convolution(op: Op, given: dict[str, Any], result: Any) -> None:
    """torch's own formula counts a grouped convolution's weight gradient once for each group."""
    if "grad_output" in given:
        outer, passes = given["grad_output"], sum(given["output_mask"][:2])
    elif "grad" in given:  # a deformable one's, which has no mask of what is needed
        sampled = (given[name].requires_grad for name in ("input", "offset", "mask"))
        outer, passes = given["grad"], given["weight"].requires_grad + any(sampled)
    else:
        outer, passes = result, 1
        op.elementwise = 0 if given.get("bias") is None else result.numel()
        op.widths = 0, 0, result.shape[1]
        if "offset" in given:
            samples = result.numel() // result.shape[1] * given["input"].shape[1]
            samples *= prod(given["weight"].shape[2:])
            op.elementwise += (_PER_SAMPLE + given["use_mask"]) * samples
    positions = given["input"] if given.get("transposed") else outer
    op.flops = passes * 2 * positions.numel() * prod(given["weight"].shape[1:])


def cost_fft(op: Op, data: Any, axes: list[int], result: Any) -> None:
    signal = result if op.name == "_fft_c2r" else data  # the other side may be only half
    length = prod(signal.shape[axis] for axis in axes)
    op.flops = fft_flops(signal.numel(), length, is_real=not signal.is_complex())


def cost_packed(op: Op, shapes: list[Any], data: Any, result: Any) -> None:
    """`shapes` are those of the weights and biases that it was handed."""
    kernels = [shape for shape in shapes if len(shape) > 1]
    if op.kind is OpKind.CONVOLUTION:
        positions = data if "transpose" in op.name else result
        op.flops = 2 * positions.numel() * prod(kernels[0][1:])
        op.widths = 0, 0, result.shape[1]
    elif op.kind is not OpKind.LOOKUP:
        tokens = data.numel() // data.shape[-1]
        op.flops = 2 * tokens * sum(map(prod, kernels))
        op.widths = tokens, data.shape[-1], result.shape[-1]
    if op.kind is OpKind.RECURRENCE:
        op.elementwise = int(PER_GATE * tokens * sum(kernel[0] for kernel in kernels[::2]))
    elif len(shapes) > len(kernels) and result.is_floating_point():
        op.elementwise = result.numel()


def cost_recurrence(op: Op, given: dict[str, Any]) -> int:
    """Returns the FLOPs of its gradient. torch's own counter has neither."""
    sequence = given["input"]
    if op.name == "mkldnn_rnn_layer":  # one layer in one direction
        layers, state, directions = [[given["weight0"], given["weight1"]]], given["hx_"], 1
    else:
        state = given["hx"][0] if op.name == "_lstm_mps" else given["hx"]
        directions = 1 + given["bidirectional"]
        weights = given.get("weight") or given["params"]
        layers = _matrices_by_layer(weights, directions * given["num_layers"])
    matrices = [matrix for layer in layers for matrix in layer]
    of_states = sum(layer[1].numel() for layer in layers)
    tokens = sequence.numel() // sequence.shape[-1]
    op.flops = 2 * tokens * sum(matrix.numel() for matrix in matrices)
    op.elementwise = int(PER_GATE * tokens * (of_states // state.shape[-1]))
    gradient = op.flops + 2 * tokens * sum(m.numel() for m in matrices if m.requires_grad)
    if not sequence.requires_grad:
        gradient -= 2 * tokens * directions * matrices[0].numel()
    if not state.requires_grad:
        gradient -= 2 * state.shape[-2] * of_states
    return int(gradient)


def _matrices_by_layer(weights: list[Any], layers: int) -> list[list[Any]]:
    """The input's, the state's and any projection's, without the two biases before the last.

    Only its place tells a bias, since CUDA's autocast hands each weight over as one column.
    """
    size = len(weights) // layers
    groups = (weights[start : start + size] for start in range(0, len(weights), size))
    return [[*group[:2], *group[size - size % 2 :]] for group in groups]


def cost_attention(parts: list[Op], query: Any, key: Any, value: Any) -> list[int]:
    """Returns the FLOPs of each part's gradient, without the scores that a kernel recomputes."""
    scores, softmax, context = parts
    pairs = sum(q.numel() // q.shape[-1] * k.shape[-2] for q, k in _members(query, key))
    scores.flops, context.flops = 2 * pairs * query.size(-1), 2 * pairs * value.size(-1)
    softmax.elementwise = PER_ELEMENT[OpKind.SOFTMAX] * pairs
    # Each factor that needs a gradient costs the product once more.
    of_scores = query.requires_grad, key.requires_grad
    of_context = any(of_scores), value.requires_grad
    return [scores.flops * sum(of_scores), 0, context.flops * sum(of_context)]


def _members(first: Any, second: Any) -> list[tuple[Any, Any]]:
    """The members of nested tensors each have a shape of their own."""
    if first.is_nested or second.is_nested:
        return list(zip(first.unbind(), second.unbind(), strict=True))
    return [(first, second)]


def cost_by_registry(op: Op, func: Any, args: Any, kwargs: Any, result: Any) -> None:
    """torch knows more of its own operators, and those whose authors registered a formula."""
    formula = torch_internals.FLOP_FORMULAS.get().get(getattr(func, "overloadpacket", func))
    if formula is None:
        op.uncounted = True
    else:
        op.flops = int(formula(*args, **kwargs, out_val=result))
