"""`benchtui` with no command."""

import gc
import os
import sys

from benchtui.errors import InputError
from benchtui_tui.draft import Draft

# Painting makes objects by the thousand, and at Python's own pace collecting them stalls keys.
GC_THRESHOLDS = (100_000, 20, 20)


def open_workbench(preset: str | None) -> int:
    draft = None if preset is None else Draft.open(preset)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError("The workbench needs a terminal. Without one, use `benchtui run PRESET`.")

    gc.set_threshold(*GC_THRESHOLDS)
    os.environ.setdefault("TEXTUAL_FPS", "240")  # at 60, each frame of an answer waits 16 ms
    from benchtui_tui.app import Workbench

    # A key takes many turns of the event loop, and each would wait this long for a busy thread.
    sys.setswitchinterval(0.0005)
    app = Workbench(draft)
    app.run()
    return app.return_code or 0
