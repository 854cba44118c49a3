"""Latency against the rate of requests."""

from benchtui.view.load_curves import Curve
from benchtui_tui.plots.plot import MARKERS, TIME_UNITS, Plot, Series, unit_for


def load_plot(curve: Curve) -> Plot:
    top_s = 1.1 * max(time_s for line in curve.lines.values() for _, time_s in line)
    unit, unit_s = unit_for(top_s, TIME_UNITS)
    series = [
        Series(
            name,
            [rate for rate, _ in line],
            [s / unit_s for _, s in line],
            marker if curve.is_measured(name) else None,
        )
        for (name, line), marker in zip(curve.lines.items(), MARKERS, strict=False)
    ]
    return Plot(f"Latency, {unit}, by requests a second", series, 0, top_s / unit_s)
