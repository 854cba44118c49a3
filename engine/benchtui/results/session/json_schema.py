"""The JSON Schema of a session, made from its records."""

import msgspec

from benchtui.preset.json_schema import DIALECT, Schema
from benchtui.results.session.migrations import current_version
from benchtui.results.session.model import FORMAT, Session

_SATURATED = {
    "required": ["serving"],
    "properties": {
        "serving": {"required": ["saturated"], "properties": {"saturated": {"const": True}}}
    },
}


def session_schema() -> Schema:
    """Unknown fields are allowed, since a later release may add some to the same version."""
    _, definitions = msgspec.json.schema_components([Session])
    session = definitions.pop("Session")
    session["properties"] |= {"format": {"const": FORMAT}, "version": {"const": current_version()}}
    session["required"] += ["format", "version"]
    definitions["CaseResult"]["allOf"] = [
        {
            "if": {"required": ["status"], "properties": {"status": {"const": "ok"}}},
            "then": {"anyOf": [{"required": ["latency"]}, {"required": ["imported"]}, _SATURATED]},
        },
        {
            "if": {"properties": {"status": {"enum": ["ok", "estimated", "pending"]}}},
            "else": {"required": ["reason"]},
        },
    ]
    return {"$schema": DIALECT, **session, "title": "benchtui session", "$defs": definitions}
