"""`benchtui import`"""

import contextlib
from collections.abc import Callable
from typing import Any

import click

from benchtui.cli.streams import say
from benchtui.errors import InputError
from benchtui.preset.values import parse_argument
from benchtui.results.importing.imported_run import INPUT_SIZES, Stated, hub_model
from benchtui.results.importing.reader import files_in, import_files
from benchtui.results.importing.sheets import DECIMAL_MARKS
from benchtui.results.session import store
from benchtui.spec.axes import AXES, axes_with
from benchtui.spec.config import Role
from benchtui.spec.kinds import AUTO
from benchtui.spec.phrases import flag
from benchtui.user_files import user_path
from benchtui.view.sentences import tally

_STATED_AXES = ("model", *axes_with(Role.DEFINING), *INPUT_SIZES)


def _axis_flags(function: Callable[..., Any]) -> Callable[..., Any]:
    for axis in reversed(_STATED_AXES):
        help = f"The {axis.replace('_', ' ')}, where the files do not give it."
        function = click.option(flag(axis), metavar="VALUE", help=help)(function)
    return function


@click.command("import")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("-o", "--output", metavar="SESSION", help="Save the session here, as .json or .toml.")
@click.option("--force", is_flag=True, help="Replace the output file if it exists.")
@click.option(
    "--metric",
    type=click.Choice(["time", "memory"], case_sensitive=False),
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
    axes = {axis: _value(axis, text) for axis, text in flags.items() if text is not None}
    paths = files_in([user_path(file) for file in files])
    session, notes = import_files(paths, Stated(axes, metric, decimal))
    target = None if output is None else user_path(output)
    with contextlib.suppress(OSError):  # it is new, or choose_path says what is wrong with it
        if target and any(map(target.samefile, paths)):
            raise InputError(f"{target} is a file that is being imported. Choose another --output.")
    target = store.choose_path(target, session.name, force=force)
    store.save(session, target)
    for line in (*notes, f"Imported from {session.source}: {tally(session.cases)}."):
        say(line)
    say(f"Saved to {target}")


def _value(axis: str, text: str) -> Any:
    try:
        value = parse_argument(flag(axis), AXES[axis].kind, text)
    except InputError:
        if axis == "model" and text.strip():
            return hub_model(text.strip())  # it need not be one that benchtui could run
        raise
    if value == AUTO:
        raise InputError(f"{flag(axis)}: Say what it was, or leave the flag out.")
    return value
