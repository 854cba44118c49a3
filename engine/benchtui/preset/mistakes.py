"""How a bad value is reported."""

import json

from benchtui.preset.secrets import redact
from benchtui.spec.kinds import Kind

_LONGEST_SECRET = 2000


class BadValue(ValueError):
    """Says what was wrong with a value, and what would do."""


def not_valid(kind: Kind, value: object, nearest: str = "") -> BadValue:
    return BadValue(f"{quoted(value)} is not valid. {nearest}Use {kind.describe()}.")


def quoted(value: object) -> str:
    try:
        text = redact(json.dumps(value, ensure_ascii=False, default=str)[:_LONGEST_SECRET])
    except (ValueError, RecursionError):  # an integer of thousands of digits, or endless brackets
        text = "The value"
    return text if len(text) <= 80 else f"{text[:77]}..."
