"""`benchtui show`"""

import sys

import click

from benchtui.cli.consoles import results_console, write_result
from benchtui.cli.exit_codes import Exit
from benchtui.cli.gate_flags import exit_code_of, gate_flags, say_gate
from benchtui.errors import InputError
from benchtui.results.session import store
from benchtui.user_files import user_path
from benchtui.view.export.formats import FORMATS
from benchtui.view.terminal.details import case_report
from benchtui.view.terminal.tables import session_report


@click.command("show")
@click.argument("path", metavar="SESSION")
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", *FORMATS], case_sensitive=False),
    default="table",
    show_default=True,
)
@click.option("--case", "case_id", metavar="ID", help="Only this case, in full, with its log.")
@gate_flags
@store.uncollected()
def command(
    path: str, form: str, case_id: str | None, fail_on: tuple[str, ...], require: dict[str, str]
) -> Exit:
    """Print a saved session. With --fail-on or --require, judge it by those."""
    session = store.load(user_path(path))
    if fail_on or require:
        from benchtui import api

        session = api.check(session, fail_on=fail_on, require=require)
    gate = session.gate if fail_on or require else None
    if case_id is not None:
        session.cases = [case for case in session.cases if case.id == case_id.lstrip("#")]
        session.comparisons, session.gate = [], None
        if not session.cases:
            raise InputError(f"{path} has no case {case_id}. Its table has the ids, under #.")
    if form != "table":
        write_result(FORMATS[form](session))
    else:
        console = results_console()
        console.print(
            case_report(*session.cases) if case_id else session_report(session, console.width)
        )
    say_gate(gate, is_shown=form == "table" and not case_id and sys.stdout.isatty())
    return exit_code_of(gate)
