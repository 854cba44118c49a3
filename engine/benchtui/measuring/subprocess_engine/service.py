"""The engine as the app's subprocess. `client.py` is the other end.

Its input is one JSON line that describes the run, and then the commands `stop`, `skip ID` and
`painted`, a line each. The end of its input stops the run. Its output is the event stream.
"""

import json
import os
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any

from benchtui.errors import BenchtuiError
from benchtui.measuring.control import Control
from benchtui.measuring.events import Event, Paused, Progress, Samples, encode
from benchtui.measuring.runner import resume_session, run_preset
from benchtui.measuring.subprocess_engine.client import REFUSED
from benchtui.preset.problems import Problems
from benchtui.preset.validation import validate

_PAINT_EVERY_S = 0.5
_LONGEST_PAINT_S = 0.5


class _Service:
    def __init__(self) -> None:
        self.control = Control()
        self._painted = threading.Event()
        self._paused_at = 0.0
        self._unsent: list[bytes] = []
        # Whatever a library prints must stay out of the stream.
        self._stream = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def read_commands(self) -> None:
        for line in sys.stdin:
            match line.split():
                case ["stop"]:
                    self.control.stop()
                case ["skip", case_id]:
                    self.control.skip(case_id)
                case _:
                    self._painted.set()
        self.control.stop()

    def emit(self, event: Event) -> None:
        self._write(event)
        # The app paints while we wait, so that it takes no core from a timed step.
        if isinstance(event, Progress) and time.monotonic() - self._paused_at >= _PAINT_EVERY_S:
            self._painted.clear()
            self._write(Paused())
            if not self.control.stopping:
                self._painted.wait(_LONGEST_PAINT_S)
            self._paused_at = time.monotonic()

    def _write(self, event: Event) -> None:
        self._unsent.append(encode(event))
        # These come after every block of steps, and would wake the app as the next one starts.
        if isinstance(event, Samples | Progress):
            return
        lines, self._unsent = self._unsent, []
        try:
            self._stream.write(b"".join(lines))
            self._stream.flush()
        except OSError:
            self.control.stop()

    def run(self, request: dict[str, Any]) -> None:
        path = Path(request["path"])
        if "preset" not in request:
            resume_session(path, self.emit, self.control, retry=request["retry"])
            return
        preset = validate(request["preset"], Path(request["folder"]), Problems(), check_paths=False)
        run_preset(preset, path, self.emit, self.control)


def main() -> None:
    service = _Service()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: service.control.stop())
    request = json.loads(sys.stdin.readline())
    threading.Thread(target=service.read_commands, daemon=True).start()
    try:
        service.run(request)
    except BenchtuiError as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(REFUSED)
    os._exit(0)  # the reading thread holds stdin, which a normal exit would wait for


if __name__ == "__main__":
    main()
