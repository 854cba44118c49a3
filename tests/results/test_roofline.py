import pytest

from benchtui.results.statistics.roofline import Demand, roofline
from benchtui.spec.profile import Flops


@pytest.mark.parametrize(
    ("flops", "held_bytes", "uncounted", "bound"),
    [
        (80, 1, [], "compute"),
        (40, 9, [], "memory"),
        (5, 1, [], "overhead"),
        (5, 1, ["fft"], None),
        (80, 1, ["fft"], "compute"),
    ],
)
def test_the_bound_is_the_nearest_limit(flops, held_bytes, uncounted, bound):
    found = roofline(Demand(Flops(total=flops, uncounted=uncounted), 1.0, held_bytes), 100, 10)
    assert found.bound == bound
    assert found.compute_share == flops / 100
    assert found.bandwidth_share is None


def test_decoding_is_judged_by_its_own_traffic():
    found = roofline(Demand(Flops(total=10), 2.0, 1, decode_bytes_per_s=7), 100, 10)
    assert (found.flops_per_s, found.bandwidth_share, found.bound) == (5, 0.7, "memory")


def test_without_peaks_only_the_rate_is_known():
    found = roofline(Demand(Flops(total=10), 2.0, 1), None, None)
    assert (found.flops_per_s, found.compute_share, found.bound) == (5, None, None)
