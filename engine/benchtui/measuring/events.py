"""The one stream that the session store, the progress bars, `--events` and the app all read."""

from bisect import bisect_left
from collections.abc import Callable
from typing import Any, BinaryIO, Literal

import msgspec

from benchtui.machine.telemetry.readings import GpuReading, HostReading
from benchtui.results.session.case import CaseResult
from benchtui.results.session.model import Comparison, Gate, Session, State
from benchtui.results.session.nodes import common_environment
from benchtui.results.session.scaling import Scaling
from benchtui.results.session.tuning import Tuning
from benchtui.spec.records import AllocatorReading

Phase = Literal[
    "import",
    "download",
    "data",
    "convert",
    "quantize",
    "build",
    "first_step",
    "warmup",
    "timing",
    "verify",
    "profile",
    "max_batch",
    "estimate",
]
JobState = Literal["queued", "running", "ended"]


def _snake_case(name: str) -> str:
    return "".join(f"_{c.lower()}" if c.isupper() else c for c in name).lstrip("_")


class _Event(msgspec.Struct, frozen=True, tag_field="type", tag=_snake_case):
    pass


class RunStarted(_Event, frozen=True):
    session: Session  # with every case pending, but for those that an earlier run finished
    path: str | None


class RunWarning(_Event, frozen=True):
    """About the run as a whole. A doubt about one number is among that case's warnings."""

    message: str


class JobChanged(_Event, frozen=True):
    """Only on a cluster, where each job runs some of the cases beside the other jobs."""

    job_id: str
    state: JobState
    case_ids: list[str]
    node: str | None = None
    reason: str | None = None  # the cluster's word for why it waits


class CaseStarted(_Event, frozen=True):
    """The two cases of a comparison both start before either finishes."""

    case_id: str


class PhaseChanged(_Event, frozen=True):
    case_id: str
    phase: Phase
    process: int  # counted from 1
    config: dict[str, Any]  # as resolved so far


class DownloadProgress(_Event, frozen=True):
    case_id: str
    file: str
    done_bytes: int
    total_bytes: int | None


class Samples(_Event, frozen=True):
    case_id: str
    phase: Phase
    process: int
    samples_s: list[float]


class LoadChanged(_Event, frozen=True):
    """The spell of load that is under way, so far."""

    case_id: str
    offered_per_s: float | None
    achieved_per_s: float
    errors: int


class Progress(_Event, frozen=True):
    """Sent only between blocks of steps, when painting takes nothing from the model."""

    case_id: str
    case_share: float
    run_share: float
    remaining_s: float | None  # for the whole run


class Telemetry(_Event, frozen=True):
    case_id: str
    time_s: float  # since the case started
    host: HostReading
    gpu: GpuReading | None
    allocator: AllocatorReading | None


class Log(_Event, frozen=True):
    case_id: str
    text: str


class CasesAdded(_Event, frozen=True):
    """Cases join the session as pending. No run sends it, but programs may name it."""

    cases: list[CaseResult]


class CasesMerged(_Event, frozen=True):
    """These pending cases turned out to be the same as another, and leave the session."""

    case_ids: list[str]
    into: str


class CaseFinished(_Event, frozen=True):
    """A case is sent again after each of its comparisons, with the samples added."""

    result: CaseResult


class ComparisonUpdated(_Event, frozen=True):
    comparison: Comparison
    final: bool


class TuningChanged(_Event, frozen=True):
    tuning: Tuning


class Paused(_Event, frozen=True):
    """For the app alone: the engine waits a moment for it to paint."""


class RunFinished(_Event, frozen=True):
    state: State
    finished_at: str
    error: str | None = None  # why the run ended early, if not by request
    gate: Gate | None = None


Event = (
    RunStarted
    | RunWarning
    | JobChanged
    | CaseStarted
    | PhaseChanged
    | DownloadProgress
    | Samples
    | LoadChanged
    | Progress
    | Telemetry
    | Log
    | CasesAdded
    | CasesMerged
    | CaseFinished
    | ComparisonUpdated
    | TuningChanged
    | Paused
    | RunFinished
)
Listener = Callable[[Event], None]

_DECODER: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)


def encode(event: Event) -> bytes:
    return msgspec.json.encode(event) + b"\n"


def write_event(stream: BinaryIO, event: Event) -> None:
    line = encode(event)
    # Under PYTHONUNBUFFERED, a signal cuts a write short.
    while line:
        line = line[stream.write(line) or 0 :]
    stream.flush()


def decode(line: bytes) -> Event:
    return _DECODER.decode(line)


def apply(session: Session, event: Event) -> bool:
    """Brings a session up to date with an event, in place. True if that changed it."""
    match event:
        case CaseFinished(result):
            if (index := _index(session.cases, result.id)) is not None:
                session.cases[index] = result
        case CasesAdded(cases):
            session.cases += cases
        case CasesMerged(case_ids):
            for case_id in case_ids:
                if (index := _index(session.cases, case_id)) is not None:
                    del session.cases[index]
        case ComparisonUpdated(comparison, True):
            session.comparisons.append(comparison)
        case TuningChanged(tuning):
            session.tuning = tuning
        case RunFinished(state, finished_at, _, gate):
            session.state, session.finished_at, session.gate = state, finished_at, gate
            # What only all the cases together can tell.
            session.environment = common_environment(session.cases) or session.environment
            if any(case.parallel for case in session.cases):
                session.cases[:] = map(Scaling(session.cases).of, session.cases)
        case _:
            return False
    return True


def _index(cases: list[CaseResult], case_id: str) -> int | None:
    """Ids count up, unless someone has edited the session."""
    index = bisect_left(cases, (len(case_id), case_id), key=lambda case: (len(case.id), case.id))
    if index < len(cases) and cases[index].id == case_id:
        return index
    return next((index for index, case in enumerate(cases) if case.id == case_id), None)
