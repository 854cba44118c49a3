"""`benchtui doctor`"""

from pathlib import Path

import click

from benchtui.cli.consoles import messages_console, results_console
from benchtui.machine import doctor
from benchtui.machine.environment import describe_environment
from benchtui.view.terminal.doctor import checkup_report


@click.command("doctor")
def command() -> None:
    """Check the devices, what each framework can see, and sources of noise."""
    noise, devices = doctor.noise_findings(), doctor.read_devices()
    environment = describe_environment(Path.cwd())
    messages_console().print("Asking each framework what it sees...", style="dim")
    reports = doctor.probe_frameworks()
    findings = [*doctor.framework_findings(reports), *noise]
    console = results_console()
    console.print(checkup_report(environment, devices, reports, findings, console.width))
