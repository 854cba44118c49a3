import pytest

from benchtui.measuring.plans.max_batch import LARGEST_BATCH, BatchSearch
from benchtui.results.session.limits import BatchProbe

LIMIT = 10_000_000


def search(peak_of, limit=LIMIT, known=True, rate_of=float):
    found = BatchSearch()
    found.limit_bytes = limit if known else None
    while batch := found.next_batch():
        assert batch not in [probe.batch_size for probe in found.probes]
        fits = peak_of(batch) <= limit
        found.probes.append(
            BatchProbe(
                batch_size=batch,
                fits=fits,
                peak_bytes=peak_of(batch) if fits else None,
                samples_per_s=rate_of(batch) if fits else None,
            )
        )
    return found


def test_a_straight_line_is_predicted_from_small_batches_and_confirmed_in_two_probes():
    found = search(lambda batch: 1_000_000 + 200_000 * batch)
    assert found.predicted == found.largest_fit == 45
    assert [probe.batch_size for probe in found.probes] == [1, 2, 4, 8, 16, 45, 46]


def test_a_flat_start_does_not_mislead_the_prediction():
    found = search(lambda batch: max(3_000_000 + 1000 * batch, 1_000_000 + 100_000 * batch))
    assert found.largest_fit == 90
    assert found.predicted == pytest.approx(90, rel=0.05)


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize(
    "peak_of",
    [
        lambda batch: 1000 + batch**2,
        lambda batch: 1000 + int(50_000 * batch**0.5),
        lambda batch: 1000 + 3_000_000 * (batch // 100),
        lambda batch: 1000 + batch + LIMIT * (batch > 777),
        lambda batch: 9_000_000 * batch,
    ],
)
def test_any_rising_curve_is_settled_within_two_percent(peak_of, known):
    found = search(peak_of, known=known)
    assert found.is_settled
    assert peak_of(found.largest_fit) <= LIMIT < peak_of(int(1.02 * found.largest_fit) + 1)
    assert len(found.probes) <= 32


def test_memory_that_never_grows_ends_the_search_unsettled():
    found = search(lambda batch: 1000)
    assert (found.largest_fit, found.is_settled, found.predicted) == (LARGEST_BATCH, False, None)


def test_the_best_batch_is_the_smallest_within_noise_of_the_quickest():
    found = search(lambda batch: 100_000 * batch, rate_of=lambda b: min(b, 8) * (1 + b / 10_000))
    assert found.best_throughput() == 8
