"""`benchtui models`"""

import click
from rich.columns import Columns

from benchtui.cli.consoles import messages_console, results_console
from benchtui.preset.catalogue import catalogue
from benchtui.preset.plugins import plugins
from benchtui.preset.search import library_models
from benchtui.view.terminal.tables import bare_table
from benchtui.view.text import count, plain

_OTHER_FORMS = """\
Other models:
  hf:org/name, hf:./folder      a Hugging Face model
  timm:resnet18                 any timm model
  keras:MobileNetV2             any Keras application
  nets.py:build, pkg.nets:build your own"""


@click.command("models")
@click.argument("text", default="")
def command(text: str) -> None:
    """List the built-in models, or search them, timm and Keras Applications for TEXT."""
    table = bare_table("model", "kind", "params", "runs on", "what it is")
    table.columns[0].no_wrap = table.columns[1].no_wrap = True
    table.columns[2].justify = "right"
    for name, entry in catalogue().items():
        if text.lower() in " ".join((name, entry.family, entry.summary, *entry.frameworks)).lower():
            runs_on = " ".join(entry.frameworks).replace("tensorflow", "tf")
            table.add_row(name, entry.family, count(entry.parameters), runs_on, entry.summary)
    if table.row_count:
        results_console().print(table)
    else:
        messages_console().print(f"No built-in model matches {plain(text)}.")
    found = [name for name in library_models() if text.lower() in name.lower()] if text else []
    if found:
        results_console().print("", Columns(found, padding=(0, 2)), sep="\n")
    messages_console().print(f"\n{_OTHER_FORMS}")
    for plugin in plugins().values():
        about = f"{plugin.package}: {plugin.problem or plugin.summary}"
        messages_console().print(plain(f"  {plugin.prefix + ':name':<30}{about}"))
