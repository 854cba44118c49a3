"""What each of torch's operators is, and what it costs."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from math import prod
from typing import Any

import torch

from ...profiling.operations import PER_ELEMENT, PER_GATE, Kind, Op

# Where the left factor is among the arguments. The right one follows it.
PRODUCTS = {
    **dict.fromkeys(("mm", "bmm", "mv", "dot", "vdot", "_int_mm", "_scaled_mm", "_grouped_mm"), 0),
    **dict.fromkeys(("addmm", "baddbmm", "addbmm", "addmv", "_addmm_activation"), 1),
}
_ATTENTION = re.compile(r"_scaled_dot_product_(?!.*backward).*|flex_attention")
_FUSED_GRADIENT = re.compile(
    r"(_scaled_dot_product_.*|flex_attention|mkldnn_rnn_layer|_cudnn_rnn|miopen_rnn|lstm_mps)"
    r"_backward"
)
# The first that matches the whole of a name decides.
_KINDS = (
    (Kind.CONVOLUTION, "_?convolution(_backward)?(_overrideable)?"),
    (Kind.RECURRENCE, "mkldnn_rnn_layer|_cudnn_rnn|miopen_rnn|_lstm_mps"),
    (Kind.ARITHMETIC, "linalg_vector_norm|linalg_cross|_thnn_fused_.*_cell"),
    (Kind.MOVE, "_cudnn_rnn_flatten_weight|_linalg_check_errors|_fused_sdp_choice|.*convert.*"),
    (
        Kind.OPAQUE,
        "_?linalg_.*|_?fft_.*|.*(mm|matmul|linear|attention|cdist|pdist|ctc_loss)(_.*)?"
        "|.*conv.*|.*solve.*|cholesky.*|_euclidean_dist|_transformer_.*|geqrf|ormqr|quantized_.*",
    ),
    (Kind.SOFTMAX, "_(safe_|log_|masked_)?softmax"),
    (Kind.NORMALISATION, ".*(layer|batch|group|rms)_norm(?!.*backward).*"),
    (Kind.ACTIVATION, ".*elu6?|silu|mish|glu|.*tanh|.*sigmoid|hardswish|softplus|erfc?|clamp.*"),
    (Kind.ACTIVATION, "threshold|_prelu_kernel|maximum"),
    (Kind.ADDITION, "add"),
    (Kind.MULTIPLICATION, "mul|div|native_dropout"),
    (Kind.RANDOM, "bernoulli|rand.*|normal|uniform"),
    (Kind.LOOKUP, "embedding|_embedding_bag.*|index_select|index|gather"),
    (Kind.MOVE, "clone|copy|_to_copy|where|masked_fill|fill|zero"),
    (Kind.ARITHMETIC, "a?(max|min)|sum|mean|prod|var.*|std.*|cumsum|logsumexp|.*pool.*|.*_loss.*"),
)
_READS_NOTHING = re.compile(r".*_like|new_.*")


@dataclass(frozen=True)
class Rule:
    name: str
    kind: Kind
    is_attention: bool = False
    is_fused_gradient: bool = False
    is_composite: bool = False  # autograd takes these apart, unless it is switched off altogether
    is_view: bool = False
    reads: bool = True


@functools.cache
def rule_for(func: Any) -> Rule:
    namespace, _, name = func.name().rpartition("::")
    name = name.partition(".")[0]
    base = name.removesuffix("_")
    if _FUSED_GRADIENT.fullmatch(base):
        return Rule(name, Kind.OPAQUE, is_fused_gradient=True)
    if _ATTENTION.fullmatch(base):
        return Rule(name, Kind.PRODUCT, is_attention=True)
    if namespace in ("prim", "profiler"):
        return Rule(name, Kind.MOVE, reads=False)
    if not namespace:
        return Rule(name, Kind.OPAQUE)
    composite = func.has_kernel_for_dispatch_key(torch.DispatchKey.CompositeImplicitAutograd)
    if namespace != "aten":
        return Rule(f"{namespace}::{name}", Kind.OPAQUE, is_composite=composite)
    return Rule(
        name,
        _kind(base, func),
        is_composite=composite,
        is_view=func.is_view or base == "_unsafe_view",
        reads=not _READS_NOTHING.fullmatch(base),
    )


def _kind(name: str, func: Any) -> Kind:
    if name in PRODUCTS:
        return Kind.PRODUCT
    if name.lstrip("_").startswith("upsample"):  # "bilinear" is no matrix product
        return Kind.ARITHMETIC
    for kind, pattern in _KINDS:
        if re.fullmatch(pattern, name):
            return kind
    return Kind.ARITHMETIC if torch.Tag.pointwise in func.tags else Kind.MOVE


def cost_elements(op: Op, operands: list[torch.Tensor], results: list[torch.Tensor]) -> None:
    if results and (results[0].is_floating_point() or results[0].is_complex()):
        # This loss picks one value for each label.
        read = operands[1:2] if op.name.startswith("nll_loss") else operands[:1]
        op.elementwise = PER_ELEMENT[op.kind] * max(t.numel() for t in (results[0], *read))


def cost_product(op: Op, left: torch.Tensor, right: torch.Tensor, result: torch.Tensor) -> None:
    inner, columns = left.shape[-1], right.shape[-1] if right.dim() > 1 else 1
    op.widths = left.shape[-2] if left.dim() > 1 else 1, inner, columns
    op.flops = 2 * left.numel() * columns
    if op.name == "_grouped_mm" and left.dim() > right.dim():
        op.flops //= left.shape[0]  # each group takes its own columns
    op.elementwise = result.numel() * PRODUCTS[op.name.removesuffix("_")]


def cost_convolution(op: Op, args: tuple[Any, ...], result: Any) -> None:
    """torch's own formula counts a grouped convolution's weight gradient once for each group."""
    if "backward" in op.name:
        outer, image, weight = args[:3]
        transposed, passes = args[6 if "overrideable" in op.name else 7], sum(args[-1][:2])
    else:
        outer, (image, weight, bias), transposed, passes = result, args[:3], args[6], 1
        op.elementwise = 0 if bias is None else result.numel()
        op.widths = 0, 0, result.shape[1]
    op.flops = passes * 2 * (image if transposed else outer).numel() * prod(weight.shape[1:])


def cost_recurrence(op: Op, args: tuple[Any, ...]) -> int:
    """Returns the FLOPs of its gradient. torch's own counter has neither."""
    sequence = args[0]
    if op.name == "mkldnn_rnn_layer":  # one layer in one direction
        matrices, state, directions = [*args[1:3]], args[5], 1
    else:
        weights, state = (args[2], args[1][0]) if op.name == "_lstm_mps" else (args[1], args[4])
        matrices = [weight for weight in weights if weight.dim() == 2]
        bidirectional = args[7] if op.name == "_lstm_mps" else args[13 - (op.name == "miopen_rnn")]
        directions = 1 + bidirectional
    tokens = sequence.numel() // sequence.shape[-1]
    op.flops = 2 * tokens * sum(matrix.numel() for matrix in matrices)
    op.elementwise = PER_GATE * tokens * sum(matrix.shape[0] for matrix in matrices) // 2
    gradient = op.flops + 2 * tokens * sum(m.numel() for m in matrices if m.requires_grad)
    if not sequence.requires_grad:
        gradient -= 2 * tokens * directions * matrices[0].numel()
    if not state.requires_grad:
        gradient -= 2 * state.shape[-2] * sum(matrix.numel() for matrix in matrices[1::2])
    return int(gradient)


def cost_attention(parts: list[Op], query: Any, key: Any, value: Any) -> list[int]:
    """Returns the FLOPs of each part's gradient, without the scores that a kernel recomputes."""
    scores, softmax, context = parts
    pairs = query.numel() // query.shape[-1] * key.shape[-2]
    scores.flops, context.flops = 2 * pairs * query.shape[-1], 2 * pairs * value.shape[-1]
    softmax.elementwise = PER_ELEMENT[Kind.SOFTMAX] * pairs
    factors = query.requires_grad + key.requires_grad
    return [scores.flops * factors, 0, context.flops * (bool(factors) + value.requires_grad)]


def cost_by_registry(op: Op, func: Any, args: Any, kwargs: Any, result: Any) -> None:
    """torch knows more of its own operators, and those whose authors registered a formula."""
    from torch.utils.flop_counter import flop_registry

    formula = flop_registry.get(getattr(func, "overloadpacket", func))
    if formula is None:
        op.uncounted = True
    else:
        op.flops = int(formula(*args, **kwargs, out_val=result))
