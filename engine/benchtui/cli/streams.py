"""Stdout and stderr, which may be closed, cut off, or on a full disk."""

import contextlib
import io
import os
import sys
from pathlib import Path
from typing import TextIO

from benchtui.view.text import plain


def prepare_streams() -> None:
    # After `>&-`, the next file to be opened would take the stream's place.
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open("r+"))  # noqa: SIM115
    # Under PYTHONUNBUFFERED, a disk that fills up cuts a write short with no error.
    if isinstance(getattr(sys.stdout, "buffer", None), io.RawIOBase):
        descriptor, encoding = sys.stdout.fileno(), sys.stdout.encoding
        sys.stdout = open(descriptor, "w", 1, encoding, closefd=False)  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")  # an ASCII terminal has no ± or µ


def say(message: object, *, lines: bool = False) -> None:
    """To stderr. A message that cannot be written costs neither the work nor the exit code."""
    try:
        print(plain(message, lines=lines), file=sys.stderr, flush=True)
    except OSError:
        silence(sys.stderr)


def silence(stream: TextIO) -> None:
    """Drops what a broken stream still holds, or Python would fail again as it exits."""
    with contextlib.suppress(OSError), Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())
