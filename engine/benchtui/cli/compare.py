"""`benchtui compare`"""

import sys

import click

from benchtui import api
from benchtui.cli.consoles import format_of, results_console, write_result
from benchtui.cli.exit_codes import Exit
from benchtui.cli.gate_flags import exit_code_of, gate_flags, say_gate
from benchtui.cli.streams import say
from benchtui.preset.schema import Compare
from benchtui.preset.values import parse_argument
from benchtui.results.session import store
from benchtui.spec.kinds import Fraction
from benchtui.user_files import user_path
from benchtui.view.export.files import COMPARISON_EXPORTS, comparison_text, write_files
from benchtui.view.terminal.changes import changes_report


@click.command("compare")
@click.argument("base")
@click.argument("new")
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", *COMPARISON_EXPORTS], case_sensitive=False),
    help="The default is table, or what the suffix of --output says.",
)
@click.option("-o", "--output", metavar="FILE", help="Write it here, and print the table.")
@click.option("--force", is_flag=True, help="Replace the output file if it exists.")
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
@gate_flags
@store.uncollected()
def command(
    base: str,
    new: str,
    form: str | None,
    output: str | None,
    force: bool,
    threshold: str,
    fail_on_slower: bool,
    fail_on: tuple[str, ...],
    require: dict[str, str],
) -> Exit:
    """Compare the session NEW with the session BASE, case by case."""
    share = parse_argument("--threshold", Fraction(), threshold)
    paths = [user_path(base), user_path(new)]
    before, after = map(api.load, paths)
    found = api.compare(
        before, after, threshold=share, gated=fail_on_slower, fail_on=fail_on, require=require
    )

    def text(form: str) -> str:
        return comparison_text(found, form, [(paths[0], before), (paths[1], after)])

    form = None if form == "table" else form
    if output is not None:
        target = user_path(output)
        texts = {target: text(form or format_of(target, COMPARISON_EXPORTS))}
        write_files(texts, force=force, sessions=paths)
        say(f"Wrote {target}")
    if output is None and form:
        write_result(text(form))
    else:
        results_console().print(changes_report(found))
    is_table = output is not None or not form
    say_gate(found.gate, is_shown=is_table and sys.stdout.isatty())
    return exit_code_of(found.gate)
