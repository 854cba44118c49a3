"""`benchtui show`"""

import click

from benchtui.cli.consoles import results_console, write_result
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
def command(path: str, form: str, case_id: str | None) -> None:
    """Print a saved session."""
    session = store.load(user_path(path))
    if case_id is not None:
        session.cases = [case for case in session.cases if case.id == case_id.lstrip("#")]
        session.comparisons = []
        if not session.cases:
            raise InputError(f"{path} has no case {case_id}. Its table has the ids, under #.")
    if form != "table":
        write_result(FORMATS[form](session))
        return
    console = results_console()
    console.print(
        case_report(*session.cases) if case_id else session_report(session, console.width)
    )
