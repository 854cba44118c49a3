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
    """Empty where it would save little. The last checks the fit, and has the largest cache."""
    return [*_FIRST, new_tokens - 1, new_tokens] if new_tokens > 2 * len(_FIRST) else []


def foretells_last_token(recording: Recording) -> bool:
    """A sliding window that fills up bends the curve, and experts are chosen by the token."""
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
    read = _bytes_read(recording, ends)
    is_read_foretold = not sum(by_place[place] * size_bytes for place, size_bytes in read.items())
    return is_read_foretold and not any(errors.values())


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
        """The mean over the later tokens."""
        if len(self._ends) < 2:
            return None
        read = _bytes_read(self._recording, self._ends)
        total = sum(self._weights[place] * size_bytes for place, size_bytes in read.items())
        return total // sum(self._weights[1:-1])


def _bytes_read(recording: Recording, ends: list[int]) -> Counter[int]:
    """By each later token, of what is older than itself: weights and cache."""
    by_block: Counter[tuple[int, Block]] = Counter()
    for lap, block, size_bytes in recording.reads:
        place = bisect_left(ends, lap)
        if 0 < place < len(ends) and (block.maker is None or block.maker.lap <= ends[place - 1]):
            by_block[place, block] += size_bytes
    read: Counter[int] = Counter()
    for (place, block), size_bytes in by_block.items():
        read[place] += min(size_bytes, block.size_bytes)
    return read


def _by_differences(value: int, slope: int, curve: int) -> tuple[int, int, int]:
    """The weights of three neighbours, from those of the first one and of its two differences."""
    return value - slope + curve, slope - 2 * curve, curve


def _token_ends(recording: Recording) -> list[int]:
    """The lap in which greedy decoding chose each token."""
    root = recording.tree.root
    return [op.lap for op in recording.ops if op.row is root and op.name.lower() == "argmax"]
