"""Sorts operations into attention, feed-forward, the head, the loss and so on.

The rules read the flow of data, and never a layer's name, so they hold for any model.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, permutations

from benchtui.worker.profiling.operations import AFFINE, HEAVY, PER_ELEMENT, Op, OpKind, label
from benchtui.worker.profiling.outer_groups import assign_outer_groups

# Where an operation's element-wise work goes, such as a projection's bias.
ELEMENTWISE_GROUPS = {
    "attention_projection": "attention_other",
    "attention_scores": "attention_other",
    "attention_context": "attention_other",
    "ffn_matmul": "ffn_other",
    "conv": "other",
}
# A search that passes this many operations has left its block, along the residual stream.
_REACH = 64
_GROUPS_OF_KINDS = {OpKind.CONVOLUTION: "conv", OpKind.RECURRENCE: "recurrent", OpKind.FFT: "fft"}

Neighbours = Callable[[Op], Iterable[Op]]


def assign_groups(ops: list[Op]) -> None:
    label((op for op in ops if op.in_loss), "loss")
    flow = [op for op in ops if op.is_forward and op.kind is not OpKind.PYTHON and not op.in_loss]
    adapted = _detach_adapters(flow)
    flow = [op for op in flow if op not in adapted]
    _Flow(flow).assign()
    _group_recomputed(flow)
    for op, layer in adapted.items():
        op.group = layer.group
    last = "other"
    for op in ops:
        if op.origin is not None:
            op.group = op.origin.group
        op.group = last = op.group or (last if op.kind is OpKind.PYTHON else "other")


def _detach_adapters(ops: list[Op]) -> dict[Op, Op]:
    """Takes LoRA's side paths out of the flow. Gives each of their operations' main layer."""
    adapted: dict[Op, Op] = {}
    for addition in ops:
        if addition.kind is not OpKind.ADDITION or len(addition.sources) != 2:
            continue
        for main, side in permutations(addition.sources):
            layer, path = _chain(main)[-1], _chain(side)
            if not (layer.is_linear and (up := path[-1]).is_linear):
                continue
            path += _chain(_input_of(up))
            if (
                (down := path[-1]).is_linear
                and _out_width(down) < down.widths[1] == layer.widths[1]
                and _out_width(up) == _out_width(layer)
            ):
                adapted |= dict.fromkeys(path, layer)
                addition.sources = [main]
                break
    return adapted


def _chain(op: Op) -> list[Op]:
    """This, and what it is a scaled, shifted or reshaped copy of, back to the first."""
    chain = [op]
    while op.kind in AFFINE and len(sources := op.data_sources) == 1:
        chain.append(op := sources[0])
    return chain


def _group_recomputed(ops: list[Op]) -> None:
    """A checkpoint stops once it has what the gradients need, often inside a feed-forward block."""
    groups: defaultdict[object, set[str]] = defaultdict(set)
    for op in ops:
        alike = groups[op.row, op.name, op.widths, tuple(op.sizes)]
        if op.phase == "forward":
            alike.add(op.group)
        elif len(alike) == 1 and not op.group:
            (op.group,) = alike


class _Flow:
    def __init__(self, ops: list[Op]) -> None:
        self._ops = ops
        self._users: defaultdict[Op, list[Op]] = defaultdict(list)
        for op in ops:
            for source in op.sources:
                self._users[source].append(op)

    def assign(self) -> None:
        cores = [self._attention_core(op) for op in self._ops if op.kind is OpKind.SOFTMAX]
        products = [product for core in cores for product in core]
        outputs = {
            linear
            for product in products
            if product.group == "attention_context"
            for linear in self._output_projections(product)
        }
        for op in self._ops:
            if op.kind in _GROUPS_OF_KINDS:
                op.group = _GROUPS_OF_KINDS[op.kind]
            elif op.is_linear and op not in outputs and not op.group:
                _feed_forward(op, outputs)
        label(outputs, "attention_projection")
        for product in products:
            _input_projections(product)
        assign_outer_groups([op for op in self._ops if op.phase == "forward"], self._users)
        for op in self._ops:
            if op.kind is OpKind.ADDITION and (layer := _biased_by(op)):
                op.group = layer.group
        for op in reversed(self._ops):
            if op.of_weights and self._users[op]:
                op.group = self._users[op][0].group

    def _attention_core(self, softmax: Op) -> list[Op]:
        """A product, a softmax, and a product with something that is not a weight."""
        after = _search(softmax, self._users.__getitem__, _REACH)
        contexts = [op for op in after if op.kind is OpKind.PRODUCT and not op.is_linear]
        if not contexts:
            return []
        before = _search(softmax, _open_sources)
        products = [op for op in before if op.kind is OpKind.PRODUCT]
        scores = [op for op in products if not op.is_linear] or products
        if not scores:
            return []
        softmax.group = "attention_softmax"
        label(scores, "attention_scores")
        label(contexts, "attention_context")
        # Scaling, masking and dropout are written in many ways, and count once for each score.
        for op in (*before, *after):
            if op.kind not in HEAVY and not op.group:
                op.group, op.elementwise = "attention_other", 0
        scores[0].elementwise = softmax.elementwise // PER_ELEMENT[OpKind.SOFTMAX]
        return [*scores, *contexts]

    def _output_projections(self, context: Op) -> list[Op]:
        def users(op: Op) -> Iterator[Op]:
            passing = (OpKind.MOVE, OpKind.MULTIPLICATION, OpKind.PRODUCT)
            return (user for user in self._users[op] if user.kind in passing)

        found = _search(context, users, _REACH)
        label((op for op in found if op.kind is not OpKind.PRODUCT), "attention_other")
        return [op for op in found if op.is_linear]


def _input_projections(product: Op) -> None:
    found = _search(product, _open_sources)
    label((op for op in found if op.is_linear), "attention_projection")
    for op in sorted((op for op in found if op.kind not in HEAVY), key=lambda op: op.lap):
        if op.kind is OpKind.MULTIPLICATION and len(op.sources) == 1:
            op.elementwise = 0  # the scaling of the scores, done early
        if any(source.group.startswith("attention") for source in op.sources):
            op.group = "attention_other"


def _feed_forward(last: Op, output_projections: set[Op]) -> None:
    """Linear layers on one input, an activation, and a linear layer back to that input's width."""
    firsts: list[Op] = []
    between: list[Op] = []
    for op in _walk(last, lambda op: op.data_sources):
        if op.kind in (OpKind.INPUT, OpKind.LOOKUP) or len(between) > _REACH:
            return
        if op.kind not in HEAVY:
            between.append(op)
            continue
        if not op.is_linear or op.widths[1] != _out_width(last):
            return
        if firsts and _input_of(op) is not _input_of(firsts[0]):
            return
        if op in output_projections and op.widths[1] == _out_width(op):
            return
        firsts.append(op)
    if firsts and any(op.kind is OpKind.ACTIVATION for op in between):
        label([*firsts, last], "ffn_matmul")
        label(between, "ffn_other")


