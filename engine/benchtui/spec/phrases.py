"""Small pieces of the sentences that say what is wrong."""

from collections.abc import Iterable
from difflib import get_close_matches


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence, with a trailing space, that offers the nearest known name. May be empty."""
    nearest = get_close_matches(name, list(known), n=1)
    return f"Did you mean {nearest[0]}? " if nearest else ""


def either(names: Iterable[str]) -> str:
    *rest, last = names
    return f"{', '.join(rest)} or {last}" if rest else last
