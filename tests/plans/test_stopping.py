"""The stopping rules and the timing loop, on scripted times."""

import itertools
import random

import pytest

from benchtui.measuring.scenarios.steps import stopping
from benchtui.measuring.scenarios.steps.stopping import Allowance
from benchtui.preset.schema import Measure
from benchtui.spec.protocol import Time
from benchtui.worker.drivers import timing
from benchtui.worker.workload import Device, Workload


def drive(rule, times):
    taken = []
    while size := rule.next_block():
        block = list(itertools.islice(times, size))
        rule.add(block)
        taken += block
    return taken


def test_warm_up_outlasts_a_slow_start():
    times = (0.01 + 0.1 * 0.8**n for n in itertools.count())
    warmup = stopping.Warmup(None, 1.0)
    assert drive(warmup, times)[-1] < 0.0105
    assert warmup.is_settled


def test_warm_up_gives_up_on_times_that_never_settle():
    warmup = stopping.Warmup(None, 9.0)
    drive(warmup, (8 * 0.8**n for n in itertools.count()))
    assert not warmup.is_settled


def test_a_slow_steady_step_is_warmed_once_and_later_processes_skip_it():
    assert drive(stopping.Warmup(None, 2.02), itertools.repeat(2.0)) == [2.0]
    assert stopping.warmup_needed([2.0], [2.0, 2.0]) == 0
    assert stopping.warmup_needed([9.0, 3.0, 2.0], [2.0, 2.0]) == 2
    assert stopping.warmup_needed([2.2, 2.2], [2.0, 2.0, 2.3]) == 0
    assert stopping.warmup_needed([0.01], [0.01]) is None


def test_quiet_steps_stop_early_and_noisy_ones_spend_the_budget():
    rng = random.Random(0)
    quiet, noisy = (stopping.Timing(Measure(), Allowance(2.0), 0.01) for _ in range(2))
    drive(quiet, (0.01 * rng.gauss(1, 0.005) for _ in itertools.count()))
    drive(noisy, (0.01 * rng.lognormvariate(0, 0.4) for _ in itertools.count()))
    assert quiet.has_converged
    assert quiet.spent_s < 0.5
    assert not noisy.has_converged
    assert noisy.spent_s == pytest.approx(2, abs=0.1)


def test_a_drifting_process_does_not_count_as_converged():
    rule = stopping.Timing(Measure(), Allowance(1.0), 0.001)
    drive(rule, (0.001 * 1.0003**n for n in itertools.count()))
    assert not rule.has_converged


def test_a_step_longer_than_the_budget_is_still_timed_once():
    assert drive(stopping.Timing(Measure(), Allowance(1.0), 60.0), itertools.repeat(60.0)) == [60.0]


@pytest.mark.parametrize(
    ("medians", "converged", "reason"),
    [
        ([1.0, 1.001, 1.002], True, "tolerance"),
        ([1.0, 1.1, 1.2], True, "process_spread"),
        ([1.0, 1.001, 1.002], False, "max_time"),
    ],
)
def test_the_stop_reason_claims_the_tolerance_only_when_it_holds(medians, converged, reason):
    assert stopping.stop_reason(Measure(), [[m] for m in medians], converged) == reason


class QueuedWork(Workload, Device):
    """A device that does a step's work only when it is waited for, as a GPU does."""

    def __init__(self):
        self.device, self.now, self.queued = self, 0.0, 50.0

    def reset(self):
        self.now += 100

    def step(self):
        self.queued += 3

    def synchronize(self):
        self.now, self.queued = self.now + self.queued, 0.0

    def timer_s(self):
        return 4.0


def test_a_sample_holds_its_own_queued_work_and_nothing_else(monkeypatch):
    workload = QueuedWork()
    monkeypatch.setattr(timing, "perf_counter", lambda: workload.now)
    timed = timing.time_block(workload, Time(samples=2, steps_per_sample=2))
    assert (timed.samples_s, timed.series) == ([3, 3], {"device_s": [2, 2]})


def test_a_block_ends_when_its_time_is_up_but_never_empty(monkeypatch):
    workload = QueuedWork()
    monkeypatch.setattr(timing, "perf_counter", lambda: workload.now)
    assert len(timing.time_block(workload, Time(1000, limit_s=300)).samples_s) == 3
    assert len(timing.time_block(workload, Time(1000, limit_s=0.001)).samples_s) == 1