def _biased_by(addition: Op) -> Op | None:
    """The layer that this adds a bias to. Other kernels do that within the product."""
    if len(addition.sources) != 2:
        return None
    for data, bias in ((0, 1), (1, 0)):
        layer = addition.sources[data].unmoved
        fits = layer.kind in HEAVY and addition.sizes[bias] == _out_width(layer)
        if fits and addition.sources[bias].of_weights:
            return layer
    return None


def _walk(start: Op, neighbours: Neighbours) -> Iterator[Op]:
    """The operations up to and including the nearest heavy ones, the nearest first."""
    seen, pending = {start}, [start]
    for op in pending:
        for neighbour in neighbours(op):
            if neighbour not in seen:
                seen.add(neighbour)
                yield neighbour
                if neighbour.kind not in HEAVY:
                    pending.append(neighbour)


def _search(start: Op, neighbours: Neighbours, limit: int | None = None) -> list[Op]:
    return list(islice(_walk(start, neighbours), limit))


def _open_sources(op: Op) -> Iterator[Op]:
    return (s for s in op.data_sources if not s.group and s.kind is not OpKind.INPUT)


def _out_width(op: Op) -> int:
    weight_first = op.kind is OpKind.PRODUCT and not op.sources[1].of_weights
    return op.widths[0 if weight_first else 2]


def _input_of(linear: Op) -> Op:
    return linear.sources[0 if linear.sources[1].of_weights else 1].unmoved
