"""The error between two cases' outputs, where part of them is masked."""

import numpy as np
import pytest

from benchtui.worker.drivers.output_check import _relative_error

LOWEST = np.finfo("float32").min


@pytest.mark.parametrize(
    ("mask", "dtype"),
    [(mask, "float32") for mask in (LOWEST, -np.inf, -1e9, -65504)] + [(-65472, "float16")],
)
def test_a_mask_hides_no_difference(mask, dtype):
    expected, found = np.array([[3, 4, mask], [-3, -4, mask]], dtype)
    assert _relative_error(expected, found) == pytest.approx(2)


@pytest.mark.parametrize("mask", [LOWEST, -np.inf, -65504])
def test_a_mask_of_another_type_is_the_same_mask(mask):
    assert _relative_error(np.array([3, 4, LOWEST]), np.array([3, 4, mask])) == 0


@pytest.mark.parametrize(
    ("expected", "found"),
    [(LOWEST, 0), (-np.inf, 0), (0, LOWEST), (LOWEST, np.inf), (LOWEST, np.nan), (np.inf, 12000)],
)
def test_a_mask_on_one_side_is_far_off(expected, found):
    assert _relative_error(np.array([3, 4, expected]), np.array([3, 4, found])) > 1


def test_large_values_that_are_no_mask_count():
    expected, found = np.array([[3, 4, 65504], [3, 4, 12000]], "float16")
    assert _relative_error(expected, found) == pytest.approx(0.82, abs=0.01)
    assert _relative_error(np.array([-1e6]), np.array([-1e6])) == 0
