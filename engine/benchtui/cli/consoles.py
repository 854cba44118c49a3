"""Results go to stdout, and progress and messages to stderr."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from rich.console import Console

from benchtui.errors import InputError
from benchtui.spec.phrases import either

_PIPE_WIDTH = 160
# JSON and TOML may hold these raw, and a terminal would obey them. Both read the escape alike.
_RAW_CONTROLS = re.compile("[\x7f-\x9f]")


def results_console() -> Console:
    # A file or a pipe has no width to fit, so it loses no column.
    is_free = not sys.stdout.isatty() and "COLUMNS" not in os.environ
    return Console(
        markup=False, highlight=False, emoji=False, width=_PIPE_WIDTH if is_free else None
    )


def messages_console() -> Console:
    return Console(stderr=True, markup=False, highlight=False, emoji=False)


def write_result(text: str) -> None:
    """Writes to stdout as UTF-8 whatever the locale, since another program will read it."""
    text = _RAW_CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    sys.stdout.buffer.write(text.encode(errors="replace"))
    sys.stdout.flush()


def format_of(path: Path, suffixes: Mapping[str, str]) -> str:
    """The format that the suffix of an --output stands for."""
    for form, suffix in suffixes.items():
        if suffix and suffix == path.suffix.lower():
            return form
    raise InputError(f"The name {path} does not tell a format. Add --format {either(suffixes)}.")
