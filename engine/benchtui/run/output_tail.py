"""The end of what a child process printed."""

import contextlib
import fcntl
import os
import re
import sys
from functools import cache

_KEPT_BYTES = 8192
_PIPE_BYTES = 2**20
_SECRET_NAME = re.compile("TOKEN|SECRET|PASSWORD|CREDENTIAL|API_?KEY|ACCESS_KEY", re.IGNORECASE)
_SECRET_SHAPE = re.compile(r"\bhf_[A-Za-z0-9]{20,}|(?<=://)[^/\s:@]+:[^/\s@]+(?=@)")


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
        self._tail = (self._tail + data)[-_KEPT_BYTES:]
        self._unseen = (self._unseen + data)[-_KEPT_BYTES:]

    def text(self) -> str:
        return redact(self._tail.decode(errors="replace"))

    def take_new_lines(self) -> str:
        """Whole lines only, so that a secret is never split past recognition."""
        lines, newline, self._unseen = self._unseen.rpartition(b"\n")
        return redact((lines + newline).decode(errors="replace"))

    def close(self) -> None:
        os.close(self.fd)


def redact(text: str) -> str:
    """The text as it may be saved: valid Unicode, with no token or password in it."""
    for secret in _secrets():
        text = text.replace(secret, "[redacted]")
    return _SECRET_SHAPE.sub("[redacted]", text).encode(errors="replace").decode()


@cache
def _secrets() -> list[str]:
    return [v for name, v in os.environ.items() if _SECRET_NAME.search(name) and len(v) >= 8]
