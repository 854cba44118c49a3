"""The machine's load during a case, as gauges with their recent history."""

from collections.abc import Callable, Sequence

from rich.text import Text

from benchtui.measuring.events import Telemetry
from benchtui.view.terminal.meters import meter
from benchtui.view.text import plain, size

_LEVELS = "▁▂▃▄▅▆"  # short of the line above
_LABEL_WIDTH, _VALUE_WIDTH = 8, 21
_HOTTEST_C = 100


def gauges(readings: Sequence[Telemetry], width: int, height: int) -> list[Text]:
    if not readings:
        return [Text("Shown once a worker has started.", "dim")]
    last, room = readings[-1], max(4, width - _LABEL_WIDTH - _VALUE_WIDTH)

    def line(label: str, picture: Text, value: str | Text) -> Text:
        return Text.assemble((label.ljust(_LABEL_WIDTH), "dim"), picture, " ", value)

    def history(read: Callable[[Telemetry], float | None], top: float | None = None) -> Text:
        values = [value for one in readings if (value := read(one)) is not None][-room:]
        top = max(top or 0, *values) or 1
        levels = "".join(
            _LEVELS[max(0, round((len(_LEVELS) - 1) * value / top))] for value in values
        )
        return Text.assemble(("▁" * (room - len(levels)), "bright_black"), (levels, "blue"))

    def memory(label: str, used: int, total: int) -> Text:
        return line(label, meter(used / max(1, total), room), f"{size(used)} of {size(total)}")

    lines = []
    if gpu := last.gpu:
        if (busy := gpu.utilization_percent) is not None:
            picture = history(lambda r: r.gpu.utilization_percent if r.gpu else None, 100)
            shared = ", shared" if gpu.other_processes else ""
            lines.append(line("GPU", picture, Text.assemble(f"{busy}% busy", (shared, "yellow"))))
        if gpu.total_bytes and gpu.used_bytes is not None:
            lines.append(memory("memory", gpu.used_bytes, gpu.total_bytes))
        if gpu.power_w:
            picture = history(lambda r: r.gpu.power_w if r.gpu else None)
            clock = f", {gpu.clock_mhz:,} MHz" if gpu.clock_mhz else ""
            lines.append(line("power", picture, f"{gpu.power_w:.0f} W{clock}"))
        if heat := gpu.temperature_c:
            lines.append(line("heat", meter(heat / _HOTTEST_C, room), f"{heat} °C"))
        if gpu.throttling:
            lines.append(Text(f"! throttled: {plain(', '.join(gpu.throttling))}", "yellow"))
    if (cpu := last.host.cpu_percent) is not None:
        lines.append(line("CPU", history(lambda r: r.host.cpu_percent, 100), f"{cpu:.0f}% busy"))
    lines.append(memory("host", last.host.used_bytes, last.host.total_bytes))
    if worker := last.host.process_bytes:
        lines.append(line("worker", history(lambda r: r.host.process_bytes), size(worker)))
    return lines
