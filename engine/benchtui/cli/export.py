"""`benchtui export`"""

import click

from benchtui import api
from benchtui.cli.consoles import format_of
from benchtui.cli.streams import say
from benchtui.results.session import store
from benchtui.user_files import user_path
from benchtui.view.export import transformers_csv
from benchtui.view.export.files import EXPORTS, export_session
from benchtui.view.notes import id_ranges


@click.command("export")
@click.argument("path", metavar="SESSION")
@click.option(
    "--format",
    "form",
    type=click.Choice(list(EXPORTS), case_sensitive=False),
    help="Without it, the suffix of --output chooses.",
)
@click.option(
    "-o", "--output", metavar="PATH", required=True, help="A file; a folder for transformers-csv."
)
@click.option("--force", is_flag=True, help="Replace files that exist.")
@store.uncollected()
def command(path: str, form: str | None, output: str, force: bool) -> None:
    """Write a saved session as a report, or for another program."""
    target = user_path(output)
    form = form or format_of(target, EXPORTS)
    session = api.load(path)
    for written in export_session(session, form, target, force=force, origin=user_path(path)):
        say(f"Wrote {written}")
    others = [c.id for c in session.cases if c.config.get("mode") not in transformers_csv.MODES]
    if form == "transformers-csv" and others:
        said = f"#{id_ranges(others)}: left out, as these files hold only inference and train."
        say(said)
