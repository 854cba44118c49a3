"""`benchtui` with no command."""

import sys

from benchtui.errors import InputError
from benchtui.results.sources import open_preset


def open_workbench(preset: str | None) -> int:
    loaded = None if preset is None else open_preset(preset)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError("The workbench needs a terminal. Without one, use `benchtui run PRESET`.")

    from benchtui_tui.app import Workbench

    app = Workbench(loaded, preset)
    app.run()
    return app.return_code or 0
