"""Which values of an answer are masked, and so are left out of its error."""

from __future__ import annotations

from typing import Any

import numpy as np

_MASKED = 1e30  # infinity, or as good as that: transformers masks with a type's lowest value
_STILL_MASKED = 1e4  # a conversion to fp16 may clip a mask to this
_FP16_LOWEST, _FP16_MASKED = -65504, -6e4  # a score may have been added to it


def widened(array: Any) -> Any:
    return array.astype(np.complex128 if np.iscomplexobj(array) else np.float64)


def without_masked(expected: Any, found: Any) -> tuple[Any, Any]:
    """Both, flat and wide, without what both mask. Its size would hide every other difference.

    A value that only `expected` masks stays, as 0 against infinity.
    """
    expected, found = widened(expected).ravel(), widened(found).ravel()
    theirs, ours = expected.real, found.real
    is_masked = np.abs(theirs) >= _MASKED
    is_alike = np.where(theirs < 0, ours <= -_STILL_MASKED, ours >= _MASKED)
    is_low = (theirs >= _FP16_LOWEST) & (np.maximum(theirs, ours) <= _FP16_MASKED)
    is_low |= (theirs == ours) & (theirs <= -_STILL_MASKED)  # such as -1e9
    left_out = is_masked & is_alike
    if not (left_out | is_low).all():  # or else they are the answer itself
        left_out |= is_low
    expected[is_masked], found[is_masked] = 0, np.inf
    return expected[~left_out], found[~left_out]
