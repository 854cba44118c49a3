"""What the parent orders and what a worker reports, as JSON lines."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from .terms import FailureStatus, Source, Task

ProbePart = Literal["compute", "exchange"]
ExplainPart = Literal["count", "layers", "lines", "trace", "matmul_peak", "bandwidth_peak"]


class Check(TypedDict):
    """Asks for the model's output in place of its time, to be checked against another case's."""

    folder: str  # where the baseline leaves its weights, inputs and output for the candidate
    role: Literal["baseline", "candidate"]


class Host(TypedDict):
    """A machine that holds some of a case's ranks. The parent is on the first."""

    name: str | None  # Slurm's, where the ranks span nodes
    address: str
    ranks: int


class RankFacts(TypedDict):
    node: str | None
    pid: int
    device_name: str | None
    device_uuid: str | None
    memory: dict[str, int]


@dataclass(frozen=True)
class Build:
    """Build the case. Answered by `Built`."""

    config: dict[str, Any]
    source: Source
    task: Task | None = None
    seed: int = 0
    trust_remote_code: bool = False
    check: Check | None = None
    hosts: list[Host] = field(default_factory=list)  # only for a data-parallel case
    # The launcher fills these in for each rank.
    rank: int | None = None
    addresses: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Time:
    """Take one block of samples. Answered by `Timed`."""

    samples: int
    steps_per_sample: int = 1
    warmup: bool = False


@dataclass(frozen=True)
class Finish:
    """Timing is over: report what is known. Answered by `Finished`."""


@dataclass(frozen=True)
class Explain:
    """Profile the case, after `Finish`. Answered by `Explained`."""

    part: ExplainPart
    arguments: list[Any]


@dataclass(frozen=True)
class Probe:
    """Time one part of a data-parallel training step, after `Finish`. Answered by `Timed`."""

    part: ProbePart
    samples: int


@dataclass(frozen=True)
class Locate:
    """The last order is overdue. A rank answers `Located`, and the launcher `Failed`."""


@dataclass(frozen=True)
class Leave:
    """Asks the launcher to end the ranks on other nodes, which no kill of its own would reach."""


@dataclass(frozen=True)
class Meet:
    """From the launcher to a node, once all ranks are `Listening`: start yours."""

    addresses: list[str]


@dataclass
class Findings:
    """What a worker has learned about its case so far."""

    resolved: dict[str, Any] = field(default_factory=dict)  # axis values; None drops the axis
    warnings: dict[str, str] = field(default_factory=dict)  # message by code
    versions: dict[str, str] = field(default_factory=dict)
    device_name: str | None = None
    device_uuid: str | None = None
    parameters: int | None = None
    tokens_per_step: int | None = None
    output_error: float | None = None
    setup: dict[str, Any] = field(default_factory=dict)  # fields of the result's `setup`
    loading: dict[str, Any] = field(default_factory=dict)  # fields of the result's `loading`
    memory: dict[str, int] = field(default_factory=dict)  # fields of the result's `memory`
    parallel: dict[str, Any] = field(default_factory=dict)  # fields of the result's `parallel`
    ranks: list[RankFacts] = field(default_factory=list)  # whose largest `memory` is above


@dataclass(frozen=True)
class Downloading:
    file: str
    done_bytes: int
    total_bytes: int | None


@dataclass(frozen=True)
class Building:
    """Imports and downloads are over, and the build's clock starts."""

    findings: Findings


@dataclass(frozen=True)
class Built:
    findings: Findings
    imported: list[str]  # library modules that the template could import for later workers


@dataclass(frozen=True)
class Timed:
    samples_s: list[float]
    series: dict[str, list[float]]  # other times, one for each sample, such as `first_token_s`
    allocator: dict[str, int]  # `allocated_bytes` and `reserved_bytes` now, where known
    ranks_s: list[list[float]] = field(default_factory=list)  # each rank's own samples


@dataclass(frozen=True)
class Finished:
    findings: Findings


@dataclass(frozen=True)
class Explained:
    facts: Any  # a record of `facts.py`, or a rate
    warnings: dict[str, str]


@dataclass(frozen=True)
class Failed:
    status: FailureStatus
    reason: str
    hint: str
    findings: Findings


@dataclass(frozen=True)
class Listening:
    port: int


@dataclass(frozen=True)
class Located:
    meetings: int
    place: str | None  # in the model's code


@dataclass(frozen=True)
class Died:
    rank: int
    code: int  # negative for a signal


Order = Build | Time | Finish | Explain | Probe | Locate | Leave | Meet
WithFindings = Building | Built | Finished | Failed
RankReport = Listening | Located | Died  # only `Died` reaches the parent
Report = WithFindings | Downloading | Timed | Explained | RankReport

_KINDS = {kind.__name__: kind for kind in (*Order.__args__, *Report.__args__)}


def encode(message: Order | Report) -> bytes:
    body = {"kind": type(message).__name__, **vars(message)}
    return json.dumps(body, default=vars).encode() + b"\n"


def decode(line: bytes) -> Any:
    body = json.loads(line)
    if "findings" in body:
        body["findings"] = Findings(**body["findings"])
    return _KINDS[body.pop("kind")](**body)
