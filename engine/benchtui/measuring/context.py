"""What every case of one run shares."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from benchtui.limits import available_memory_bytes
from benchtui.measuring.control import Control
from benchtui.measuring.events import Listener
from benchtui.measuring.pace import Pace
from benchtui.measuring.presence import Presence
from benchtui.measuring.resuming import Earlier
from benchtui.measuring.telemetry.host import Host
from benchtui.measuring.templates import Templates
from benchtui.measuring.worker_process import WorkerProcess
from benchtui.preset.schema import Preset
from benchtui.results.profile import MaxBatch

_MEMORY_SHARE = 0.9


@dataclass(frozen=True)
class RunContext:
    preset: Preset
    emit: Listener
    control: Control
    templates: Templates
    pace: Pace
    memory_limit_bytes: int
    output: Path | None = None  # the session's file, beside which traces go
    # The events emitted inside its block are saved together, or not at all.
    at_once: Callable[[], AbstractContextManager[None]] = nullcontext
    earlier: Earlier | None = None  # for a resumed session
    presence: Presence = field(default_factory=Presence)
    host: Host = field(default_factory=Host)
    workers: list[WorkerProcess] = field(default_factory=list)  # those alive now
    # What one case found out about the machine or its model, which later ones need not again.
    peaks: dict[str, float] = field(default_factory=dict)
    max_batches: dict[str, MaxBatch] = field(default_factory=dict)


def memory_limit_bytes(preset: Preset) -> int:
    limit = preset.measure.memory_limit
    return int(_MEMORY_SHARE * available_memory_bytes()) if limit == "auto" else limit
