"""Names what lies around a model's blocks: embeddings, normalisation, the head and the loss."""

from __future__ import annotations

import re
from collections.abc import Mapping

from benchtui.worker.profiling.operations import AFFINE, HEAVY, Op, OpKind, label

_LOSS = re.compile(r"_loss|_cross_entropy|CrossEntropy")
_ROOTS = ("rsqrt", "sqrt")
_SQUARES = ("pow", "square", "mul")

Users = Mapping[Op, list[Op]]


def assign_outer_groups(ops: list[Op], users: Users) -> None:
    """To those of the forward pass that no block has taken."""
    for op in ops:
        if op.kind is OpKind.NORMALISATION or op.in_normalisation:
            label([op], "normalisation")
        elif op.name.lower() in _ROOTS:
            label(_written_out_norm(op, users), "normalisation")
        elif _is_embedding(op):
            label([op], "embedding")
        elif _LOSS.search(op.name):
            label(_with_its_softmax(op), "loss")
        elif any(source.group == "loss" for source in op.sources):
            label([op], "loss")
    label(_head(ops, users), "head")
    label((op for op in ops if op.is_linear), "linear")


def _is_embedding(op: Op) -> bool:
    if op.kind is OpKind.LOOKUP:
        return bool(op.sources) and op.sources[0].of_weights
    sources = op.data_sources
    return op.kind in AFFINE and bool(sources) and all(s.group == "embedding" for s in sources)


def _written_out_norm(root: Op, users: Users) -> list[Op]:
    """The root of a mean of squares, and the scaling by it, as transformers writes RMSNorm."""
    parts = [root]
    while len(sources := parts[-1].data_sources) == 1 and sources[0].kind in AFFINE:
        parts += sources
    if len(sources) != 1 or sources[0].name.lower() != "mean":
        return []
    squares = [op for op in sources[0].data_sources if op.name.lower() in _SQUARES]
    if not squares:
        return []
    scaling = [root]
    for op in scaling:
        if op.kind is OpKind.MULTIPLICATION and any(source.of_weights for source in op.sources):
            continue  # the gain ends it
        is_factor = op.unmoved is root
        affine = (user for user in users[op] if user.kind in AFFINE)
        scaling += (user for user in affine if is_factor or len(user.data_sources) == 1)
    return [*parts, *sources, *squares, *scaling]


def _with_its_softmax(loss: Op) -> list[Op]:
    parts = [loss]
    while len(sources := parts[-1].data_sources) == 1 and sources[0].kind is OpKind.MOVE:
        parts += sources
    return [*parts, *sources] if sources and sources[0].kind is OpKind.SOFTMAX else [loss]


def _head(ops: list[Op], users: Users) -> set[Op]:
    """Linear layers that follow the model's body and lead back into none of it, and the rest on."""
    body = set(filter(_is_body, ops))
    leading_in = set(body)
    for op in reversed(ops):
        if not leading_in.isdisjoint(users[op]):
            leading_in.add(op)
    following, head = set(body), set[Op]()
    for op in ops:
        if op.group == "embedding" or not following.isdisjoint(op.sources):
            following.add(op)
            if op not in leading_in and (op.is_linear or not head.isdisjoint(op.sources)):
                head.add(op)
    return head


def _is_body(op: Op) -> bool:
    """Part of a block, or a sum on the residual stream."""
    if op.kind in HEAVY:
        return op.group != "loss" and not (op.is_linear and not op.group)
    is_sum = op.kind is OpKind.ADDITION and not op.group and len(op.data_sources) > 1
    return is_sum and len(set(op.sizes)) == 1
