"""The work of a whole generation, from a recording of some of its tokens.

From the third token on, a token's cost is a polynomial in its number: constant with a static
cache, linear with a dynamic one, and quadratic with none. So three tokens give all the rest.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from math import comb

from benchtui.worker.profiling.recording import Recording
from benchtui.worker.profiling.tensor_lifetimes import Block
from benchtui.worker.profiling.tree import Row

_FIRST = (1, 2, 3, 4, 5)
_FITTED = _FIRST[2:]


def token_samples(new_tokens: int) -> list[int]:
    """Empty where it would save little. The last two check the fit, and hold the largest cache."""
    return [*_FIRST, new_tokens - 1, new_tokens] if new_tokens > 2 * len(_FIRST) else []


def foretells_last_token(recording: Recording) -> bool:
    """A sliding window that fills up, for one, bends the curve."""
    ends = _token_ends(recording)
    if len(ends) != len(recording.tokens):
        return False
    steps = recording.tokens[-1] - _FITTED[0]
    weights = dict(zip(_FITTED, _by_differences(1, steps, comb(steps, 2)), strict=True))
    weights[recording.tokens[-1]] = -1
    by_place = [*(weights.get(token, 0) for token in recording.tokens), 0]
    errors: Counter[tuple[Row | None, str, str]] = Counter()
    for op in recording.ops:
        weight = by_place[bisect_left(ends, op.lap)]
        errors[op.row, op.group, "flops"] += weight * op.flops
        errors[op.row, op.group, "elementwise"] += weight * op.elementwise
    return not any(errors.values())


class TokenWeights:
    """How many times each recorded operation counts."""

    def __init__(self, recording: Recording, new_tokens: int) -> None:
        self._recording = recording
        self._ends = _token_ends(recording) if new_tokens else []
        self._weights = [1] * (len(self._ends) + 1)  # the last is for what follows the tokens
        if recording.tokens:
            later = new_tokens - _FITTED[0] + 1
            self._weights[2:-1] = *_by_differences(later, comb(later, 2), comb(later, 3)), 0, 0
        elif 1 < len(self._ends) < new_tokens:
            self._weights[-2] += new_tokens - len(self._ends)  # it ended early, at a constant cost

    def of_lap(self, lap: int) -> int:
        return self._weights[bisect_left(self._ends, lap)]

    def decode_bytes(self) -> int | None:
        """The mean of what a later token reads that is older than itself: weights and cache."""
        ends, weights = self._ends, self._weights
        if len(ends) < 2:
            return None
        read: Counter[tuple[int, Block]] = Counter()
        for lap, block, size_bytes in self._recording.reads:
            token = bisect_left(ends, lap)
            if 0 < token < len(ends) and (
                block.maker is None or block.maker.lap <= ends[token - 1]
            ):
                read[token, block] += size_bytes
        total = sum(
            weights[token] * min(size_bytes, block.size_bytes)
            for (token, block), size_bytes in read.items()
        )
        return total // sum(weights[1:-1])


def _by_differences(value: int, slope: int, curve: int) -> tuple[int, int, int]:
    """The weights of three neighbours, from those of the first one and of its two differences."""
    return value - slope + curve, slope - 2 * curve, curve


def _token_ends(recording: Recording) -> list[int]:
    """The lap in which greedy decoding chose each token."""
    root = recording.tree.root
    return [op.lap for op in recording.ops if op.row is root and op.name.lower() == "argmax"]
