"""`benchtui schema`"""

import json

import click

from benchtui.cli.consoles import write_result
from benchtui.preset.json_schema import preset_schema
from benchtui.results.session.json_schema import session_schema

_SCHEMAS = {"preset": preset_schema, "session": session_schema}


@click.command("schema")
@click.argument("of", type=click.Choice(list(_SCHEMAS), case_sensitive=False))
def command(of: str) -> None:
    """Print the JSON Schema of a preset or a session, for an editor or a validator."""
    write_result(json.dumps(_SCHEMAS[of](), indent=2) + "\n")
