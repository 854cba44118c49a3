"""The time of each timed step, in order."""

from collections.abc import Mapping, Sequence

from benchtui_tui.widgets.chart import Chart, Series

_MOST_POINTS = 300  # each costs painting time, and a panel has no more columns of dots
_UNITS = (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9))
_PAIR_MARKERS = "•+"  # unlike lines, these differ without colour


class StepChart(Chart):
    def __init__(self, while_empty: str) -> None:
        super().__init__("Step time", while_empty)

    def show(self, samples_s: Mapping[str, Sequence[float]]) -> None:
        """The samples of one case, or of the two in a comparison, by label."""
        recent = {label: all_s[-_MOST_POINTS:] for label, all_s in samples_s.items() if all_s}
        if not recent:
            self.clear()
            return
        low_s, high_s = min(map(min, recent.values())), max(map(max, recent.values()))
        unit, unit_s = next((pair for pair in _UNITS if high_s >= pair[1]), _UNITS[-1])
        series = []
        for (label, shown_s), marker in zip(recent.items(), _PAIR_MARKERS, strict=False):
            total = len(samples_s[label])
            numbers = range(total - len(shown_s) + 1, total + 1)
            times = [sample_s / unit_s for sample_s in shown_s]
            series.append(Series(label, numbers, times, marker if len(recent) > 1 else None))
        # The margin keeps a steady model's jitter from filling the panel.
        title = f"Step time ({unit}) by sample"
        self.draw(title, series, 0.9 * low_s / unit_s, 1.1 * high_s / unit_s)
