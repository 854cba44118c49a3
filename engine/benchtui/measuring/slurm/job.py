"""One job, as the submitter knows it."""

import heapq
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from benchtui.measuring import events
from benchtui.measuring.events import Event
from benchtui.measuring.slurm.commands import Sighting
from benchtui.measuring.slurm.event_file import EventReader
from benchtui.measuring.slurm.files import JobFiles
from benchtui.measuring.slurm.order import Order
from benchtui.results.session.environment import Node
from benchtui.results.session.model import State

# Slurm may know of an end before this machine's view of the files shows the last lines.
_FILE_LAG_S = 2.0
_FILE_LAG_OF_A_SUCCESS_S = 65.0  # NFS trusts its cache for a minute


@dataclass(eq=False)
class SubmittedJob:
    files: JobFiles
    order: Order
    id: str | None = None
    is_inherited: bool = False  # from an earlier submitter
    is_watched: bool = True  # False for an inherited job until it is seen alive
    node: Node | None = None
    sighting: Sighting | None = None
    own_end: State | None = None  # what it wrote last
    progress: events.Progress | None = None
    # For each running case, the events that bring a new listener up to date.
    running: dict[str, list[Event]] = field(default_factory=dict)
    _gone_at: float | None = None

    def __post_init__(self) -> None:
        self._reader = EventReader(self.files.events)

    @property
    def title(self) -> str:
        where = f" on {self.node.name}" if self.node else ""
        return f"Slurm job {self.id or self.files.name}{where}"

    def news(self, *, last: bool = False) -> Iterator[list[Event]]:
        for entry in self._reader.read(last=last):
            if entry.node:
                self.node, self.id = entry.node, entry.node.job_id
            self.own_end = entry.state or self.own_end
            for event in entry.events:
                self._note(event)
            yield entry.events

    def see(self, sighting: Sighting | None) -> None:
        """Takes what a successful squeue said of it."""
        if sighting:
            self.sighting, self.id = sighting, sighting.job_id
        if sighting and not sighting.has_ended:
            self._gone_at = None
        elif self._gone_at is None:
            self._gone_at = time.monotonic()

    @property
    def is_alive(self) -> bool:
        return bool(self.sighting) and self._gone_at is None and self.own_end is None

    @property
    def is_ending(self) -> bool:
        return self._gone_at is not None or self.own_end is not None

    @property
    def final_state(self) -> str | None:
        return self.sighting.state if self.sighting and self.sighting.has_ended else None

    def has_ended(self, looked_at: float) -> bool:
        """`looked_at` is the last time that squeue answered. One odd answer ends no job."""
        if self.own_end == "complete":
            return True
        if self._gone_at is None:
            return False
        is_due = self.final_state == "COMPLETED" and self.own_end is None
        return looked_at - self._gone_at >= (_FILE_LAG_OF_A_SUCCESS_S if is_due else _FILE_LAG_S)

    def _note(self, event: Event) -> None:
        match event:
            case events.CaseStarted(case_id):
                self.running[case_id] = [event]
            case events.PhaseChanged(case_id) if case_id in self.running:
                self.running[case_id][1:] = [event]
            case events.CaseFinished(result):
                self.running.pop(result.id, None)
            case events.Progress():
                self.progress = event


def overall(jobs: list[SubmittedJob], ended_size: int) -> tuple[float, float | None]:
    """The share of the run that is done, and the seconds left if no more nodes come free."""
    started = [(job.order.size, job.progress) for job in jobs if job.progress]
    done = ended_size + sum(size * progress.run_share for size, progress in started)
    share = done / (ended_size + sum(job.order.size for job in jobs))
    left = [(size * (1 - p.run_share), p.remaining_s) for size, p in started if p.remaining_s]
    if not (size_left := sum(size for size, _ in left)):
        return share, None
    typical_s = sum(seconds for _, seconds in left) / size_left

    def left_s(job: SubmittedJob) -> float:
        if job.progress and job.progress.remaining_s is not None:
            return job.progress.remaining_s
        return job.order.size * typical_s

    ends = sorted(left_s(job) for job in jobs if job.node or job.progress)
    for waiting in (job for job in jobs if not (job.node or job.progress)):
        heapq.heapreplace(ends, ends[0] + left_s(waiting))
    return share, max(ends)
