"""The engine as the app's subprocess. `client.py` is the other end.

Its input is one JSON line that describes the run, and then the commands `stop`, `skip` and
`painted`, a line each. The end of its input stops the run. Its output is the event stream.
"""

import json
import os
import signal
import sys
import threading
import time
from pathlib import Path

from benchtui.preset.problems import Problems
from benchtui.preset.validation import validate
from benchtui.run.control import Control
from benchtui.run.events import Event, Paused, Progress, encode
from benchtui.run.runner import run_preset

_PAINT_EVERY_S = 0.5
_LONGEST_PAINT_S = 0.5


class _Service:
    def __init__(self) -> None:
        self.control = Control()
        self._painted = threading.Event()
        self._paused_at = 0.0

    def read_commands(self) -> None:
        actions = {"stop": self.control.stop, "skip": self.control.skip}
        for line in sys.stdin:
            actions.get(line.strip(), self._painted.set)()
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
        try:
            sys.stdout.buffer.write(encode(event))
            sys.stdout.buffer.flush()
        except OSError:
            self.control.stop()


def main() -> None:
    service = _Service()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: service.control.stop())
    request = json.loads(sys.stdin.readline())
    threading.Thread(target=service.read_commands, daemon=True).start()
    preset = validate(request["preset"], Path(request["folder"]), Problems(), check_paths=False)
    run_preset(preset, Path(request["output"]), service.emit, service.control)
    os._exit(0)  # the reading thread holds stdin, which a normal exit would wait for


if __name__ == "__main__":
    main()
