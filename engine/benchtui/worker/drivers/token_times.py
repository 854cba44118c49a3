"""The times within one generation, on every framework."""

from __future__ import annotations

from benchtui.spec.protocol import SeriesName


def token_marks(start: float, first: float, last: float, tokens: int) -> dict[SeriesName, float]:
    """Takes the clock's readings at the start, and at the first and the last token."""
    marks: dict[SeriesName, float] = {"first_token_s": first - start}
    if tokens > 1:
        marks["per_token_s"] = (last - first) / (tokens - 1)
    return marks
