"""Latency statistics and warnings, on scripted times."""

import math
import random

import pytest

from benchtui.results.statistics.doubts import Conditions, doubts
from benchtui.results.statistics.summary import ratio_interval, summarise

STEADY = [[1.0, 1.01, 0.99] * 4] * 3


def test_known_samples_give_known_figures():
    latency = summarise([[float(n) for n in range(1, 22)]], "iterations")
    assert (latency.median_s, latency.min_s, latency.max_s, latency.mean_s) == (11, 1, 21, 11)
    assert (latency.iqr_s, latency.p90_s, latency.outliers) == (10, 19, 0)
    assert latency.stdev_s == pytest.approx(38.5**0.5)


def test_rounds_that_agree_on_a_biased_ratio_still_hold_the_truth():
    interval = ratio_interval([2.985] * 5, 2.985)
    assert 2.95 < interval.low < 3 < interval.high < 3.02


def test_a_disturbed_process_that_ran_longer_does_not_outvote_the_others():
    latency = summarise([[1.0] * 10, [1.01] * 12, [1.3] * 300], "max_time")
    assert (latency.median_s, latency.p90_s) == (1.01, 1.3)
    assert summarise([[1.0], [2.0, 2.0], [3.0]], "max_time").median_s == 2


def test_what_the_samples_cannot_support_is_unknown():
    latency = summarise([[1.0]], "max_time")
    assert [latency.ci_low_s, latency.stdev_s, latency.p90_s, latency.p99_s] == [None] * 4
    assert summarise([[1.0] * 199], "max_time").p99_s is None
    assert summarise([[1.0] * 200], "max_time").p99_s == 1


def test_the_interval_covers_the_truth_when_processes_differ():
    rng, covered = random.Random(0), 0
    for _ in range(1000):
        offsets = [rng.lognormvariate(0, 0.05) for _ in range(3)]
        samples = [[offset * rng.lognormvariate(0, 0.01) for _ in range(9)] for offset in offsets]
        latency = summarise(samples, "tolerance")
        covered += latency.ci_low_s <= 1 <= latency.ci_high_s
    assert 950 <= covered <= 985  # over 95%, as the interval allows for a drift that is absent here


def test_the_interval_adds_a_quarter_of_the_variance_for_drift():
    latency = summarise([[math.exp(log)] * 9 for log in (-0.1, 0, 0.1)], "tolerance")
    assert math.log(latency.ci_high_s) == pytest.approx(4.303 * 0.1 * (1 / 3 + 1 / 4) ** 0.5, 1e-3)


@pytest.mark.parametrize(
    ("samples", "conditions", "codes"),
    [
        (STEADY, {}, []),
        (STEADY, {"unsettled_warmups": 1}, ["warmup_unsettled"]),
        (STEADY, {"timed_s": 2, "other_cpu_s": 2}, ["cpu_load"]),
        (STEADY, {"timed_s": 2, "other_cpu_s": 2, "cores": 16}, []),
        (STEADY, {"gpu_shared": True}, ["gpu_load"]),
        (STEADY, {"throttling": {"heat"}}, ["throttling"]),
        (STEADY, {"swapped_bytes": 2**30}, ["swapping"]),
        (STEADY, {"threads": 8}, ["too_many_threads"]),
        ([[1.0]] * 3, {}, ["few_samples"]),
        (STEADY[:1], {}, ["one_process"]),
        ([[m] * 9 for m in (1.0, 1.2, 1.4)], {}, []),
        ([([1.0] * 5 + [9.0]) * 4] * 3, {}, ["outliers"]),
        ([[1.0] * 20 + [9.0]] * 3, {}, ["stalls"]),
        ([[1 + n / 100 for n in range(50)]] * 3, {}, ["drift"]),
    ],
)
def test_each_doubt_is_raised_by_its_own_cause(samples, conditions, codes):
    seen = Conditions(**{"threads": 2, "cores": 2, **conditions})
    assert [notice.code for notice in doubts(summarise(samples, "tolerance"), seen)] == codes


def test_a_wide_interval_is_a_warning_only_with_something_to_do():
    wide, steady = (summarise(s, "tolerance") for s in ([[m] * 9 for m in (1, 1.2, 1.4)], STEADY))
    (notice,) = doubts(wide, Conditions(), "Do this.")
    assert (notice.code, notice.message[-8:]) == ("wide_interval", "Do this.")
    assert not doubts(steady, Conditions(), "Do this.")
