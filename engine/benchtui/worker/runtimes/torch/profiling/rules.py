"""What each of torch's operators is, and what it costs."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from math import prod
from typing import Any

import torch

from benchtui.worker.profiling.operations import PER_ELEMENT, PER_GATE, Op, OpKind
from benchtui.worker.runtimes.torch import torch_internals

# Where the left factor is among the arguments. The right one follows it.
PRODUCTS = {
    **dict.fromkeys(("mm", "bmm", "mv", "dot", "vdot", "_int_mm", "_scaled_mm", "_grouped_mm"), 0),
    "linear": 0,  # taken apart before it gets here, except on an Apple GPU
    **dict.fromkeys(("addmm", "baddbmm", "addbmm", "addmv", "_addmm_activation"), 1),
}
_ATTENTION = re.compile(r"_scaled_dot_product_(?!.*backward).*|flex_attention")
_FUSED_GRADIENT = re.compile(
    r"(_scaled_dot_product_.*|flex_attention|mkldnn_rnn_layer|_cudnn_rnn|miopen_rnn|lstm_mps"
    r"|linear)_backward"
)
# The first that matches the whole of a name decides.
_KINDS = (
    (OpKind.CONVOLUTION, "_?convolution(_backward)?(_overrideable)?"),
    (OpKind.RECURRENCE, "mkldnn_rnn_layer|_cudnn_rnn|miopen_rnn|_lstm_mps"),
    (OpKind.ARITHMETIC, "linalg_vector_norm|linalg_cross|_thnn_fused_.*_cell"),
    (OpKind.MOVE, "_cudnn_rnn_flatten_weight|_linalg_check_errors|_fused_sdp_choice|.*convert.*"),
    (
        OpKind.OPAQUE,
        "_?linalg_.*|_?fft_.*|.*(mm|matmul|linear|attention|cdist|pdist|ctc_loss)(_.*)?"
        "|.*conv.*|.*solve.*|cholesky.*|_euclidean_dist|_transformer_.*|geqrf|ormqr|quantized_.*",
    ),
    (OpKind.SOFTMAX, "_(safe_|log_|masked_)?softmax"),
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
_READS_NOTHING = re.compile(r".*_like|new_.*")


@dataclass(frozen=True)
class Rule:
    name: str
    kind: OpKind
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
        return Rule(name, OpKind.OPAQUE, is_fused_gradient=True)
    if _ATTENTION.fullmatch(base):
        return Rule(name, OpKind.PRODUCT, is_attention=True)
    if namespace in ("prim", "profiler"):
        return Rule(name, OpKind.MOVE, reads=False)
    if not namespace:
        return Rule(name, OpKind.OPAQUE)
    has_kernel, keys = func.has_kernel_for_dispatch_key, torch.DispatchKey
    composite = has_kernel(keys.CompositeImplicitAutograd) and not (
        base in PRODUCTS or has_kernel(keys.CPU) or has_kernel(keys.CUDA)
    )
    if namespace != "aten":
        return Rule(f"{namespace}::{name}", OpKind.OPAQUE, is_composite=composite)
    return Rule(
        name,
        _kind(base, func),
        is_composite=composite,
        is_view=func.is_view or base == "_unsafe_view",
        reads=not _READS_NOTHING.fullmatch(base),
    )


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
    if results and (results[0].is_floating_point() or results[0].is_complex()):
        # This loss picks one value for each label.
        read = operands[1:2] if op.name.startswith("nll_loss") else operands[:1]
        op.elementwise = PER_ELEMENT[op.kind] * max(t.numel() for t in (results[0], *read))


def cost_product(op: Op, left: Any, right: Any, result: Any, *, has_addend: bool) -> None:
    columns = right.shape[0 if op.name == "linear" else -1] if right.dim() > 1 else 1
    op.widths = left.shape[-2] if left.dim() > 1 else 1, left.shape[-1], columns
    op.flops = 2 * left.numel() * columns
    if op.name == "_grouped_mm" and left.dim() > right.dim():
        op.flops //= left.shape[0]  # each group takes its own columns
    op.elementwise = result.numel() if has_addend else 0


def cost_convolution(op: Op, given: dict[str, Any], result: Any) -> None:
    """torch's own formula counts a grouped convolution's weight gradient once for each group."""
    if "grad_output" in given:
        outer, passes = given["grad_output"], sum(given["output_mask"][:2])
    else:
        outer, passes = result, 1
        op.elementwise = 0 if given["bias"] is None else result.numel()
        op.widths = 0, 0, result.shape[1]
    positions = given["input"] if given["transposed"] else outer
    op.flops = passes * 2 * positions.numel() * prod(given["weight"].shape[1:])


def cost_recurrence(op: Op, given: dict[str, Any]) -> int:
    """Returns the FLOPs of its gradient. torch's own counter has neither."""
    sequence = given["input"]
    if op.name == "mkldnn_rnn_layer":  # one layer in one direction
        matrices, state, directions = [given["weight0"], given["weight1"]], given["hx_"], 1
    else:
        matrices = [
            weight for weight in given.get("weight") or given["params"] if weight.dim() == 2
        ]
        state = given["hx"][0] if op.name == "_lstm_mps" else given["hx"]
        directions = 1 + given["bidirectional"]
    tokens = sequence.numel() // sequence.shape[-1]
    op.flops = 2 * tokens * sum(matrix.numel() for matrix in matrices)
    op.elementwise = int(PER_GATE * tokens * sum(matrix.shape[0] for matrix in matrices[::2]))
    gradient = op.flops + 2 * tokens * sum(m.numel() for m in matrices if m.requires_grad)
    if not sequence.requires_grad:
        gradient -= 2 * tokens * directions * matrices[0].numel()
    if not state.requires_grad:
        gradient -= 2 * state.shape[-2] * sum(matrix.numel() for matrix in matrices[1::2])
    return int(gradient)


def by_name(func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    names = (argument.name for argument in torch_internals.OPERATOR_SCHEMA.of(func).arguments)
    return dict(zip(names, args, strict=False)) | kwargs


def cost_attention(parts: list[Op], query: Any, key: Any, value: Any) -> list[int]:
    """Returns the FLOPs of each part's gradient, without the scores that a kernel recomputes."""
    scores, softmax, context = parts
    pairs = query.numel() // query.shape[-1] * key.shape[-2]
    scores.flops, context.flops = 2 * pairs * query.shape[-1], 2 * pairs * value.shape[-1]
    softmax.elementwise = PER_ELEMENT[OpKind.SOFTMAX] * pairs
    # Each factor that needs a gradient costs the product once more.
    of_scores = query.requires_grad, key.requires_grad
    of_context = any(of_scores), value.requires_grad
    return [scores.flops * sum(of_scores), 0, context.flops * sum(of_context)]


def cost_by_registry(op: Op, func: Any, args: Any, kwargs: Any, result: Any) -> None:
    """torch knows more of its own operators, and those whose authors registered a formula."""
    formula = torch_internals.FLOP_FORMULAS.get().get(getattr(func, "overloadpacket", func))
    if formula is None:
        op.uncounted = True
    else:
        op.flops = int(formula(*args, **kwargs, out_val=result))
