"""One case in one fresh process: build, warm up, time blocks on request, and finish."""

import contextlib
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

from benchtui.measuring import ranks, stopping
from benchtui.measuring.context import RunContext
from benchtui.measuring.control import CaseEnded
from benchtui.measuring.events import DownloadProgress, Phase, PhaseChanged, Samples
from benchtui.measuring.evidence import Evidence, ProcessRecord
from benchtui.measuring.output_tail import redact
from benchtui.measuring.rank_figures import host_peak_bytes
from benchtui.measuring.telemetry import nvml
from benchtui.measuring.telemetry.readings import AllocatorReading
from benchtui.measuring.watch import Watch
from benchtui.measuring.worker_process import WorkerProcess
from benchtui.preset.cases import interpreter
from benchtui.preset.tasks import task_at_length
from benchtui.results.session import Notice
from benchtui.worker import protocol
from benchtui.worker.ranks.group import name_ranks

_IMPORT_TIMEOUT_S = 120.0  # at least; a short timeout is meant for the model, not the libraries
_CLOCK_TICK_S = 1e-9
_PROBE_S = 0.2
_PROBE_SAMPLES = (2, 20)  # at least, and at most


class Trial:
    """Any method may raise `CaseEnded`, which is then also kept as the evidence's ending."""

    worker: WorkerProcess
    watch: Watch

    def __init__(self, context: RunContext, evidence: Evidence, aside: Phase | None = None) -> None:
        """`aside` is the phase shown throughout, for a process that is not part of the timing."""
        self._aside = aside
        self.evidence = evidence
        self.record = ProcessRecord()
        self.step_s = 0.0
        self._context = context
        self._phase: Phase = "import"
        self._heard_at = time.monotonic()
        self._is_running = False
        self._is_finished = False
        self._hosts: list[protocol.Host] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def build(
        self, changes: dict[str, Any] | None = None, check: protocol.Check | None = None
    ) -> None:
        """`changes` are the axes that differ from the case's."""
        case, preset = self.evidence.case, self._context.preset
        config = {**case.config, **(changes or {})}
        with self._blame():
            self._context.control.check()
            nodes = preset.slurm.nodes if preset.slurm else 1
            self._hosts = ranks.place_ranks(config["workers"], nodes)
            if self._hosts:
                self.evidence.conditions.threads = config["threads"] * self._hosts[0]["ranks"]
            python = interpreter(config["python"], preset.folder) if "python" in config else None
            template = self._context.templates.get(python or sys.executable, config["framework"])
            self._heard_at = time.monotonic()
            if template.needs_preload(case.model.source, config["mode"]):
                self._enter("import")
                template.preload(case.model.source, config["mode"], self._check_patience)
                self._context.pace.leave_out(time.monotonic() - self._heard_at)
            self.worker = WorkerProcess(template, self._check_patience)
            self.watch = Watch(self._context, self.evidence, self.worker)
            self._is_running = True
            self._context.workers.append(self.worker)
            self._enter("build")
            task = None
            if "task" in config:
                task = task_at_length(config["task"], config.get("sequence_length", 128))
            order = protocol.Build(
                config,
                case.model.source,
                task,
                preset.measure.seed,
                preset.trust_remote_code,
                check,
                self._hosts,
            )
            built = self._ask(order)
            assert isinstance(built, protocol.Built)
            template.learn(built.imported)
            self.watch.sample(self._phase)

    def first_step(self) -> None:
        self._enter("first_step")
        (self.record.first_step_s,) = self._time(protocol.Time(1, warmup=True)).samples_s

    def warm_up(self) -> None:
        evidence, measure = self.evidence, self._context.preset.measure
        steps = None if measure.warmup == "auto" else measure.warmup
        if steps is None and evidence.records:
            first = evidence.records[0]
            steps = stopping.warmup_needed(first.warmup_s, first.samples_s)
        self.first_step()
        self._enter("warmup")
        warmup = stopping.Warmup(steps, self.record.first_step_s)
        while size := warmup.next_block():
            warmup.add(self._time(protocol.Time(size, warmup=True)).samples_s)
        self.record.warmup_s = warmup.samples_s
        evidence.conditions.unsettled_warmups += not warmup.is_settled
        self.step_s = warmup.step_s
        if evidence.steps_per_sample is None:
            evidence.steps_per_sample = stopping.steps_per_sample(self.step_s, measure)

    def time_block(self, samples: int, lead_in: int = 0) -> list[float]:
        """`lead_in` samples run first and are dropped: they refill caches that another used."""
        if self._phase != "timing":
            self._enter("timing")
        order = protocol.Time(lead_in + samples, self.evidence.steps_per_sample or 1)
        timed = self._time(order, lead_in)
        self.record.samples_s += timed.samples_s
        for name, values in timed.series.items():
            self.record.series[name] += values[lead_in:]
        self.record.ranks.steps += list(zip(*timed.ranks_s, strict=True))[lead_in:]
        return timed.samples_s

    def finish(self) -> protocol.Findings:
        with self._blame():
            self.watch.sample(self._phase)
            self._ask(protocol.Finish())
        self._is_finished = True
        # A comparison's later rounds have better use for their time.
        is_early = self._process <= self._context.preset.measure.processes
        if "exchange_bytes" in self.record.findings.parallel and is_early and not self._aside:
            self._probe()
        if self.record.samples_s:
            self.evidence.records.append(self.record)
        return self.record.findings

    def explain(self, order: protocol.Explain) -> protocol.Explained:
        """After `finish`. A failure here is not the case's ending."""
        self._aside = "profile"
        self._enter("profile")
        explained = self._ask(order)
        assert isinstance(explained, protocol.Explained)
        return explained

    def close(self) -> None:
        if self._is_running:
            self._is_running = False
            self.worker.output.drain()
            self.watch.forward_log()
            self.evidence.log = self.worker.output.text() or self.evidence.log
            self._context.workers.remove(self.worker)
            if len(self._hosts) > 1:
                ranks.dismiss(self.worker)
            self.worker.close()

    def _probe(self) -> None:
        """Times the parts of a data-parallel step. A failure here is not the case's ending."""
        self._aside = "profile"
        self._enter("profile")
        least, most = _PROBE_SAMPLES
        samples = min(most, max(least, int(_PROBE_S / self.step_s)))
        try:
            for part in ("compute", "exchange"):
                self._ask(protocol.Probe(part, 1))  # it may have to be traced
                # Slow steps are asked for singly, as each order has measure.timeout.
                for size in [samples] if samples > least else [1] * least:
                    timed = self._ask(protocol.Probe(part, size))
                    assert isinstance(timed, protocol.Timed)
                    self.record.ranks.parts[part] += zip(*timed.ranks_s, strict=True)
        except CaseEnded as ending:
            message = f"The timing stands, but the exchange was not timed: {redact(ending.reason)}"
            if (notice := Notice("profile_failed", message)) not in self.evidence.notices:
                self.evidence.notices.append(notice)

    def _time(self, order: protocol.Time, lead_in: int = 0) -> protocol.Timed:
        with self._blame():
            timed = self._ask(order)
        assert isinstance(timed, protocol.Timed)
        samples_s = [max(sample, _CLOCK_TICK_S) for sample in timed.samples_s[lead_in:]]
        self.watch.allocator = AllocatorReading(**timed.allocator) if timed.allocator else None
        phase = self._aside or self._phase
        self._context.emit(Samples(self.evidence.case.id, phase, self._process, samples_s))
        return replace(timed, samples_s=samples_s)

    def _ask(self, order: protocol.Order) -> protocol.Report:
        self._context.control.check()
        self.worker.send(order)
        while True:
            self._heard_at = time.monotonic()
            report = self._receive()
            if isinstance(report, protocol.Died):
                raise self.worker.explain_exit(name_ranks([report.rank], self._hosts), report.code)
            if isinstance(report, protocol.Downloading):
                self._show_download(report)
                continue
            if isinstance(report, protocol.WithFindings) and not self._is_finished:
                self._take_findings(report.findings, isinstance(report, protocol.Failed))
            if isinstance(report, protocol.Failed):
                raise CaseEnded(report.status, report.reason, report.hint)
            if not isinstance(report, protocol.Building):
                return report
            self._enter("build")

    def _receive(self) -> protocol.Report:
        try:
            return self.worker.receive(self._tick)
        except CaseEnded as ending:
            if ending.status == "timeout" and self._hosts and (who := ranks.locate(self.worker)):
                raise CaseEnded("timeout", f"{ending.reason} {who}", ending.hint) from None
            raise

    def _take_findings(self, findings: protocol.Findings, has_failed: bool) -> None:
        self.record.findings = findings
        if self._aside is None:
            self.evidence.latest = findings
        if findings.ranks:
            self.worker.follow_rank(findings.ranks[0]["pid"])
        if findings.device_uuid and self.watch.card is None:
            self.watch.card = nvml.card_by_uuid(findings.device_uuid)
        if not has_failed:
            self.watch.check_peak(findings.memory.get("host_build_peak_bytes"))
            who = "The ranks together" if findings.ranks else "The worker"
            self.watch.check_peak(host_peak_bytes(findings), who)

    def _show_download(self, report: protocol.Downloading) -> None:
        if self._phase == "download":
            self._context.pace.leave_out(time.monotonic() - self._heard_at)
        else:
            self._enter("download")
        case_id = self.evidence.case.id
        self._context.emit(
            DownloadProgress(case_id, report.file, report.done_bytes, report.total_bytes)
        )
        self._context.control.check()

    def _tick(self) -> None:
        self._check_patience()
        self.watch.tick(self._phase)

    def _check_patience(self) -> None:
        self._context.control.check()
        timeout_s = self._context.preset.measure.timeout
        # A download has its own way to fail, and one that stalls still ends here.
        if self._phase in ("import", "download"):
            timeout_s = max(timeout_s, _IMPORT_TIMEOUT_S)
        if time.monotonic() - self._heard_at > timeout_s:
            raise CaseEnded(
                "timeout",
                f"No progress for {timeout_s:g} s during {self._phase.replace('_', ' ')}.",
                "If it is slow and not hung, raise measure.timeout.",
            )

    def _enter(self, phase: Phase) -> None:
        self._phase = phase
        evidence, shown = self.evidence, self._aside or phase
        self._context.emit(PhaseChanged(evidence.case.id, shown, self._process, evidence.config))

    @property
    def _process(self) -> int:
        return len(self.evidence.records) + 1

    @contextlib.contextmanager
    def _blame(self) -> Iterator[None]:
        try:
            yield
        except CaseEnded as ending:
            self.evidence.ending = ending
            raise
