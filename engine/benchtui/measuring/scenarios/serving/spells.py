"""How long a spell of load runs, which of its requests count, and whether it was steady."""

import math
from collections import Counter
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import Literal

from benchtui.spec.load import MOST_REQUESTS, Load, Request, Served

State = Literal["steady", "doubtful", "saturated"]

_LEAD_SHARE = 0.1
_STUCK = 3  # times the lead
_FULL_LOAD, _OVERLOAD = 0.97, 1.3
_GROWTH, _STEEP_GROWTH = 0.015, 0.3  # of the latency, for each second of the load
_DRAIN = 0.7  # its fall, likewise
_FEWEST_TO_DRAIN = 12  # in each half of the last quarter
_FEWEST_IN_A_QUARTER = 2


@dataclass(frozen=True)
class Window:
    """The requests that are due in it count. The queue fills before it, and stays full after."""

    start_s: float
    end_s: float
    length_s: float  # of the whole spell

    @classmethod
    def of(cls, counted_s: float, latency_s: float, rate: float) -> "Window":
        counted_s = min(counted_s, 0.8 * MOST_REQUESTS / rate)
        lead_s = max(_LEAD_SHARE * counted_s, latency_s)
        marks_s = lead_s, lead_s + counted_s, lead_s + counted_s + latency_s
        scale = min(1.0, MOST_REQUESTS / rate / marks_s[-1])
        return cls(*(scale * mark_s for mark_s in marks_s))


@dataclass
class Spell:
    load: Load
    window: Window
    most_in_a_batch: int = 0  # 0 for a server, whose batches are out of sight
    requests: list[Request] = field(default_factory=list)
    gaps: Counter[float] = field(default_factory=Counter)
    messages: dict[str, str] = field(default_factory=dict)
    cached_tokens: int = 0
    gave_up_s: float = 0.0
    has_compiled: bool = False

    def add(self, served: Served) -> None:
        self.requests += (Request(*row) for row in served.rows)
        self.gaps.update({gap_s: int(count) for gap_s, count in served.gaps})
        self.messages = served.messages | self.messages
        self.cached_tokens += served.cached_tokens
        self.gave_up_s = max(self.gave_up_s, served.gave_up_s)
        self.has_compiled |= served.has_compiled

    @property
    def counted(self) -> list[Request]:
        return sorted(filter(self._counts, self.requests)) or sorted(self.requests)

    def _counts(self, request: Request) -> bool:
        start_s = self.window.start_s
        if request.due_s >= start_s:
            return request.due_s <= self.window.end_s
        # A client that is stuck asks nothing in the window, and would never be missed.
        is_stuck = request.ended_s > (start_s if request.error else _STUCK * start_s)
        return bool(self.load.clients) and is_stuck

    @property
    def silence_s(self) -> float:
        """For how long nothing had been answered, when the spell was given up."""
        last_s = max((one.ended_s for one in self.requests if not one.error), default=0.0)
        return max(0.0, self.gave_up_s - last_s)

    @property
    def answered(self) -> list[Request]:
        return [one for one in self.counted if not one.error]

    @property
    def latencies_s(self) -> list[float]:
        return [max(1e-9, one.latency_s) for one in self.answered]

    @property
    def achieved_per_s(self) -> float:
        counted, share = self.counted, len(self.answered) / max(1, len(self.counted))
        if self.load.clients:
            # By Little's law, since a count over the window would jump with each wave of answers.
            cycles_s = (max(one.latency_s, self.load.alone_s * bool(one.error)) for one in counted)
            return share * self.load.clients / fmean(cycles_s)
        if self.state == "steady":
            return share * self.load.rate
        ends_s = sorted(one.ended_s for one in self.requests if not one.error)
        return _per_second(ends_s[len(ends_s) // 4 :])  # by when a server's batches are full

    @property
    def busy_share(self) -> float:
        work_s = fmean((one.ended_s - one.started_s) / one.batch for one in self.counted)
        return min(1.0, work_s * self.achieved_per_s / self.load.replicas)

    @property
    def state(self) -> State:
        if self.load.clients:
            return "steady"
        if self.gave_up_s:
            return "saturated"
        return self._by_capacity() if self.most_in_a_batch else self._by_growth()

    def _by_capacity(self) -> State:
        """Full batches show what the replicas can do."""
        counted = self.counted
        full_s = sorted(r.ended_s - r.started_s for r in counted if r.batch == self.most_in_a_batch)
        if 2 * len(full_s) < len(counted):
            return self._by_growth()
        batches_per_s = self.load.rate / self.most_in_a_batch / self.load.replicas
        if batches_per_s * full_s[len(full_s) // 2] > _OVERLOAD:
            return "saturated"
        return "doubtful" if batches_per_s * fmean(full_s) > _FULL_LOAD else "steady"

    def _by_growth(self) -> State:
        """A queue that keeps up empties now and then, so its quickest requests stay quick."""
        answered = self.answered
        if _is_draining(answered):
            # So does an overloaded server that shares out its time, once the load has stopped.
            answered = [one for one in answered if one.ended_s <= self.load.length_s]
            if len(answered) < 4 * _FEWEST_IN_A_QUARTER:
                return "doubtful"
        if (quarter := len(answered) // 4) < _FEWEST_IN_A_QUARTER or _is_draining(answered):
            return "steady"
        first, last = (
            min(part, key=lambda one: one.latency_s)
            for part in (answered[:quarter], answered[-quarter:])
        )
        growth_s, span_s = (
            last.latency_s - first.latency_s,
            answered[-quarter].due_s - answered[0].due_s,
        )
        if growth_s > max(_STEEP_GROWTH * span_s, 20 * self.load.alone_s):
            return "saturated"
        if growth_s <= max(_GROWTH * span_s, self.load.alone_s / 2):
            return "steady"
        # Chance builds queues too, and the system then works faster than requests come on average.
        quick_s = first.latency_s + growth_s / 4
        since_s = max(one.ended_s for one in answered if one.latency_s <= quick_s)
        ends_s = sorted(one.ended_s for one in self.requests if one.ended_s >= since_s)
        loaded_s = [end_s for end_s in ends_s if end_s <= self.load.length_s]
        served_per_s = _per_second(loaded_s) or _per_second(ends_s)
        return "doubtful" if self.load.rate > _FULL_LOAD * served_per_s else "steady"


def _is_draining(requests: list[Request]) -> bool:
    """After a stall, the later a request came the less it waited. In an overload, the longer."""
    if (half := len(requests) // 8) < _FEWEST_TO_DRAIN:
        return False
    early, late = requests[-2 * half : -half], requests[-half:]
    fall_s = median(one.latency_s for one in early) - median(one.latency_s for one in late)
    return fall_s > _DRAIN * (late[half // 2].due_s - early[half // 2].due_s)


def _per_second(ends_s: list[float]) -> float:
    later = sum(end_s > ends_s[0] for end_s in ends_s)
    return later / (ends_s[-1] - ends_s[0]) if later else 0.0


def weighted_quantile(counts: Counter[float], share: float) -> float | None:
    left = math.ceil(share * counts.total())
    for value in sorted(counts):
        if (left := left - counts[value]) <= 0:
            return value
    return None
