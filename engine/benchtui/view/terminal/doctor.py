"""What `benchtui doctor` prints, and the System screen shows."""

from collections.abc import Mapping, Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from benchtui.machine.doctor import Device, Finding, FrameworkReport
from benchtui.results.session.environment import Environment
from benchtui.view.terminal.meters import meter
from benchtui.view.text import MISSING, plain, size

_METER_FROM_WIDTH = 100


def checkup_report(
    environment: Environment,
    devices: Sequence[Device],
    reports: Sequence[FrameworkReport],
    findings: Sequence[Finding],
    width: int,
) -> RenderableType:
    parts = device_table(devices, reports, width), software(environment), checks(findings)
    return Group(parts[0], Text(), parts[1], Text(), parts[2])


def device_table(
    devices: Sequence[Device], reports: Sequence[FrameworkReport], width: int
) -> Table:
    """The devices, with a column for each framework that has answered."""
    listed = {device.id: device for device in devices}
    for report in reports:
        for device_id, name in report.devices.items():
            listed.setdefault(device_id, Device(device_id, name))
    table = Table(box=None, pad_edge=False, padding=(0, 2, 0, 0))
    for heading in ("device", "name", "memory in use", "load", *(one.name for one in reports)):
        table.add_column(heading, no_wrap=heading not in ("name", "load"), overflow="fold")
    for device in listed.values():
        seen = (
            Text("yes", "green") if device.id in report.devices else Text("no", "red")
            for report in reports
        )
        memory = _memory(device, width // 8 if width >= _METER_FROM_WIDTH else 0)
        table.add_row(device.id, Text(plain(device.name or MISSING)), memory, _load(device), *seen)
    return table


def software(environment: Environment, more: Mapping[str, str] | None = None) -> Table:
    versions = {"python": environment.python, "driver": environment.driver, **environment.libraries}
    lines = {
        "CPU": environment.cpu,
        "system": environment.os,
        "software": ", ".join(f"{name} {found}" for name, found in versions.items() if found),
        "variables": " ".join(f"{name}={value}" for name, value in environment.variables.items()),
        **(more or {}),
    }
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for label, line in lines.items():
        if line:
            grid.add_row(label, Text(plain(line)))
    return grid


def checks(findings: Sequence[Finding]) -> Table:
    """The findings as a list, with those that need a look first."""
    grid = Table.grid(padding=(0, 1))
    for finding in sorted(findings, key=lambda finding: finding.remedy is None):
        mark = Text("!", "bold yellow") if finding.remedy else Text("ok", "green")
        summary = (plain(finding.summary), "bold" if finding.remedy else "")
        grid.add_row(mark, Text.assemble(summary, " ", plain(finding.remedy or "")))
    return grid


def _memory(device: Device, meter_width: int) -> Text:
    if device.used_bytes is None or not device.total_bytes:
        return Text(MISSING)
    figures = f"{device.used_bytes / 2**30:.1f} of {size(device.total_bytes)}"
    if not meter_width:
        return Text(figures)
    return Text.assemble(meter(device.used_bytes / device.total_bytes, meter_width), " ", figures)


def _load(device: Device) -> Text:
    parts = [
        device.busy_percent is not None and f"{device.busy_percent:3.0f}%",
        device.temperature_c and f"{device.temperature_c}°C",
        device.power_w and f"{device.power_w:.0f} W",
    ]
    figures = " ".join(str(part) for part in parts if part) or MISSING
    return Text.assemble(figures, (" in use" if device.other_processes else "", "yellow"))
