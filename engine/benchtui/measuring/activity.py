"""What one worker is doing, and what has been seen of it."""

from dataclasses import dataclass, field

from benchtui.measuring.events import Listener, Phase, PhaseChanged
from benchtui.results.statistics.doubts import Conditions
from benchtui.spec.axes import Config
from benchtui.spec.protocol import Findings
from benchtui.spec.records import TimelinePoint


@dataclass
class Observations:
    """All that is known of one process, apart from its times."""

    findings: Findings = field(default_factory=Findings)
    conditions: Conditions = field(default_factory=Conditions)
    timeline: list[TimelinePoint] = field(default_factory=list)
    device_process_bytes: int | None = None
    has_gpu_neighbour: bool = False  # at any time, and not only during the timed steps
    log: str = ""


@dataclass
class Activity:
    """A scenario and its worker both move it on, and the run's listeners hear of that."""

    emit: Listener
    case_id: str
    known: Config  # as the case's earlier processes resolved it
    process: int  # counted from 1
    started_s: float  # of the case, by the machine's clock
    seen: Observations
    aside: Phase | None = None  # shown throughout, for work that is not part of the timing
    phase: Phase = "import"

    @property
    def config(self) -> Config:
        return self.known.changed(**self.seen.findings.resolved)

    def enter(self, phase: Phase) -> None:
        self.phase = phase
        # Work on the side may run with other values than the case's.
        shown = self.known if self.aside else self.config
        self.emit(PhaseChanged(self.case_id, self.aside or phase, self.process, shown.table))

    def step_aside(self, phase: Phase) -> None:
        """The timing is over, and the worker goes on to other work."""
        self.known, self.aside = self.known if self.aside else self.config, phase
        self.enter(phase)
