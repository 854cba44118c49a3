"""A machine whose workers follow a script, on a clock that only their work moves."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import fmean, median

from benchtui.measuring.control import CaseEnded
from benchtui.results.statistics.doubts import Conditions
from benchtui.spec import protocol
from benchtui.spec.axes import Config
from benchtui.spec.data import Batches, representative
from benchtui.spec.estimate import Parts, Weighed
from benchtui.spec.profile import Counts, Flops
from benchtui.spec.records import Memory, Setup


@dataclass
class Script:
    """How one worker behaves."""

    step_s: float | Callable[[int], float] = 0.01  # the function gets the step's number, from 0
    build_s: float = 0.1
    resolved: dict = field(default_factory=dict)  # None drops an axis
    ends: tuple[str, str] | None = None  # a status and a reason
    ends_at: type = protocol.Build
    host_bytes: int = 2**20
    waits: float = 0.0  # this share of a step
    prefetches: bool = False
    most_prefetched_s: float = math.inf
    loaders: int = 0  # that each take `step_s` for a batch, and keep two ready
    reset_s: float = 0.0  # before each step, off the clock
    flops: int = 1000
    output_error: float = 0.0
    lengths: tuple[int, ...] = ()  # of its data's batches. `step_s` is then for each token
    check_ends: tuple[str, str] | None = None  # as `ends`, in the check of its output


def by_batch(config):
    """10 ms for each sample, unless the case's options are those of a script."""
    known = {key: value for key, value in config.options.items() if key in vars(Script())}
    return Script(**{"step_s": 0.01 * (config.get(Config.batch_size) or 1)} | known)


class ScriptedMachine:
    def __init__(self, script=by_batch):
        self.script = script
        self.slowness = lambda now_s: 1.0  # what the machine does to all work at that time
        self.clock_s = 0.0
        self.alive = []
        self.orders = []  # each with its case's id
        self._peaks = {}

    def now_s(self):
        return self.clock_s

    def work(self, seconds):
        took_s = seconds * self.slowness(self.clock_s)
        self.clock_s += took_s
        return took_s

    def pause(self, seconds):
        self.clock_s += seconds

    def in_use(self):
        return contextlib.nullcontext()

    def worker(self, context, activity):
        return ScriptedWorker(self, context, activity)

    def watching(self):
        return contextlib.nullcontext(Conditions())

    def time_reference(self):
        return (self.work(0.001),) * 2

    def peak_cache(self, *conditions):
        return self._peaks.setdefault(conditions, RememberedPeak())

    def built(self):
        """The ids of the cases, one for each process, in order."""
        return [case_id for case_id, order in self.orders if isinstance(order, protocol.Build)]


def _batches_of(lengths):
    if not lengths:
        return None
    count, mean = len(lengths), fmean(lengths)
    spread = min(lengths), median(lengths), max(lengths)
    facts = (count, len({*lengths}), count, count, "tokens", *spread, 0, 0, mean, mean, 0.1)
    return Batches(*facts, sizes=list(lengths), lengths=list(lengths))


class RememberedPeak:
    peak = None

    def read(self):
        return self.peak

    def write(self, peak):
        self.peak = peak


