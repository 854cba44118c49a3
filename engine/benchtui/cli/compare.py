"""`benchtui compare`"""

import sys

import click

from benchtui.cli.consoles import results_console
from benchtui.cli.exit_codes import Exit
from benchtui.errors import InputError
from benchtui.preset.files import user_path
from benchtui.preset.schema import Compare
from benchtui.preset.values import BadValue, Share
from benchtui.results import store
from benchtui.results.matching import compare_sessions
from benchtui.view.changes import FORMATS, changes_report


@click.command("compare")
@click.argument("base")
@click.argument("new")
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", *FORMATS], case_sensitive=False),
    default="table",
    show_default=True,
)
@click.option(
    "--threshold",
    metavar="SHARE",
    default=str(Compare.threshold),
    show_default=True,
    help="A smaller change counts as the same.",
)
@click.option(
    "--fail-on-slower",
    is_flag=True,
    help="Exit with 3 if a case is slower, and with 1 if one now fails or none can be judged.",
)
def command(base: str, new: str, form: str, threshold: str, fail_on_slower: bool) -> Exit:
    """Compare the session NEW with the session BASE, case by case."""
    try:
        share = Share().parse(threshold)
    except BadValue as error:
        raise InputError(f"--threshold: {error}") from None
    sessions = store.load(user_path(base)), store.load(user_path(new))
    found = compare_sessions(*sessions, share, gated=fail_on_slower)
    if form == "table":
        results_console().print(changes_report(found))
    else:
        sys.stdout.buffer.write(FORMATS[form](found).encode())
        sys.stdout.flush()
    if not fail_on_slower:
        return Exit.OK
    if any(comparison.verdict == "slower" for comparison in found.comparisons):
        return Exit.SLOWER
    if all(comparison.ci_low is None for comparison in found.comparisons):
        print("No case could be judged, so the gate cannot pass.", file=sys.stderr)
        return Exit.FAILED
    return Exit.FAILED if any(match.now_fails for match in found.matches) else Exit.OK
