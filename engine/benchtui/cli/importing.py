"""`benchtui import`"""

from collections.abc import Callable
from typing import Any

import click

from benchtui import api
from benchtui.cli.streams import say
from benchtui.results.importing.imported_run import METRICS, STATED_AXES
from benchtui.results.importing.sheets import DECIMAL_MARKS
from benchtui.spec.phrases import flag
from benchtui.view.sentences import tally


def _axis_flags(function: Callable[..., Any]) -> Callable[..., Any]:
    for axis in reversed(STATED_AXES):
        help = f"The {axis.replace('_', ' ')}, where the files do not give it."
        function = click.option(flag(axis), metavar="VALUE", help=help)(function)
    return function


@click.command("import")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("-o", "--output", metavar="SESSION", help="Save the session here, as .json or .toml.")
@click.option("--force", is_flag=True, help="Replace the output file if it exists.")
@click.option(
    "--metric",
    type=click.Choice(METRICS, case_sensitive=False),
    help="What a transformers CSV holds, where its name does not say.",
)
@click.option(
    "--decimal",
    type=click.Choice(list(DECIMAL_MARKS), case_sensitive=False),
    help="The decimal mark of a CSV, where its numbers do not show it.",
)
@_axis_flags
def command(
    files: tuple[str, ...],
    output: str | None,
    force: bool,
    metric: str | None,
    decimal: str | None,
    **flags: str | None,
) -> None:
    """Make a session of another tool's result files, or of a folder of them.

    It reads the CSVs of transformers and timm, the JSON of pytest-benchmark and TorchBench,
    and optimum-benchmark's JSON and its CSV of 2023.
    """
    axes = {axis: text for axis, text in flags.items() if text is not None}
    session, path, notes = api.import_results(
        *files, output=output, force=force, metric=metric, decimal=decimal, **axes
    )
    for line in (*notes, f"Imported from {session.source}: {tally(session.cases)}."):
        say(line)
    say(f"Saved to {path}")
