"""Results go to stdout, and progress and messages to stderr."""

import os
import sys

from rich.console import Console

_PIPE_WIDTH = 160


def results_console() -> Console:
    # A file or a pipe has no width to fit, so it loses no column.
    is_free = not sys.stdout.isatty() and "COLUMNS" not in os.environ
    return Console(
        markup=False, highlight=False, emoji=False, width=_PIPE_WIDTH if is_free else None
    )


def messages_console() -> Console:
    return Console(stderr=True, markup=False, highlight=False, emoji=False)
