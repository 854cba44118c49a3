"""Gathers what a case's processes found, and turns it into the case's result."""

import time
from collections import defaultdict
from dataclasses import dataclass, field
from statistics import median, median_high
from typing import Any

from msgspec.structs import replace

from benchtui.limits import usable_cores
from benchtui.measuring.control import CaseEnded
from benchtui.measuring.output_tail import redact
from benchtui.measuring.rank_figures import RankTimes, summarise_ranks
from benchtui.preset.cases import Case
from benchtui.results import session
from benchtui.results.parallel import Parallel
from benchtui.results.profile import Breakdown, Flops, Layer, Line, MaxBatch, Roofline
from benchtui.results.roofline import Demand, roofline
from benchtui.results.session import CaseResult, Latency, Notice, StopReason, TimelinePoint
from benchtui.results.statistics import balanced_quantile, summarise
from benchtui.results.warnings import Conditions, doubts
from benchtui.worker.protocol import Findings

_TIMELINE_POINTS = 100
_KEPT_WARMUP_SAMPLES = 1000
_LONGEST_REASON = 2000
_TABLES = ("Embedding", "EmbeddingBag")
_WAITING_SHARE = 0.2


@dataclass
class ProcessRecord:
    findings: Findings = field(default_factory=Findings)
    first_step_s: float = 0.0
    warmup_s: list[float] = field(default_factory=list)
    samples_s: list[float] = field(default_factory=list)
    series: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    ranks: RankTimes = field(default_factory=RankTimes)


@dataclass
class Explanation:
    """What the profiling pass found."""

    flops: Flops | None = None
    layers: list[Layer] = field(default_factory=list)
    memory: dict[str, int] = field(default_factory=dict)
    decode_bytes: int | None = None
    breakdown: Breakdown | None = None
    lines: list[Line] = field(default_factory=list)
    trace: str | None = None
    peak_flops_per_s: float | None = None
    peak_bytes_per_s: float | None = None
    max_batch: MaxBatch | None = None


