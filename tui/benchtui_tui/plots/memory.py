"""Memory over the life of a case: the GPU's against its capacity, or else the worker's own."""

from collections.abc import Mapping, Sequence

from benchtui.measuring.events import Telemetry
from benchtui.results.session.case import CaseResult
from benchtui.view.text import plain, rounded
from benchtui_tui.plots.plot import SIZE_UNITS, Plot, Series, unit_for

Points = Sequence[tuple[float, int | None]]  # seconds and bytes


def live_memory_plot(readings: Mapping[str, Sequence[Telemetry]]) -> Plot | None:
    """Memory so far, by case. A comparison's cases start together, so they share a time axis."""
    cards = [(r.time_s, r.gpu) for of_case in readings.values() for r in of_case if r.gpu]
    capacity = next((gpu.total_bytes for _, gpu in cards if gpu.total_bytes), None)
    lines: dict[str, Points] = {}
    if capacity:
        lines["in use"] = [(time_s, gpu.used_bytes) for time_s, gpu in cards]
    for case_id, found in readings.items():
        which = f" #{plain(case_id)}" if len(readings) > 1 else ""
        if capacity:
            held = [(r.time_s, r.allocator.allocated_bytes) for r in found if r.allocator]
            lines[f"tensors{which}" if len(lines) == 1 else which.strip()] = held
        else:
            lines[f"worker{which}"] = [(r.time_s, r.host.process_bytes) for r in found]
    return _plot("GPU memory" if capacity else "Host memory", lines, capacity)


def timeline_plot(case: CaseResult) -> Plot | None:
    timeline = case.memory.timeline if case.memory else []
    lines: dict[str, Points] = {
        "host": [(point.time_s, point.host_bytes) for point in timeline],
        "device": [(point.time_s, point.device_bytes) for point in timeline],
    }
    return _plot("Memory of the first process", lines, None)


def _plot(title: str, lines: Mapping[str, Points], capacity: int | None) -> Plot | None:
    known = {
        label: found
        for label, points in lines.items()
        if (found := sorted((time_s, held) for time_s, held in points if held and held > 0))
    }
    if not known:
        return None
    top = capacity or 1.2 * max(held for found in known.values() for _, held in found)
    unit, scale = unit_for(top, SIZE_UNITS)
    # The lowest is filled, as it then hides no other.
    lowest = min(known, key=lambda label: max(held for _, held in known[label]))
    series = [
        Series(
            label,
            [time_s for time_s, _ in found],
            [held / scale for _, held in found],
            is_filled=label == lowest,
        )
        for label, found in known.items()
    ]
    of_capacity = f" of {rounded(top / scale)}" if capacity else ""
    return Plot(f"{title}, {unit}{of_capacity}", series, 0, top / scale, x_unit=" s")
