"""The profiling pass. It starts when a case's timing is over, and can only add to its result."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from benchtui.measuring.batch_search import find_max_batch
from benchtui.measuring.context import RunContext
from benchtui.measuring.control import CaseEnded
from benchtui.measuring.evidence import Evidence
from benchtui.measuring.output_tail import redact
from benchtui.measuring.peak_cache import CachedPeak
from benchtui.measuring.ranks import ONE_RANK
from benchtui.measuring.trial import Trial
from benchtui.measuring.watch import watching_machine
from benchtui.results.profile import Breakdown, Flops, Layer, Line
from benchtui.results.session import Notice
from benchtui.results.warnings import busy_cores
from benchtui.worker.protocol import Explain, ExplainPart

_READ_BYTES = 512 * 2**20  # more than a CPU's caches hold
_LONGEST_REASON = 300


def explain(context: RunContext, evidence: Evidence, finished: Trial | None = None) -> None:
    """`finished` is a worker whose timing is over, which saves building the model again."""
    if evidence.is_explained:
        return
    evidence.is_explained = True
    asked = context.preset.profile
    if evidence.config["mode"] == "load":
        if asked.layers or asked.lines or asked.trace or asked.max_batch:
            _warn(evidence, "profile", "A load has no model step to profile.")
        return
    wanted = {
        "profile.flops": asked.flops,
        "profile.layers": asked.layers,
        "profile.lines": asked.lines,
        "profile.trace": asked.trace,
        "the device's peaks": asked.flops,
    }
    if finished and evidence.config["workers"] > 1:
        finished.close()  # what is profiled is one rank's work, in a process of its own
        finished = None
    work = _Pass(context, evidence, finished)
    steps = (work.count, work.layers, work.lines, work.trace, work.peaks)
    try:
        for (name, is_wanted), step in zip(wanted.items(), steps, strict=True):
            if is_wanted:
                work.attempt(name, step)
    finally:
        work.close()
    if asked.max_batch:
        work.attempt("profile.max_batch", lambda: find_max_batch(context, evidence))


class _Pass:
    def __init__(self, context: RunContext, evidence: Evidence, trial: Trial | None) -> None:
        self._context = context
        self._evidence = evidence
        self._found = evidence.explanation
        self._trial = trial
        self._is_cancelled = False

    def attempt(self, name: str, step: Callable[[], None]) -> None:
        if self._is_cancelled:
            return
        try:
            step()
        except CaseEnded as ending:
            self._is_cancelled = ending.status == "cancelled"
            hint = ending.hint if ending.status == "unsupported" else ""
            _warn(self._evidence, name, f"{ending.reason[:_LONGEST_REASON]} {hint}".strip())
            # Whatever state it was left in, the next part does not inherit.
            self.close()

    def close(self) -> None:
        if self._trial is not None:
            self._trial.close()
            self._trial = None

    def count(self) -> None:
        counts = self._ask("count")
        self._found.flops = msgspec.convert(counts["flops"], Flops)
        self._found.layers = msgspec.convert(counts["layers"], list[Layer])
        self._found.memory = counts["memory"]
        self._found.decode_bytes = counts["decode_bytes"]

    def layers(self) -> None:
        times = self._ask("layers")
        self._found.breakdown = msgspec.convert(times["breakdown"], Breakdown)
        self._found.layers = msgspec.convert(times["layers"], list[Layer])

    def lines(self) -> None:
        lines = msgspec.convert(self._ask("lines"), list[Line])
        self._found.lines = [replace(line, source=redact(line.source)) for line in lines]

    def trace(self) -> None:
        if (session := self._context.output) is None:
            raise CaseEnded("unsupported", "A trace goes beside the session.", "Give an output.")
        path = trace_path(session, self._evidence.case.id)
        self._ask("trace", str(path.absolute()))
        self._found.trace = path.name

    def peaks(self) -> None:
        demand = self._evidence.demand()
        if demand is None:
            return
        found = self._found
        found.peak_flops_per_s = self._peak("matmul_peak", demand.flops_per_s)
        if demand.needs_bandwidth(found.peak_flops_per_s):
            size_bytes = min(_READ_BYTES, self._context.memory_limit_bytes // 4)
            found.peak_bytes_per_s = self._peak("bandwidth_peak", 0.0, size_bytes)

    def _peak(self, part: ExplainPart, reached: float, *arguments: int) -> float:
        """A cached peak that this case has passed was wrong, and is measured again."""
        context, config = self._context, self._evidence.config
        known = self._evidence.records[0].findings
        conditions = [config[axis] for axis in ("framework", "device", "precision", "threads")]
        conditions += [part, *arguments, known.device_name, known.versions.get(config["framework"])]
        cached, key = CachedPeak(*conditions), repr(conditions)
        peak = context.peaks.get(key) or cached.read() or 0.0
        if peak <= reached:
            self._running()
            beside = Evidence(self._evidence.case)
            with watching_machine(context, beside):
                peak = max(peak, float(self._ask(part, *arguments)))
            if not (busy_cores(beside.conditions) or self._evidence.conditions.gpu_shared):
                cached.write(peak)
        context.peaks[key] = peak
        return peak

    def _ask(self, part: ExplainPart, *arguments: object) -> Any:
        explained = self._running().explain(Explain(part, list(arguments)))
        self._evidence.notices += [Notice(c, redact(m)) for c, m in explained.warnings.items()]
        return explained.facts

    def _running(self) -> Trial:
        if self._trial is None:
            self._trial = Trial(self._context, Evidence(self._evidence.case), "profile")
            self._trial.build(ONE_RANK)
            self._trial.first_step()
            self._trial.finish()
        return self._trial


def trace_path(session: Path, case_id: str) -> Path:
    # Not .json, or every tool that lists sessions would trip over it.
    return session.with_name(f"{session.name}.case-{case_id}.trace")


def _warn(evidence: Evidence, name: str, problem: str) -> None:
    message = f"The timing stands, without {name}: {redact(problem)}"
    evidence.notices.append(Notice("profile_failed", message))
