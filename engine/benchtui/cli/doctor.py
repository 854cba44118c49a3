"""`benchtui doctor`"""

from pathlib import Path

import click

from benchtui.cli.consoles import messages_console, results_console
from benchtui.measuring import checkup
from benchtui.measuring.environment import describe_environment
from benchtui.view.checkup import checkup_report


@click.command("doctor")
def command() -> None:
    """Check the devices, what each framework can see, and sources of noise."""
    noise, devices = checkup.noise_findings(), checkup.read_devices()
    environment = describe_environment(Path.cwd())
    messages_console().print("Asking each framework what it sees...", style="dim")
    reports = checkup.probe_frameworks()
    findings = [*checkup.framework_findings(reports), *noise]
    console = results_console()
    console.print(checkup_report(environment, devices, reports, findings, console.width))
