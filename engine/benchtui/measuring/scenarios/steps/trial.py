"""One case in one fresh process: build, warm up, time blocks on request, and finish."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median
from typing import Any, Self, TypeVar

from benchtui.measuring.activity import Activity
from benchtui.measuring.context import RunContext
from benchtui.measuring.control import CaseEnded
from benchtui.measuring.events import Phase, Samples
from benchtui.measuring.scenarios.steps import stopping
from benchtui.measuring.scenarios.steps.conversion import prepared
from benchtui.measuring.scenarios.steps.data_feed import data_for
from benchtui.measuring.scenarios.steps.measurements import Measurements, ProcessRecord
from benchtui.measuring.scenarios.steps.one_program import mixed_code
from benchtui.spec import protocol
from benchtui.spec.axes import Config
from benchtui.spec.load import Connect, Load, Served
from benchtui.spec.originals import is_checked, runs_a_file
from benchtui.spec.warnings import Warn

_CLOCK_TICK_S = 1e-9
_OVERRUN = 2  # times a block's length, after which its worker ends it
_BUSY_THREAD = 0.95
_IDLE_THREAD = 0.5
_COLD_FACTOR, _CACHE_REFILL_S = 1.25, 0.001
_BUSY_PROCESS = 0.8  # of the case's threads
_PROBE_S = 0.2
_PROBE_SAMPLES = (2, 20)  # at least, and at most

Answer = TypeVar("Answer")


class Trial:
    """Any method may raise `CaseEnded`. Until `finish`, that is also the record's ending."""

    def __init__(self, context: RunContext, side: Measurements, aside: Phase | None = None) -> None:
        """With `aside`, the process is not part of the timing, and adds nothing to the side."""
        self.side = side
        self.step_s = 0.0
        self.is_timed = False
        self.waits = False  # for something other than the CPU, during its last block
        self.is_idle = False  # it waited for most of that block
        self.reset_s = 0.0  # in that block
        self._context = context
        self._started_s = context.pace.action_s
        self._first = next(iter(side.records), None)
        self.record = ProcessRecord() if aside else side.new_record()
        process = 1 if aside else len(side.records) + 1
        self._activity = Activity(
            context.emit,
            side.case.id,
            side.config,
            process,
            side.started_s,
            self.record.seen,
            aside,
        )
        self.worker = context.machine.worker(context, self._activity)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.worker.close()

    @property
    def sample_s(self) -> float:
        return self.step_s * self.record.steps_per_sample

    @property
    def recent_step_s(self) -> float:
        """Never less than `step_s`, which among bursts of quick steps may be one of those."""
        return max(self.step_s, fmean(self.record.in_order_s[-stopping.BURST_STEPS :] or [0]))

    @property
    def age_s(self) -> float:
        return self._context.pace.action_s - self._started_s

    def time_reference(self) -> None:
        core_s, cache_s = self._context.machine.time_reference()
        self.record.reference_s.append(core_s)
        self.record.cache_reference_s.append(cache_s)

    def build(
        self,
        changes: dict[str, Any] | None = None,
        check: protocol.Check | None = None,
        *,
        confirm: bool = False,
    ) -> None:
        """`changes` are the axes that differ from the case's. Its first process always confirms."""
        case = self.side.case
        order = self._supplied(case.config.changed(**changes or {}), check)
        confirm |= not (self._first or self._activity.aside)
        copies = not self._first or self._first.findings.restores_batch
        self._ask(replace(order, confirms_label=confirm, copies_batch=copies), protocol.Built)

    def connect(self, server: Connect) -> None:
        """In place of `build`."""
        self._ask(server, protocol.Built)

    def rehearse(self) -> None:
        """Has a replica make its requests, and run each size of batch."""
        self._ask(Load(0, 0), Served)

    def enter(self, phase: Phase) -> None:
        self._activity.enter(phase)

    def first_step(self) -> None:
        self._activity.enter("first_step")
        (self.record.first_step_s,) = self._time(protocol.Time(1, warmup=True)).samples_s

    def warm_up(self) -> None:
        record, first, measure = self.record, self._first, self._context.preset.measure
        steps = None if measure.warmup == "auto" else measure.warmup
        if steps is None and first and first.samples_s:  # a replica times no steps
            steps = stopping.warmup_needed(first.warmup_s, first.samples_s)
        self.first_step()
        self._activity.enter("warmup")
        warmup = stopping.Warmup(steps, record.first_step_s)
        while size := warmup.next_block():
            warmup.add(self.untimed_block(size, stopping.WARMUP_BLOCK_S), self.reset_s)
        record.warmup_s, self.step_s = warmup.samples_s, warmup.step_s
        record.setup_s = self.age_s
        record.seen.conditions.unsettled_warmups += not warmup.is_settled
        # By the mean, as a batch would blur a slow step into its neighbours.
        batch = stopping.steps_per_sample(max(self.step_s, fmean(warmup.samples_s or [0])), measure)
        record.steps_per_sample = self.side.steps_per_sample = self.side.steps_per_sample or batch
        self.step_s = self.side.rhythm.mean_s or self.step_s
        record.in_order_s = list(record.warmup_s) if record.steps_per_sample == 1 else []

    def untimed_block(self, samples: int, block_s: float) -> list[float]:
        steps = self.record.steps_per_sample
        samples_s = self._time(protocol.Time(samples, steps, True, _OVERRUN * block_s)).samples_s
        self.record.in_order_s += samples_s
        return samples_s

    def time_block(
        self, samples: int, block_s: float | None = None, lead_in: int = 0
    ) -> tuple[list[float], list[float]]:
        """The lead-in, which refills caches that another worker has used, and the samples."""
        if self._activity.phase != "timing":
            self._activity.enter("timing")
        record = self.record
        limit_s = block_s and _OVERRUN * (max(block_s, self.sample_s) + lead_in * self.sample_s)
        pass_steps = None if self._activity.aside else self.side.pass_steps
        order = protocol.Time(
            lead_in + samples, record.steps_per_sample, False, limit_s, pass_steps
        )
        timed = self._time(order, lead_in)
        lead_in = min(lead_in, len(timed.samples_s) - 1)
        record.lead_ins_s += timed.samples_s[:lead_in]
        record.samples_s += timed.samples_s[lead_in:]
        record.in_order_s += _as_if_warm(timed.samples_s, lead_in)
        record.reset_s += timed.reset_s
        for name, values in timed.series.items():
            record.series[name] += values[lead_in:]
        record.ranks.steps += list(zip(*timed.ranks_s, strict=True))[lead_in:]
        return timed.samples_s[:lead_in], timed.samples_s[lead_in:]

    def finish(self) -> protocol.Findings:
        findings = self._ask(protocol.Finish(), protocol.Finished).findings
        self.record.is_finished = True
        # A comparison's later rounds have better use for their time.
        is_early = self._activity.process <= self._context.preset.measure.least_processes
        if findings.exchange_bytes is not None and is_early and not self._activity.aside:
            self._probe()
        return findings

    def take_profile(self, order: protocol.TakeProfile) -> protocol.Profiled:
        """After `finish`."""
        self._activity.step_aside("profile")
        return self._ask(order, protocol.Profiled)

    def save(self, folder: Path) -> None:
        """After `finish`."""
        self._ask(protocol.Save(str(folder)), protocol.Recorded)

    def _supplied(self, config: Config, check: protocol.Check | None) -> protocol.Build:
        """With what other processes must make first."""
        context, model = self._context, self.side.case.model
        try:
            order = replace(context.order_for(self.side.case, config), check=check)
            config = order.config
            if config.has(Config.data):
                order = replace(order, data=data_for(context, self.side, config))
            # Work on the side needs a file to run, and no second check.
            if is_checked(config, model) and (
                runs_a_file(config, model) or not self._activity.aside
            ):
                order = prepared(context, self.side, order)
        except CaseEnded as ending:
            self.record.ending, self.record.seen.log = ending, ending.log
            raise
        return order

    def _probe(self) -> None:
        """Times the parts of a data-parallel step."""
        self._activity.step_aside("profile")
        least, most = _PROBE_SAMPLES
        samples = min(most, max(least, int(_PROBE_S / self.step_s)))
        try:
            for part in ("compute", "exchange"):
                self._ask(protocol.Probe(part, 1), protocol.Timed)  # it may have to be traced
                # Slow steps are asked for singly, as each order has measure.timeout.
                for size in [samples] if samples > least else [1] * least:
                    timed = self._ask(protocol.Probe(part, size), protocol.Timed)
                    self.record.ranks.parts[part] += zip(*timed.ranks_s, strict=True)
        except CaseEnded as ending:
            notice = Warn.PROFILE_FAILED.notice(part="the exchange's time", problem=ending.reason)
            self.record.notices.append(notice)

    def _time(self, order: protocol.Time, lead_in: int = 0) -> protocol.Timed:
        timed, activity = self._ask(order, protocol.Timed), self._activity
        samples_s = [max(sample, _CLOCK_TICK_S) for sample in timed.samples_s]
        is_busy = timed.process_share >= _BUSY_PROCESS * max(2, self.side.case.config.threads)
        self.waits = timed.thread_share < _BUSY_THREAD and not is_busy
        self.is_idle, self.reset_s = self.waits and timed.thread_share < _IDLE_THREAD, timed.reset_s
        is_extra = order.warmup and activity.phase == "timing"
        phase = activity.aside or ("warmup" if is_extra else activity.phase)
        shown = samples_s[min(lead_in, len(samples_s) - 1) :]
        self._context.emit(Samples(activity.case_id, phase, activity.process, shown))
        return replace(timed, samples_s=samples_s)

    def _check_code(self) -> None:
        if ending := mixed_code(one.findings for one in (*self.side.records, self.record)):
            raise ending

    def _ask(self, order: protocol.Order, expected: type[Answer]) -> Answer:
        try:
            self._context.control.check(self.side.case.id)
            report = self.worker.ask(order)
            if not isinstance(order, protocol.Time):
                self._check_code()
        except CaseEnded as ending:
            if not self.record.is_finished:
                self.record.ending = ending
            raise
        assert isinstance(report, expected)
        return report


def _as_if_warm(samples_s: list[float], lead_in: int) -> list[float]:
    """A lead-in that only refilled a cache must not pass for a pattern of the model's."""
    usual_s = median(samples_s[lead_in:])
    cold_s = _COLD_FACTOR * usual_s + _CACHE_REFILL_S
    return [usual_s if usual_s < s < cold_s else s for s in samples_s[:lead_in]] + samples_s[
        lead_in:
    ]


@contextlib.contextmanager
def watching_machine(context: RunContext, *trials: Trial) -> Iterator[None]:
    """Charges other processes' work during these timed steps to the trials' conditions."""
    with context.machine.watching() as load:
        yield
    for trial in trials:
        trial.record.seen.conditions.add(load)
