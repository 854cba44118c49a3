"""`benchtui presets`"""

import click
from rich.text import Text

from benchtui.cli.consoles import results_console
from benchtui.errors import InputError
from benchtui.preset.cases import expand
from benchtui.preset.files import list_presets, read_preset
from benchtui.view.terminal.tables import bare_table
from benchtui.view.text import MISSING, plain


@click.command("presets")
def command() -> None:
    """List the presets that a bare name finds: in ./presets, saved, and built in."""
    table = bare_table("preset", "from", "cases", "question")
    table.columns[0].no_wrap = True
    table.columns[2].justify = "right"
    for file in list_presets():
        try:
            preset = read_preset(file.path)
            cases, about = str(len(expand(preset))), Text(plain(preset.description))
        except InputError as error:
            cases, about = MISSING, Text(plain(f"unreadable: {error}"), "red")
        table.add_row(Text(plain(file.name)), file.origin, cases, about)
    results_console().print(table)
