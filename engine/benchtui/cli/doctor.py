"""`benchtui doctor`"""

from pathlib import Path

import click
from rich.table import Table
from rich.text import Text

from benchtui.cli.consoles import messages_console, results_console
from benchtui.results.session import Environment
from benchtui.run import checkup
from benchtui.run.environment import describe_environment
from benchtui.run.telemetry import nvml
from benchtui.view.tables import bare_table
from benchtui.view.text import MISSING, plain, plural, size


@click.command("doctor")
def command() -> None:
    """Check the devices, what each framework can see, and sources of noise."""
    noise = checkup.noise_findings()
    environment = describe_environment(Path.cwd())
    messages_console().print("Asking each framework what it sees...", style="dim")
    reports = checkup.probe_frameworks()
    findings = [*checkup.framework_findings(reports), *noise]

    checks = Table.grid(padding=(0, 1))
    for finding in sorted(findings, key=lambda finding: finding.remedy is None):
        mark = Text("!", "yellow") if finding.remedy else Text("ok", "green")
        checks.add_row(mark, Text(plain(f"{finding.summary} {finding.remedy or ''}")))
    software = {"python": environment.python, "driver": environment.driver, **environment.libraries}
    console = results_console()
    console.print(_devices(environment, reports))
    console.print("", plain(", ".join(f"{k} {v}" for k, v in software.items() if v)), "", sep="\n")
    console.print(checks)


def _devices(environment: Environment, reports: list[checkup.FrameworkReport]) -> Table:
    cpu = f"{environment.cpu}, {plural(environment.cores or 0, 'core')}"
    devices = {"cpu": (cpu, size(environment.memory_bytes))}
    for index, card in enumerate(nvml.visible_cards()):
        reading = card.read()
        memory = f"{size(reading.used_bytes)} of {size(reading.total_bytes)} used"
        devices[f"cuda:{index}"] = (
            card.name or MISSING,
            memory if reading.total_bytes else MISSING,
        )
    for report in reports:
        for device, name in report.devices.items():
            devices.setdefault(device, (name, MISSING))

    table = bare_table("device", "name", "memory", *(report.name for report in reports))
    for device, (name, memory) in devices.items():
        seen = (Text("yes", "green") if device in r.devices else Text("no", "red") for r in reports)
        table.add_row(device, Text(plain(name)), memory, *seen)
    return table
