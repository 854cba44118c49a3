"""All that is known of one eager step."""

from __future__ import annotations

from collections.abc import Callable

from benchtui.worker.profiling.draws import Draws
from benchtui.worker.profiling.operations import HEAVY, Op, OpKind, Phase
from benchtui.worker.profiling.outside import OutsideWork
from benchtui.worker.profiling.tensor_lifetimes import Block, TensorLifetimes, Value
from benchtui.worker.profiling.tree import LayerTree

_NOT_OF_WEIGHTS = (*HEAVY, OpKind.LOOKUP)


class Recording:
    def __init__(self, tree: LayerTree, on_op: Callable[[Op], None] | None = None) -> None:
        self.tree = tree
        self.lifetimes = TensorLifetimes()
        self.outside = OutsideWork()
        self.draws = Draws()
        self.ops: list[Op] = []
        self.phase: Phase = "forward"
        self.in_loss = False
        self.laps = 0
        self.tokens: list[int] = []  # the numbers of those that it holds, if it has gaps
        self.reads: list[tuple[int, Block, int]] = []  # a lap, and how many bytes it read of what
        self.found: list[Value] = []  # arrays that the model read, and that no operation made
        # A training step's:
        self.gradients_bytes = 0
        self.optimizer_bytes = 0
        self.trained_values = 0
        self._on_op = on_op

    def add(self, *parts: Op) -> None:
        """One operation that has just run. A fused one comes as the parts that it stands for."""
        for op in parts:
            op.phase, op.lap, op.in_loss = self.phase, self.laps, self.in_loss
            op.row = self.tree.current if op.origin is None else op.origin.row
            if op.kind is OpKind.ADDITION:
                _mark_weight_update(op)
            if op.sources and op.kind not in _NOT_OF_WEIGHTS:
                op.of_weights = all(source.of_weights for source in op.sources)
            if len(op.sources) == 1 and op.sources[0].kind is OpKind.RANDOM:
                op.elementwise = 0  # the making of a dropout mask, which some kernels fuse
            if self._on_op is not None:
                self._on_op(op)
        self.ops += parts
        self.laps += 1

    def add_edge(self, name: str) -> None:
        """The Python up to the edge of a layer or a phase."""
        edge = Op(name, OpKind.PYTHON, phase=self.phase, row=self.tree.current, lap=self.laps)
        edge.in_loss = self.in_loss
        self.ops.append(edge)
        self.laps += 1

    def note_found(self, *values: Value) -> None:
        if self.phase == "forward" and not self.in_loss:
            self.found += values

    def read_foreign_data(self) -> bool:
        """Once the step is over: what was found and has not outlived it was made within it."""
        return any(value.watch() is None for value in self.found)

    def close(self) -> None:
        self.lifetimes.close()
        self.draws.close()


def _mark_weight_update(addition: Op) -> None:
    """Keras's LoRA builds a layer's weight as the old one plus a product of two thin ones."""
    if len(addition.sources) != 2 or addition.sizes[0] != addition.sizes[1]:
        return
    weight, op = sorted(addition.sources, key=lambda source: not source.of_weights)
    if not weight.of_weights:
        return
    update = [op]
    while op.kind in (OpKind.MOVE, OpKind.MULTIPLICATION) and len(op.sources) == 1:
        update.append(op := op.sources[0])
    is_thin = op.kind is OpKind.PRODUCT and sum(op.sizes) < addition.sizes[0]
    if is_thin and all(factor.of_weights for factor in op.sources):
        for op in update:
            op.of_weights = True
