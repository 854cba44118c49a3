"""The end of what a child process printed."""

import contextlib
import fcntl
import os
import re
import sys

from benchtui.preset.secrets import redact

_KEPT_BYTES = 8192
_PIPE_BYTES = 2**20
_FIRST_WORD = re.compile(rb"\S{0,512}")


class OutputTail:
    def __init__(self) -> None:
        self.fd, self.child_fd = os.pipe()
        os.set_blocking(self.fd, False)
        if sys.platform == "linux":
            # Room for a chatty model, so that we need not wake during its timed steps.
            with contextlib.suppress(OSError):
                fcntl.fcntl(self.fd, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self.is_flooding = False
        self._tail = b""
        self._unseen = b""

    def drain(self) -> None:
        try:
            data = os.read(self.fd, _PIPE_BYTES)
        except BlockingIOError:
            data = b""
        self.is_flooding = len(data) >= 2 * _KEPT_BYTES or (self.is_flooding and bool(data))
        self._tail = _end_of(self._tail + data)
        self._unseen = _end_of(self._unseen + data)

    def text(self) -> str:
        return redact(self._tail.decode(errors="replace"))

    def take_new_lines(self) -> str:
        """Whole lines only, so that a secret is never split past recognition."""
        lines, newline, self._unseen = self._unseen.rpartition(b"\n")
        return redact((lines + newline).decode(errors="replace"))

    def close(self) -> None:
        os.close(self.fd)


def _end_of(data: bytes) -> bytes:
    """A word that the cut splits goes too, since half a secret would not be recognised."""
    if len(data) <= _KEPT_BYTES:
        return data
    return _FIRST_WORD.sub(b"", data[-_KEPT_BYTES:], count=1)