class ScriptedWorker:
    def __init__(self, machine, context, activity):
        self._machine, self._context, self._activity = machine, context, activity
        self._steps = 0
        self._stepped_at = math.inf
        self._ready_at = []
        self.is_frozen = False

    def ask(self, order):
        assert not self.is_frozen, "a frozen worker would never answer"
        self._machine.orders.append((self._activity.case_id, order))
        if isinstance(order, protocol.Build):
            self._start(order)
        if self.script.ends and isinstance(order, self.script.ends_at):
            raise CaseEnded(*self.script.ends, "Change the script.")
        if self.script.check_ends and getattr(order, "check", None):
            raise CaseEnded(*self.script.check_ends, "Change the script.")
        findings = self._activity.seen.findings
        match order:
            case protocol.Build():
                return protocol.Built(findings, [])
            case protocol.Time():
                return self._time(order)
            case protocol.Finish():
                return protocol.Finished(findings)
            case protocol.TakeProfile("count"):
                flops = Flops(total=self.script.flops)
                return protocol.Profiled(Counts(flops=flops, layers=[], memory=Memory()))
            case protocol.TakeProfile():
                return protocol.Profiled(peak_per_s=1e12)
        raise AssertionError(order)

    def freeze(self):
        self.is_frozen = True

    def thaw(self):
        self.is_frozen = False

    def energy_j(self):
        return None

    def free_device_bytes(self):
        return None

    def used_share(self):
        used = sum(one.script.host_bytes for one in self._machine.alive)
        return used / self._context.memory_limit_bytes

    def close(self):
        if self in self._machine.alive:
            self._machine.alive.remove(self)

    def _start(self, order):
        machine, config = self._machine, order.config
        self.script = script = machine.script(config)
        machine.alive.append(self)
        self._activity.enter("build")
        used_bytes = sum(one.script.host_bytes for one in machine.alive)
        if used_bytes > self._context.memory_limit_bytes and not order.estimates_for:
            raise CaseEnded("out_of_memory", "It is past the limit.", "Raise it.")
        resolved = {"device": "cpu"} if config.device == "auto" else {}
        self._activity.seen.findings = protocol.Findings(
            resolved=resolved | {k: v for k, v in script.resolved.items() if k in config.table},
            setup=Setup(build_s=machine.work(script.build_s)),
            memory=Memory(host_peak_bytes=script.host_bytes, host_delta_bytes=script.host_bytes),
            output_error=script.output_error if order.check else None,
            batches=_batches_of(script.lengths),
            weighed=Weighed(
                peak=Parts(activations_bytes=script.host_bytes), kept_bytes=0, growing_bytes=0
            ),
        )

    def _time(self, order):
        others = [one for one in self._machine.alive if one is not self]
        assert all(one.is_frozen for one in others), "another worker was running"
        if self.script.lengths:
            return self._time_data(order)
        steps = order.steps_per_sample
        samples, deadline = [], self._machine.clock_s + (order.limit_s or math.inf)
        while len(samples) < order.samples and self._machine.clock_s <= deadline:
            self._machine.pause(steps * self.script.reset_s)
            samples.append(sum(self._step() for _ in range(steps)) / steps)
        reset_s = len(samples) * steps * self.script.reset_s
        busy = 1.0 - self.script.waits
        return protocol.Timed(samples, thread_share=busy, process_share=busy, reset_s=reset_s)

    def _time_data(self, order):
        lengths = self.script.lengths
        timed = [fmean(lengths)] * order.samples
        if order.pass_steps:
            one_pass = [lengths[place] for place in representative(lengths, order.pass_steps)]
            timed = [one_pass[(self._steps + n) % len(one_pass)] for n in range(order.samples)]
            self._steps += order.samples
        samples = [self._machine.work(self.script.step_s * length) for length in timed]
        return protocol.Timed(samples, dict.fromkeys(("tokens", "content", "length"), timed))

    def _step(self):
        step_s, self._steps = self.script.step_s, self._steps + 1
        step_s = step_s(self._steps - 1) if callable(step_s) else step_s
        if self.script.loaders:
            step_s = self._wait_for_batch(step_s)
        if self.script.prefetches:
            # The next result has been on its way since the last step ended.
            since_s = max(0, self._machine.clock_s - self._stepped_at)
            step_s = max(1e-5, step_s - min(since_s, self.script.most_prefetched_s))
        took_s = self._machine.work(step_s)
        self._stepped_at = self._machine.clock_s
        return took_s

    def _wait_for_batch(self, load_s):
        now_s, loaders = self._machine.clock_s, self.script.loaders
        ready = self._ready_at = self._ready_at or [
            now_s + load_s * turn for turn in (1, 2) for _ in range(loaders)
        ]
        taken_s = max(now_s, ready.pop(0))
        ready.append(max(taken_s, ready[loaders - 1]) + load_s)
        return taken_s - now_s + 1e-4
