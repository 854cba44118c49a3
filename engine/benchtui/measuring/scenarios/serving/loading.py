"""Puts a case under its load, a spell at a time, each with fresh processes."""

import dataclasses
from collections.abc import Callable
from statistics import median

from msgspec.structs import replace

from benchtui.measuring.context import RunContext
from benchtui.measuring.scenarios.serving.highest_rate import RateSearch
from benchtui.measuring.scenarios.serving.result import latency_of, result_of
from benchtui.measuring.scenarios.serving.service import Service
from benchtui.measuring.scenarios.serving.spells import Spell, Window
from benchtui.measuring.scenarios.steps.measurements import Measurements
from benchtui.measuring.scenarios.steps.stopping import TAIL_TIMES
from benchtui.results.session.case import CaseResult, StopReason
from benchtui.results.session.serving import RateProbe
from benchtui.results.statistics.requirements import samples_needed, with_requirements
from benchtui.spec.axes import Config
from benchtui.spec.kinds import HIGHEST
from benchtui.spec.warnings import Warn

_REQUESTS = 600  # in all, for a p99 with an interval
_LONGER = 4  # times, for a spell that may have been saturated
_LEAST_LATENCIES = 3  # in a window
# To see a queue grow, where requests come often enough for there to be one.
_CROWDED, _CROWDED_LATENCIES, _CROWDED_REQUESTS = 0.5, 8, 30
_STEPS_BACK, _STEP_BACK = 2, 0.85
_OF_THE_RATE = ("median", "mean", "p90", "p99", "first_token", "per_token")


