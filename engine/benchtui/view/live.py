"""The state of a run in progress, folded from its events."""

from collections import defaultdict, deque
from statistics import median

from benchtui.results.session import CaseResult, Comparison, Session
from benchtui.run import events
from benchtui.run.events import Event, Phase
from benchtui.view import text
from benchtui.view.labels import Labels

_KEPT_SAMPLES = 2000
_KEPT_READINGS = 600
_KEPT_LOG_LINES = 500
_PHASES = {
    "import": "importing libraries",
    "download": "downloading",
    "build": "building",
    "first_step": "first step",
    "warmup": "warming up",
    "timing": "timing",
    "verify": "checking the output",
    "profile": "profiling",
    "max_batch": "finding the largest batch",
}


class LiveRun:
    def __init__(self, started: events.RunStarted) -> None:
        self.session: Session = started.session
        self.path = started.path
        self.labels = Labels([case.config for case in self.session.cases])
        self.running: list[str] = []  # one case id, or the two of a comparison
        self.phase: Phase | None = None
        self.process = 0
        self.progress: events.Progress | None = None
        self.download: events.DownloadProgress | None = None
        self.comparison: Comparison | None = None
        self.samples_s: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_KEPT_SAMPLES))
        self.readings: deque[events.Telemetry] = deque(maxlen=_KEPT_READINGS)
        self.log: deque[str] = deque(maxlen=_KEPT_LOG_LINES)
        self.error: str | None = None

    def apply(self, event: Event) -> None:
        events.apply(self.session, event)
        match event:
            case events.CaseStarted(case_id):
                if not self.running:
                    self.samples_s.clear()
                    self.readings.clear()
                self.running.append(case_id)
                self.phase = self.comparison = None
            case events.PhaseChanged(_, phase, process):
                self.phase, self.process = phase, process
            case events.DownloadProgress():
                self.download = event
            case events.Samples(case_id, "timing", _, samples_s):
                self.samples_s[case_id].extend(samples_s)
            case events.Progress():
                self.progress = event
            case events.Telemetry():
                self.readings.append(event)
            case events.Log(_, lines):
                self.log.extend(text.plain(lines, lines=True).splitlines())
            case events.ComparisonUpdated(comparison):
                self.comparison = comparison
            case events.CaseFinished(result):
                self.running = [case_id for case_id in self.running if case_id != result.id]
            case events.RunFinished(_, _, error):
                self.running, self.phase, self.error = [], None, error

    @property
    def is_timing(self) -> bool:
        """While it is, paint only on `Progress` or `Paused`, or the model loses a core to it."""
        return bool(self.running) and self.phase in ("first_step", "warmup", "timing")

    @property
    def case_share(self) -> float:
        is_current = self.progress is not None and self.progress.case_id in self.running
        return self.progress.case_share if self.progress and is_current else 0.0

    @property
    def finished(self) -> int:
        return sum(case.status != "pending" for case in self.session.cases)

    def case(self, case_id: str) -> CaseResult:
        return next(case for case in self.session.cases if case.id == case_id)

    def title(self) -> str:
        return " vs ".join(self.labels.name(self.case(i).config) for i in self.running)

    def activity(self) -> str:
        if self.phase is None:
            return "starting"
        if self.phase == "download" and (file := self.download):
            total = f" of {text.size(file.total_bytes)}" if file.total_bytes else ""
            return f"downloading {text.plain(file.file)}, {text.size(file.done_bytes)}{total}"
        if self.phase in ("import", "verify", "profile", "max_batch"):
            return _PHASES[self.phase]
        if len(self.running) > 1:
            return f"round {self.process}: {_PHASES[self.phase]}"
        processes = self.session.preset["measure"]["processes"]
        return f"process {self.process}/{processes}: {_PHASES[self.phase]}"

    def medians(self) -> str:
        """The running cases' medians so far, or nothing before the first timed step."""
        known = [self.samples_s[i] for i in self.running if self.samples_s[i]]
        return " vs ".join(text.seconds(median(samples)) for samples in known)

    def time_left(self) -> str:
        left = self.progress and self.progress.remaining_s
        return f"about {text.clock(left)} left" if left else ""

    def machine(self) -> str:
        """The latest reading in one line, with what is unknown left out."""
        if not self.readings:
            return ""
        last = self.readings[-1]
        if (gpu := last.gpu) is None:
            cpu = last.host.cpu_percent
            parts: list[object] = [
                last.host.process_bytes and f"memory {text.size(last.host.process_bytes)}",
                cpu is not None and f"CPU {cpu:.0f}%",
            ]
        else:
            parts = [
                gpu.total_bytes
                and f"GPU {text.size(gpu.used_bytes)} of {text.size(gpu.total_bytes)}",
                gpu.process_bytes and f"process {text.size(gpu.process_bytes)}",
                gpu.utilization_percent is not None and f"{gpu.utilization_percent}% busy",
                gpu.power_w and f"{gpu.power_w:.0f} W",
                gpu.temperature_c and f"{gpu.temperature_c} °C",
                bool(gpu.throttling) and f"throttled: {', '.join(gpu.throttling or ())}",
            ]
        if last.allocator and last.allocator.allocated_bytes:
            parts.insert(1, f"tensors {text.size(last.allocator.allocated_bytes)}")
        return ", ".join(str(part) for part in parts if part)