class Evidence:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.started_at = time.monotonic()
        self.records: list[ProcessRecord] = []  # of the processes that finished
        self.latest = Findings()
        self.conditions = Conditions(case.config["threads"], usable_cores())
        self.steps_per_sample: int | None = None
        self.reference_s: list[float] = []
        self.joules_per_step: list[float] = []
        self.timeline: list[TimelinePoint] = []
        self.device_process_bytes: int | None = None
        self.output_error: float | None = None
        self.notices: list[Notice] = []
        self.explanation = Explanation()
        self.is_explained = False
        self.log = ""
        self.ending: CaseEnded | None = None

    @property
    def config(self) -> dict[str, Any]:
        """The case's axes, as far as its workers have resolved them."""
        earlier = self.records[0].findings.resolved if self.records else {}
        merged = {**self.case.config, **earlier, **self.latest.resolved}
        return {axis: value for axis, value in merged.items() if value is not None}

    @property
    def samples_s(self) -> list[list[float]]:
        return [record.samples_s for record in self.records]

    def demand(self) -> Demand | None:
        """None where no FLOPs were counted."""
        found = self.explanation
        if not (found.flops and found.flops.total):
            return None
        token_s = self._series_median("per_token_s")
        return Demand(
            found.flops,
            balanced_quantile(self.samples_s, 0.5),
            self._tensor_bytes() - self._looked_up_bytes(),
            found.decode_bytes / token_s if found.decode_bytes and token_s else None,
        )

    def failure(self, ending: CaseEnded) -> CaseResult:
        reason = redact(ending.reason)[:_LONGEST_REASON]
        return replace(self._common(), status=ending.status, reason=reason, hint=ending.hint)

    def result(self, stop_reason: StopReason) -> CaseResult:
        latency = replace(
            summarise(self.samples_s, stop_reason),
            steps_per_sample=self.steps_per_sample or 1,
            device_median_s=self._series_median("device_s"),
            warmup_samples_s=[record.warmup_s[:_KEPT_WARMUP_SAMPLES] for record in self.records],
            reference_s=list(self.reference_s),
        )
        from_workers = {k: v for r in self.records for k, v in r.findings.warnings.items()}
        first, found = self.records[0].findings, self.explanation
        counted = found.layers[0].parameters if found.layers else None  # a plain function's
        parallel = summarise_ranks(
            *zip(*((r.findings, r.ranks) for r in self.records), strict=True)
        )
        return replace(
            self._common(),
            status="ok",
            parameters=first.parameters if first.parameters is not None else counted or None,
            latency=latency,
            setup=self._setup(latency),
            throughput=self._throughput(latency),
            generation=self._generation(),
            loading=session.Loading(**first.loading) if first.loading else None,
            memory=self._memory(),
            parallel=parallel,
            flops=found.flops,
            layers=found.layers,
            breakdown=found.breakdown,
            lines=found.lines,
            trace=found.trace,
            roofline=self._roofline(latency, parallel),
            max_batch=found.max_batch,
            output_error=self.output_error,
            warnings=[
                *(Notice(code, redact(message)) for code, message in from_workers.items()),
                *self.notices,
                *doubts(latency, self.conditions),
            ],
        )

    def _common(self) -> CaseResult:
        known = self.records[0].findings if self.records else self.latest
        return CaseResult(
            id=self.case.id,
            config=self.config,
            log=self.log or None,
            device_name=known.device_name,
            versions=known.versions,
        )

    def _setup(self, latency: Latency) -> session.Setup:
        # Later processes find the compiler's cache filled by the first, so only that one shows
        # what compiling cost.
        first = self.records[0]
        facts = dict(first.findings.setup)
        first_step_s = median(record.first_step_s for record in self.records)
        if facts.pop("compiled", False):
            first_step_s = first.first_step_s
            if first_step_s > latency.median_s:
                facts.setdefault("compile_s", first_step_s - latency.median_s)
        facts["build_s"] = median(record.findings.setup["build_s"] for record in self.records)
        warmup_steps = median_high(len(record.warmup_s) for record in self.records)
        return session.Setup(**facts, first_step_s=first_step_s, warmup_steps=warmup_steps)

    def _roofline(self, latency: Latency, parallel: Parallel | None) -> Roofline | None:
        if (demand := self.demand()) is None:
            return None
        found = self.explanation
        limits = roofline(demand, found.peak_flops_per_s, found.peak_bytes_per_s)
        # Waiting for other ranks would pass for overhead in small operations.
        waiting_s = (parallel.exchange_s or 0) + (parallel.skew_s or 0) if parallel else 0
        is_waiting = limits.bound == "overhead" and waiting_s > _WAITING_SHARE * latency.median_s
        return replace(limits, bound=None) if is_waiting else limits

    def _throughput(self, latency: Latency) -> session.Throughput | None:
        batch, tokens = self.config.get("batch_size"), self.records[0].findings.tokens_per_step
        if batch is None:
            return None
        ranks = self.config["workers"]
        is_ours = self.joules_per_step and not self.conditions.gpu_shared
        return session.Throughput(
            samples_per_s=ranks * batch / latency.median_s,
            tokens_per_s=ranks * tokens / latency.median_s if tokens else None,
            # The first rank's card, for that rank's samples.
            joules_per_sample=median(self.joules_per_step) / batch if is_ours else None,
        )

    def _generation(self) -> session.Generation | None:
        if (first_token_s := self._series_median("first_token_s")) is None:
            return None
        return session.Generation(
            first_token_s=first_token_s,
            per_token_s=self._series_median("per_token_s"),
            new_tokens=self.config["new_tokens"],
            first_token_samples_s=self._series("first_token_s"),
            per_token_samples_s=self._series("per_token_s"),
        )

    def _memory(self) -> session.Memory:
        sizes: dict[str, list[int]] = defaultdict(list)
        for record in self.records:
            for name, size in record.findings.memory.items():
                sizes[name].append(size)
        stride = -(-len(self.timeline) // _TIMELINE_POINTS) or 1
        memory = session.Memory(
            **{name: max(seen) for name, seen in sizes.items()} | self.explanation.memory,
            device_process_bytes=self.device_process_bytes,
            timeline=self.timeline[::stride],
        )
        if self.config["device"] == "cpu":
            peak = memory.host_delta_bytes
        else:
            peak = memory.device_process_bytes or memory.device_reserved_bytes
        overhead = (peak or 0) - self._tensor_bytes()
        is_known = memory.activations_bytes is not None and overhead > 0
        return replace(memory, overhead_bytes=overhead) if is_known else memory

    def _tensor_bytes(self) -> int:
        weights = {"weights_bytes": self.records[0].findings.memory.get("weights_bytes", 0)}
        return sum((weights | self.explanation.memory).values())

    def _looked_up_bytes(self) -> int:
        """Embedding tables, of which a step reads only a few rows."""
        layers = self.explanation.layers
        tables = (
            layer.parameters for layer in layers if layer.kind.endswith(_TABLES) and not layer.flops
        )
        share = (
            min(1.0, sum(tables) / layers[0].parameters) if layers and layers[0].parameters else 0
        )
        return int(share * (self._memory().weights_bytes or 0))

    def _series(self, name: str) -> list[list[float]]:
        return [record.series[name] for record in self.records if record.series.get(name)]

    def _series_median(self, name: str) -> float | None:
        series = self._series(name)
        return balanced_quantile(series, 0.5) if series else None
