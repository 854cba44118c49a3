"""Brings a session that an earlier release saved up to today's format.

A new field or axis needs none of this. A field that changes its name, place or meaning needs a
step at the end of `STEPS`, which raises the version, and a frozen sample of the old format.
"""

from collections.abc import Callable
from typing import Any

Step = Callable[[dict[str, Any]], None]  # changes a session's table in place

# The first takes version 1 to version 2.
STEPS: list[Step] = []


def current_version() -> int:
    return len(STEPS) + 1


def upgrade(table: dict[str, Any]) -> None:
    """A journal has its session's version, and must be folded in first."""
    for step in STEPS[table["version"] - 1 :]:
        step(table)
    table["version"] = current_version()
