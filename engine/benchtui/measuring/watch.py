"""Watches one worker from outside: its memory, its GPU, and what else the machine is doing."""

import contextlib
import time
from collections.abc import Iterator

import psutil

from benchtui.measuring.context import RunContext
from benchtui.measuring.control import CaseEnded
from benchtui.measuring.events import Log, Phase, RunWarning, Telemetry
from benchtui.measuring.evidence import Evidence
from benchtui.measuring.presence import units_of
from benchtui.measuring.telemetry import host, nvml
from benchtui.measuring.telemetry.readings import AllocatorReading, GpuReading
from benchtui.measuring.worker_process import WorkerProcess
from benchtui.results.session import Notice, TimelinePoint

_INTERVAL_S = 0.5
_AMPLE_BYTES = 8 * 2**30  # more than a worker can fill between two samples
# The energy counter ticks up to 100 ms apart, which a shorter window would not average out.
ENERGY_WINDOW_S = 1.0
_OTHER_RUN = Notice(
    "other_run", "Another benchtui run used this device during timing. Run again when it is free."
)


class Watch:
    def __init__(self, context: RunContext, evidence: Evidence, worker: WorkerProcess) -> None:
        self._context = context
        self._evidence = evidence
        self._worker = worker
        self._sampled_at = 0.0
        self._room_bytes = 0
        self.card: nvml.Card | None = None
        self.allocator: AllocatorReading | None = None
        self.resident_bytes: int | None = None

    def tick(self, phase: Phase) -> None:
        if time.monotonic() - self._sampled_at >= _INTERVAL_S:
            self.sample(phase)
        elif self._room_bytes < _AMPLE_BYTES:
            self._check_memory()

    def sample(self, phase: Phase) -> None:
        self._check_memory()
        self._check_children()
        context, evidence = self._context, self._evidence
        self._sampled_at = time.monotonic()
        time_s = self._sampled_at - evidence.started_at
        gpu = self._read_gpu(phase)
        self._worker.units = _units(evidence)
        context.presence.announce(frozenset().union(*(w.units for w in context.workers)))
        if phase == "timing":
            _notice_other_runs(context, evidence)
        if not evidence.records:
            device_bytes = (gpu and gpu.process_bytes) or (
                self.allocator and self.allocator.allocated_bytes
            )
            evidence.timeline.append(
                TimelinePoint(
                    time_s=round(time_s, 3),
                    phase=phase,
                    host_bytes=self.resident_bytes,
                    device_bytes=device_bytes or None,
                )
            )
        reading = context.host.read(self.resident_bytes)
        context.emit(Telemetry(evidence.case.id, time_s, reading, gpu, self.allocator))
        self.forward_log()

    def forward_log(self) -> None:
        if text := self._worker.output.take_new_lines():
            self._context.emit(Log(self._evidence.case.id, text))

    def check_peak(self, peak_bytes: int | None, who: str = "The worker") -> None:
        """Polling misses an allocation that lives only inside a step, and the peak does not."""
        limit = self._context.memory_limit_bytes
        if peak_bytes is not None and peak_bytes > limit:
            raise CaseEnded(
                "out_of_memory",
                f"{who} used {peak_bytes / 2**30:.2f} GiB of host memory, "
                f"past the limit of {limit / 2**30:.2f} GiB.",
                "Lower batch_size or the input size, or raise measure.memory_limit.",
            )

    def energy_j(self) -> float | None:
        return self.card.energy_j() if self.card else None

    def _check_memory(self) -> None:
        if self._worker.model_process is not None:
            self.resident_bytes = host.resident_bytes(self._worker.model_process)
        # The other side of a comparison holds its memory while it waits.
        others = (w.model_process for w in self._context.workers if w is not self._worker)
        used = (self.resident_bytes or 0) + sum(host.resident_bytes(p) or 0 for p in others if p)
        self._room_bytes = self._context.memory_limit_bytes - used
        self.check_peak(used)

    def _check_children(self) -> None:
        if self._worker.process is not None:
            self._worker.children = host.descendants(self._worker.process)
        if not self._worker.children:
            return
        everyone = _processes(self._context)
        # The sum is quick, and too high by what a data loader's forks share.
        if sum(host.resident_bytes(p) or 0 for p in everyone) > self._context.memory_limit_bytes:
            self.check_peak(host.joint_bytes(everyone), "The worker and its children")

    def _read_gpu(self, phase: Phase) -> GpuReading | None:
        if self.card is None:
            return None
        evidence = self._evidence
        ours = [worker.model_pid for worker in self._context.workers]
        gpu = self.card.read(self._worker.model_pid, ours)
        if gpu.process_bytes and phase in ("warmup", "timing"):
            evidence.device_process_bytes = max(
                gpu.process_bytes, evidence.device_process_bytes or 0
            )
        if phase == "timing":
            evidence.conditions.gpu_shared |= bool(gpu.other_processes)
            evidence.conditions.throttling.update(gpu.throttling or ())
        return gpu


@contextlib.contextmanager
def watching_machine(context: RunContext, *cases: Evidence) -> Iterator[None]:
    """Charges other processes' work during these timed steps to the cases' conditions."""
    workers = _processes(context)
    for evidence in cases:
        _notice_other_runs(context, evidence)
    before = host.Counters.now(workers)
    yield
    after = host.Counters.now(workers)
    for evidence in cases:
        evidence.conditions.timed_s += after.wall_s - before.wall_s
        evidence.conditions.other_cpu_s += after.other_cpu_s - before.other_cpu_s
        evidence.conditions.swapped_bytes += after.swapped_bytes - before.swapped_bytes


def _processes(context: RunContext) -> list[psutil.Process]:
    return [p for worker in context.workers for p in (worker.process, *worker.children) if p]


def _units(evidence: Evidence) -> frozenset[str]:
    found = evidence.latest
    uuids = {found.device_uuid, *(rank["device_uuid"] for rank in found.ranks)}
    return frozenset().union(*(units_of(evidence.config["device"], uuid) for uuid in uuids))


def _notice_other_runs(context: RunContext, evidence: Evidence) -> None:
    others = context.presence.others_on(_units(evidence))
    if others and _OTHER_RUN not in evidence.notices:
        evidence.notices.append(_OTHER_RUN)
    for pid in set(others) - context.presence.noticed:
        context.presence.noticed.add(pid)
        device = evidence.config["device"]
        context.emit(RunWarning(f"Another benchtui run, process {pid}, is also on {device}."))
