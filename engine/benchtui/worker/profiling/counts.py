"""FLOPs, parameters and memory, from a recording whose operations have their groups."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter

from benchtui.spec.profile import GROUPS, Counts, Flops, Layer
from benchtui.spec.records import Memory
from benchtui.worker.profiling.groups import ELEMENTWISE_GROUPS
from benchtui.worker.profiling.operations import GRADIENT_FACTOR, PER_UPDATED_VALUE, Op
from benchtui.worker.profiling.recording import Recording
from benchtui.worker.profiling.tensor_lifetimes import Block
from benchtui.worker.profiling.tree import Row


def count(recording: Recording, optimizer: str | None, new_tokens: int) -> Counts:
    """If fewer than `new_tokens` were recorded, the last stands for those that were not."""
    ends = _token_ends(recording) if new_tokens else []
    missing = max(0, new_tokens - len(ends)) if len(ends) > 1 else 0
    rows = {
        row: Layer(name=row.name, depth=row.depth, kind=row.kind, parameters=row.parameters)
        for row in recording.tree.root.descent()
    }
    root = rows[recording.tree.root]
    groups = dict.fromkeys(GROUPS, 0)
    for op in recording.ops:
        if op.row is not None and (op.flops or op.elementwise):
            times = 1 + missing if missing and op.lap > ends[-2] else 1
            flops, elementwise = times * op.flops, times * _elementwise(op)
            rows[op.row].flops += flops
            rows[op.row].elementwise += elementwise
            groups[op.group] += flops
            groups[ELEMENTWISE_GROUPS.get(op.group, op.group)] += elementwise
    update = PER_UPDATED_VALUE.get(optimizer or "", 0) * recording.trained_values
    root.elementwise += update
    groups["other"] += update
    roll_up(rows, "parameters", "flops", "elementwise")

    memory = Memory(
        weights_bytes=sum(recording.weights.values()) or None,
        gradients_bytes=recording.gradients_bytes or None,
        optimizer_bytes=recording.optimizer_bytes or None,
        activations_bytes=sum(block.size_bytes for block in recording.lifetimes.at_peak()) or None,
    )
    uncounted = sorted({op.name for op in recording.ops if op.uncounted})
    return Counts(
        flops=Flops(
            total=root.flops, elementwise=root.elementwise, uncounted=uncounted, groups=groups
        ),
        layers=list(rows.values()),
        memory=memory,
        decode_bytes=_decode_bytes(recording, ends) if len(ends) > 1 else None,
    )


def roll_up(rows: dict[Row, Layer], *figures: str) -> None:
    """Add each row's figures to its parent's. The rows are listed parents first."""
    for row, layer in reversed(rows.items()):
        if row.parent is not None:
            parent = rows[row.parent]
            for figure in figures:
                setattr(parent, figure, getattr(parent, figure) + getattr(layer, figure))


def _elementwise(op: Op) -> int:
    if not op.is_forward:
        return 0
    return op.elementwise * (1 + GRADIENT_FACTOR * op.differentiated)


def _token_ends(recording: Recording) -> list[int]:
    """The lap in which greedy decoding chose each token."""
    root = recording.tree.root
    return [op.lap for op in recording.ops if op.row is root and op.name.lower() == "argmax"]


def _decode_bytes(recording: Recording, ends: list[int]) -> int:
    """What a later token reads that is older than itself, which is weights and cache: the mean."""
    read: Counter[tuple[int, Block]] = Counter()
    for lap, block, size_bytes in recording.reads:
        token = bisect_left(ends, lap)
        if 0 < token < len(ends) and (block.maker is None or block.maker.lap <= ends[token - 1]):
            read[token, block] += size_bytes
    total = sum(min(size_bytes, block.size_bytes) for (_, block), size_bytes in read.items())
    return total // (len(ends) - 1)
