"""`benchtui selftest`"""

from datetime import datetime
from pathlib import Path

import click

from benchtui.cli.consoles import messages_console, results_console
from benchtui.cli.exit_codes import Exit
from benchtui.cli.headless import stopping_on_signals
from benchtui.measuring.control import Control
from benchtui.measuring.selftest.checks import CHECKS
from benchtui.measuring.selftest.runner import run_selftest
from benchtui.results.selftest import SelfTest
from benchtui.results.session.destination import DEFAULT_FOLDER
from benchtui.spec.runtimes import FRAMEWORKS
from benchtui.user_files import user_path
from benchtui.view.export.files import check_target, write_files
from benchtui.view.terminal.selftest import selftest_report, selftest_results, selftest_summary
from benchtui.view.text import plain


@click.command("selftest")
@click.option(
    "--device", "devices", multiple=True, metavar="DEVICE", help="Only this one. Repeats."
)
@click.option(
    "--check", "checks", multiple=True, type=click.Choice(list(CHECKS)), help="Only this. Repeats."
)
@click.option("--framework", type=click.Choice(FRAMEWORKS), default="torch", show_default=True)
@click.option("-o", "--output", metavar="FILE", help="Where the report goes, as Markdown.")
@click.option("--force", is_flag=True, help="Replace that file.")
def command(
    devices: tuple[str, ...],
    checks: tuple[str, ...],
    framework: str,
    output: str | None,
    force: bool,
) -> Exit:
    """Check benchtui's own clocks and memory readings against known answers.

    It takes about a minute for each device, and exits with 1 on a miss.
    """
    default = DEFAULT_FOLDER / f"{datetime.now():%Y-%m-%d_%H%M%S}-selftest.md"
    path: Path = default if output is None else user_path(output)
    check_target(path, force=force)
    control, messages = Control(), messages_console()

    def tell(_: SelfTest, doing: str) -> None:
        messages.print(f"Checking {doing}...", style="dim")

    with stopping_on_signals(control):
        test = run_selftest(framework, devices, checks, tell, control)
    results_console().print(selftest_results(test), selftest_summary(test))
    write_files({path: selftest_report(test)}, force=force, sessions=[])
    messages.print(f"The report is in {plain(path)}", soft_wrap=True)
    if not test.is_complete:
        return Exit.INTERRUPTED
    return Exit.OK if test.passed else Exit.FAILED