class Loading:
    """Its methods raise `CaseEnded`."""

    def __init__(
        self, context: RunContext, side: Measurements, requests: int | None = None
    ) -> None:
        """`requests` are those of each spell, if not as the preset has it."""
        self.side = side
        self.spells: list[Spell] = []
        self._context, self._measure = context, context.preset.measure
        if requests:
            self._measure = dataclasses.replace(self._measure, iterations=requests)
        rate = side.case.config.rate
        self._rate = 0.0 if isinstance(rate, str) else float(rate)
        self._probes: list[RateProbe] = []
        self._late_rates: set[float] = set()  # that the client could not keep
        self._least_s = 0.0  # of a window, once a shorter one has left doubt
        self._share: Callable[[float], float] = lambda share: share

    @property
    def is_saturated(self) -> bool:
        return any(spell.state != "steady" for spell in self.spells)

    def measure(self) -> CaseResult:
        if self.side.case.config.rate != HIGHEST:
            return self._measured()
        self._rate = self._search()
        # The best of several probes is too good, so the rate is measured afresh.
        result = self._measured()
        for _ in range(_STEPS_BACK if any(probe.meets for probe in self._probes) else 0):
            if self._meets(result, surely=True):
                break
            self._rate = float(f"{_STEP_BACK * self._rate:.3g}")
            self.spells, self._least_s = [], 0.0
            result = self._measured()
        if not self._meets(result, surely=False):
            return replace(result, warnings=[*result.warnings, Warn.NO_RATE_MEETS.notice()])
        missed = [probe.rate_per_s for probe in self._probes if not probe.meets]
        if self.side.case.model.is_remote and (not missed or min(missed) in self._late_rates):
            return replace(result, warnings=[*result.warnings, Warn.RATE_OF_THE_CLIENT.notice()])
        return result

    def play(self, seed: int, share: Callable[[float], float]) -> None:
        """One more spell. `share` turns its progress into the action's."""
        self._share = share
        with Service(self._context, self.side, self._progress) as service:
            service.start()
            self.spells.append(self._spell(service, seed, self._measure.least_processes))
            service.finish()

    def result(self, stop_reason: StopReason) -> CaseResult:
        found = result_of(self.side, self.spells, stop_reason)
        assert found.serving is not None
        probes = sorted(self._probes, key=lambda probe: probe.rate_per_s)
        return replace(found, serving=replace(found.serving, probes=probes))

    def _measured(self) -> CaseResult:
        count, start = self._measure.least_processes, 0.5 * bool(self._probes)
        while (done := len(self.spells)) < count and not self.is_saturated:
            self.play(
                self._measure.seed + done,
                lambda own: start + (1 - start) * (len(self.spells) + own) / count,
            )
        return self.result("max_time" if self._measure.iterations == "auto" else "iterations")

    def _spell(self, service: Service, seed: int, parts: int) -> Spell:
        """One of that many, which hold enough requests between them."""
        measure, config = self._measure, self.side.case.config
        clients = 0 if self._rate else config.concurrency
        latency_s = service.settled_s(clients) if clients > 1 else service.alone_s
        if self.spells and self.spells[-1].answered:
            latency_s = max(latency_s, median(self.spells[-1].latencies_s))
        rate = self._rate or clients / latency_s
        longest_s = TAIL_TIMES * measure.max_time / measure.least_processes
        counted_s = max(
            measure.max_time / measure.least_processes, min(_REQUESTS / parts / rate, longest_s)
        )
        needed = samples_needed(self._context.preset.require.limits)
        required_s = 1.2 * needed * max(1, self.side.percentile_helpings) / rate
        counted_s = max(counted_s, required_s / parts if required_s <= measure.timeout else 0)
        if measure.iterations != "auto":
            counted_s = measure.iterations / rate
        counted_s = max(counted_s, self._least_s, _LEAST_LATENCIES * max(latency_s, 1 / rate))
        if self._rate * service.alone_s > _CROWDED:
            enough_s = _CROWDED_REQUESTS / rate if measure.iterations == "auto" else 0
            counted_s = max(counted_s, _CROWDED_LATENCIES * service.alone_s, enough_s)
        longest_s = max(longest_s, self._least_s or _LONGER * counted_s)
        while True:
            window = Window.of(counted_s, latency_s, rate)
            spell = service.spell(window, seed, rate=self._rate, clients=clients)
            if spell.state != "doubtful" or counted_s >= longest_s:
                return spell
            self._least_s = counted_s = min(_LONGER * counted_s, longest_s)
            # A server that batches is slower under load, and takes that long to settle.
            latency_s = min(max(latency_s, median(spell.latencies_s or [0])), counted_s / 4)

    def _search(self) -> float:
        self._share = lambda own: 0.5 * (len(self._probes) + own) / RateSearch.MOST_PROBES
        with Service(self._context, self.side, self._progress) as service:
            service.start()
            config, capacity = self.side.config, None
            if not self.side.case.model.is_remote:
                clients = 2 * config.replicas * (config.get(Config.batch_size) or 1)
                capacity = clients / service.settled_s(clients)
            search = RateSearch(self._probes, 1 / service.alone_s, capacity)
            while rate := search.next_rate():
                self._rate, self._least_s = rate, 0.0
                self._probes.append(self._probe(self._spell(service, len(self._probes), 1)))
            service.finish()
        return search.best

    def _probe(self, spell: Spell) -> RateProbe:
        rate = spell.load.rate
        if spell.state != "steady" or len(spell.answered) < len(spell.counted):
            return RateProbe(rate_per_s=rate, meets=False)
        found, time = result_of(self.side, [spell], "max_time"), latency_of([spell], "max_time")
        if any(notice.code == Warn.CLIENT_BEHIND.code for notice in found.warnings):
            self._late_rates.add(rate)
        meets = self._meets(found, surely=False)  # the client's lateness is in the latency
        return RateProbe(rate_per_s=rate, meets=meets, median_s=time.median_s, p99_s=time.p99_s)

    def _meets(self, result: CaseResult, *, surely: bool) -> bool:
        limits = {k: v for k, v in self._context.preset.require.limits.items() if k in _OF_THE_RATE}
        if result.serving is None or result.serving.saturated or result.serving.errors:
            return False
        judged = with_requirements(result, limits).requirements
        if surely and len(self.spells) > 1:
            return all(one.verdict == "met" for one in judged)
        return all(one.value is not None and one.value <= one.limit for one in judged)

    def _progress(self, own: float) -> None:
        self._context.emit(self._context.pace.progress(self.side.case.id, self._share(own)))
