"""The time of each timed step, in order."""

import math
from collections.abc import Mapping, Sequence

from benchtui_tui.widgets.chart import Chart, Series

_MOST_POINTS = 300  # each costs painting time, and a panel has no more columns of dots
_MOST_JOINED = 40  # a line through more is a thicket, and slow to draw
_UNITS = (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9))
_MARKERS = "•+"  # unlike lines, these differ without colour


class StepChart(Chart):
    def __init__(self, while_empty: str) -> None:
        super().__init__("Step time", while_empty)

    def show(self, samples_s: Mapping[str, Sequence[float]]) -> None:
        """The samples of one case, or of the two in a comparison, by label."""
        timed = {label: found for label, found in samples_s.items() if found}
        if not timed:
            self.clear()
            return
        low_s, high_s = min(map(min, timed.values())), max(map(max, timed.values()))
        unit, unit_s = next((pair for pair in _UNITS if high_s >= pair[1]), _UNITS[-1])
        series = []
        for (label, shown_s), marker in zip(timed.items(), _MARKERS, strict=False):
            kept = _extremes(shown_s)
            numbers, times = [i + 1 for i in kept], [shown_s[i] / unit_s for i in kept]
            is_line = len(timed) == 1 and len(kept) <= _MOST_JOINED
            series.append(Series(label, numbers, times, None if is_line else marker))
        # The margin keeps a steady model's jitter from filling the panel.
        title = f"Step time, {unit}"
        self.draw(title, series, 0.9 * low_s / unit_s, 1.1 * high_s / unit_s)


def _extremes(samples: Sequence[float]) -> list[int]:
    """Where each stretch has its fastest and slowest sample, so that thinning hides no spike."""
    places = range(len(samples))
    length = math.ceil(2 * len(samples) / _MOST_POINTS)
    stretches = (places[start : start + length] for start in places[::length])
    return sorted({pick(s, key=samples.__getitem__) for s in stretches for pick in (min, max)})
