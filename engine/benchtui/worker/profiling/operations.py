"""One operation of a recorded step, and the convention for what it costs."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from benchtui.worker.profiling.tree import Row

Phase = Literal["forward", "backward", "optimizer"]


class OpKind(Enum):
    PRODUCT = auto()  # its first two sources are the factors
    CONVOLUTION = auto()
    RECURRENCE = auto()  # a fused recurrent layer
    OPAQUE = auto()  # heavy, and none of the above
    SOFTMAX = auto()
    NORMALISATION = auto()
    ACTIVATION = auto()
    ADDITION = auto()
    MULTIPLICATION = auto()
    ARITHMETIC = auto()  # any other function of each element, or a reduction
    RANDOM = auto()
    LOOKUP = auto()  # rows of a table
    MOVE = auto()  # views, copies, casts, fills and selections
    INPUT = auto()
    PYTHON = auto()  # no operation: the time up to the edge of a layer or a phase


HEAVY = (OpKind.PRODUCT, OpKind.CONVOLUTION, OpKind.RECURRENCE, OpKind.OPAQUE)
PER_ELEMENT = {
    OpKind.SOFTMAX: 5,  # maximum, subtract, exponential, sum, divide
    OpKind.NORMALISATION: 7,  # mean, subtract, square, mean, divide, scale, shift
    OpKind.ACTIVATION: 1,
    OpKind.ADDITION: 1,
    OpKind.MULTIPLICATION: 1,
    OpKind.ARITHMETIC: 1,
}
PER_GATE = 21 / 4  # in a fused recurrent layer: an LSTM takes 21 for each value of its 4 gates
PER_UPDATED_VALUE = {"sgd": 2, "adamw": 14}
# The frameworks cut an element-wise gradient into different operations, so it is derived.
GRADIENT_FACTOR = 2


@dataclass(slots=True, eq=False)
class Op:
    name: str
    kind: OpKind
    sources: list[Op] = field(default_factory=list)  # what wrote its floating-point operands
    sizes: list[int] = field(default_factory=list)  # the number of values in each of them
    flops: int = 0
    elementwise: int = 0
    widths: tuple[int, int, int] = (0, 0, 0)  # a product's rows, inner width and columns
    uncounted: bool = False
    parameters: list[int] = field(default_factory=list)  # the tree's keys of those that it reads
    of_weights: bool = False  # its result is a weight, perhaps transposed or cast
    origin: Op | None = None  # the forward operation whose gradient this is part of
    differentiated: bool = False
    phase: Phase = "forward"
    row: Row | None = None
    lap: int = 0  # the parts of a fused operation share one
    allocated_bytes: int = 0
    group: str = ""

    @property
    def is_forward(self) -> bool:
        """Part of the forward pass, or of a checkpoint's repeat of it."""
        return self.origin is None and self.phase != "optimizer"


# The sources of what existed before the step.
INPUT = Op("input", OpKind.INPUT)
WEIGHT = Op("weight", OpKind.MOVE, of_weights=True)
