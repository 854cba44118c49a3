"""Watches one worker from outside: its memory, its GPU, and what else the machine is doing."""

import contextlib
import time
from collections.abc import Iterator

from benchtui.results.session import TimelinePoint
from benchtui.run.context import RunContext
from benchtui.run.control import CaseEnded
from benchtui.run.events import Log, Phase, Telemetry
from benchtui.run.evidence import Evidence
from benchtui.run.telemetry import host, nvml
from benchtui.run.telemetry.readings import AllocatorReading, GpuReading
from benchtui.run.worker_process import WorkerProcess

_INTERVAL_S = 0.5
# The energy counter ticks up to 100 ms apart, which a shorter window would not average out.
ENERGY_WINDOW_S = 1.0


class Watch:
    def __init__(self, context: RunContext, evidence: Evidence, worker: WorkerProcess) -> None:
        self._context = context
        self._evidence = evidence
        self._worker = worker
        self._sampled_at = 0.0
        self.card: nvml.Card | None = None
        self.allocator: AllocatorReading | None = None
        self.resident_bytes: int | None = None

    def tick(self, phase: Phase) -> None:
        self._check_memory()
        if time.monotonic() - self._sampled_at >= _INTERVAL_S:
            self.sample(phase)

    def sample(self, phase: Phase) -> None:
        self._check_memory()
        context, evidence = self._context, self._evidence
        self._sampled_at = time.monotonic()
        time_s = self._sampled_at - evidence.started_at
        gpu = self._read_gpu(phase)
        if not evidence.records and phase != "verify":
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

    def check_peak(self, peak_bytes: int | None) -> None:
        """Polling misses an allocation that lives only inside a step, and the peak does not."""
        limit = self._context.memory_limit_bytes
        if peak_bytes is not None and peak_bytes > limit:
            raise CaseEnded(
                "out_of_memory",
                f"The worker used {peak_bytes / 2**30:.2f} GiB of host memory, "
                f"past the limit of {limit / 2**30:.2f} GiB.",
                "Lower batch_size or the input size, or raise measure.memory_limit.",
            )

    def energy_j(self) -> float | None:
        return self.card.energy_j() if self.card else None

    def _check_memory(self) -> None:
        if self._worker.process is not None:
            self.resident_bytes = host.resident_bytes(self._worker.process)
        # The other side of a comparison holds its memory while it waits.
        others = (w.process for w in self._context.workers if w is not self._worker and w.process)
        self.check_peak(
            (self.resident_bytes or 0) + sum(host.resident_bytes(p) or 0 for p in others)
        )

    def _read_gpu(self, phase: Phase) -> GpuReading | None:
        if self.card is None:
            return None
        evidence = self._evidence
        gpu = self.card.read(self._worker.pid, [worker.pid for worker in self._context.workers])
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
    workers = [worker.process for worker in context.workers if worker.process]
    before = host.Counters.now(workers)
    yield
    after = host.Counters.now(workers)
    for evidence in cases:
        evidence.conditions.timed_s += after.wall_s - before.wall_s
        evidence.conditions.other_cpu_s += after.other_cpu_s - before.other_cpu_s
        evidence.conditions.swapped_bytes += after.swapped_bytes - before.swapped_bytes
