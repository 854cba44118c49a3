"""Which values of an answer are masked, and so are left out of its error."""

from __future__ import annotations

from typing import Any

import numpy as np

_MASKED = 1e30  # infinity, or as good as that: transformers masks with a type's lowest value
_STILL_MASKED = 1e4  # a conversion to fp16 may clip a mask to this


def widened(array: Any) -> Any:
    return array.astype(np.complex128 if np.iscomplexobj(array) else np.float64)


def without_masked(expected: Any, found: Any) -> tuple[Any, Any]:
    """Both, flat and wide, without what both mask. Its size would hide every other difference.

    A value that only `expected` masks stays, as 0 against infinity.
    """
    least = float(np.finfo(np.float16).max) if expected.dtype == np.float16 else _MASKED
    expected, found = widened(expected).ravel(), widened(found).ravel()
    is_masked = np.abs(expected) >= least
    is_alike = np.where(expected.real < 0, -found.real, found.real) >= _STILL_MASKED
    expected[is_masked], found[is_masked] = 0, np.inf
    counted = ~(is_masked & is_alike)
    return expected[counted], found[counted]
