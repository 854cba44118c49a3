"""What a profiling pass reports. Each record has the fields of its namesake in a session."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Protocol

GROUPS = (
    "attention_projection",
    "attention_scores",
    "attention_context",
    "attention_softmax",
    "attention_other",
    "ffn_matmul",
    "ffn_other",
    "conv",
    "other",
)


@dataclass
class Flops:
    total: int
    elementwise: int
    uncounted: list[str]
    groups: dict[str, int]


@dataclass
class Layer:
    """One row of the tree, which is listed parents first. Its figures include its children's."""

    name: str  # the whole dotted path; the root's is empty
    depth: int
    kind: str
    parameters: int = 0
    flops: int = 0
    elementwise: int = 0
    forward_s: float | None = None
    backward_s: float | None = None
    memory_bytes: int | None = None  # allocated by its operations in one step


@dataclass
class Counts:
    flops: Flops
    layers: list[Layer]
    memory: dict[str, int]  # `gradients_bytes`, `optimizer_bytes`, `activations_bytes`
    decode_bytes: int | None = None  # weights and cache read for one later token, in `generate`


@dataclass
class Share:
    time_s: float
    memory_bytes: int | None = None
    parameters: int | None = None


@dataclass
class Operator:
    name: str
    calls: int
    time_s: float
    memory_bytes: int | None = None


@dataclass
class Breakdown:
    """Where one profiled step went. The three phases and the remainder add up to the step."""

    execution: str  # how the profiled step ran
    step_s: float
    forward_s: float
    remainder_s: float
    backward_s: float | None = None
    optimizer_s: float | None = None
    groups: dict[str, Share] = field(default_factory=dict)  # forward and backward together
    operators: list[Operator] = field(default_factory=list)  # the slowest first


@dataclass
class LayerTimes:
    breakdown: Breakdown
    layers: list[Layer]  # with the counts too


@dataclass
class Line:
    file: str
    line: int
    function: str
    source: str
    calls: int
    allocated_bytes: int  # by this line itself, over all its calls
    kept_bytes: int  # the part of that still alive at the step's peak


class Profiler(Protocol):
    """Runs steps of its own on a built case, after that case's timing has been reported."""

    def count(self) -> Counts: ...

    def layers(self) -> LayerTimes: ...

    def lines(self) -> list[Line]:
        """The lines that allocate most, the largest first."""

    def trace(self, path: str) -> None:
        """Write a few steps in the Trace Event format, as JSON."""
