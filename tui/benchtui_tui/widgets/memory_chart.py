"""Memory over the life of a case: the GPU's against its capacity, or else the worker's own."""

from collections.abc import Callable, Sequence

from benchtui.run.events import Telemetry
from benchtui.view.text import figure
from benchtui_tui.widgets.chart import Chart, Series

_Figure = Callable[[Telemetry], int | None]
_GIB, _MIB = 2**30, 2**20


class MemoryChart(Chart):
    def __init__(self) -> None:
        super().__init__("Memory", "Shown once a worker has started.", x_unit=" s")

    def show(self, readings: Sequence[Telemetry]) -> None:
        capacity = next((r.gpu.total_bytes for r in readings if r.gpu and r.gpu.total_bytes), None)
        # The two cases of a comparison start together, so they share the time axis.
        cases = list(dict.fromkeys(reading.case_id for reading in readings))
        figures: dict[str, _Figure]
        if capacity:
            figures = {"used": lambda r: r.gpu.used_bytes if r.gpu else None}
            figures |= _for_each(cases, "tensors", _tensor_bytes)
        else:
            figures = _for_each(cases, "worker", lambda r: r.host.process_bytes)
        points = {
            label: found
            for label, read in figures.items()
            if (found := sorted((r.time_s, held) for r in readings if (held := read(r))))
        }
        if not points:
            self.clear()
            return
        top = capacity or 1.2 * max(held for found in points.values() for _, held in found)
        unit, scale = ("GiB", _GIB) if top >= 2 * _GIB else ("MiB", _MIB)
        series = [
            Series(label, [time_s for time_s, _ in found], [held / scale for _, held in found])
            for label, found in points.items()
        ]
        title = (
            f"GPU memory, {unit} of {figure(top / scale)}" if capacity else f"Host memory, {unit}"
        )
        self.draw(title, series, 0, top / scale)


def _tensor_bytes(reading: Telemetry) -> int | None:
    return reading.allocator.allocated_bytes if reading.allocator else None


def _for_each(case_ids: list[str], name: str, read: _Figure) -> dict[str, _Figure]:
    def of(case_id: str) -> _Figure:
        return lambda reading: read(reading) if reading.case_id == case_id else None

    return {name + f" #{case_id}" * (len(case_ids) > 1): of(case_id) for case_id in case_ids}
