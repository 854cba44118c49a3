"""What `benchtui cache` prints, and the System screen shows."""

from collections.abc import Sequence
from datetime import datetime

from rich.console import Group, RenderableType
from rich.text import Text

from benchtui.machine.conversion_cache import Entry, cache_folder, limit_bytes
from benchtui.view.terminal.tables import bare_table
from benchtui.view.text import from_home, plain, plural, seconds, size


def cache_report(entries: Sequence[Entry]) -> RenderableType:
    table = bare_table("model and file", "size", "made in", "last used")
    for column in table.columns[1:]:
        column.justify, column.no_wrap = "right", True
    for entry in entries:
        file = f"\n{plain(f'{entry.name}/{entry.made.file}')}" if entry.made else ""
        table.add_row(
            Text.assemble(plain(entry.title), (plain(_inputs(entry)) + file, "dim")),
            size(entry.size_bytes),
            seconds(entry.convert_s or None),
            f"{datetime.fromtimestamp(entry.used_at):%Y-%m-%d}",
        )
    summary = Text(f"{cache_summary(entries)}, in {from_home(cache_folder())}")
    return Group(table, Text(), summary) if entries else summary


def cache_summary(entries: Sequence[Entry]) -> str:
    models = plural(sum(entry.made is not None for entry in entries), "converted model")
    return f"{models}, {size(_total_bytes(entries))} of {size(limit_bytes())}"


def cleared_sentence(removed: Sequence[Entry], left: Sequence[Entry]) -> str:
    kept = (
        f" {size(_total_bytes(left))} is in use by a run, or not yours to remove." if left else ""
    )
    return f"Freed {size(_total_bytes(removed))}.{kept}"


def _inputs(entry: Entry) -> str:
    """Random texts need no mask, and so make another graph than data does."""
    return f" ({', '.join(entry.made.inputs)})" if entry.made and entry.made.inputs else ""


def _total_bytes(entries: Sequence[Entry]) -> int:
    return sum(entry.size_bytes for entry in entries)
