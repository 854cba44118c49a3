"""Writes setup.svg, run.svg and results.svg from a real run in the real app.

Run it on a quiet machine: python screenshots/capture.py [FOLDER]
"""

import asyncio
import contextlib
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchtui.preset.files import builtin_folder, read_preset
from benchtui_tui.app import Workbench

PRESET = "quickstart"
SIZE = (132, 40)
PATIENCE_S = 600


async def capture(folder: Path) -> None:
    app = Workbench(read_preset(builtin_folder() / f"{PRESET}.toml"), PRESET)
    async with app.run_test(size=SIZE) as pilot:
        await pilot.pause(0.5)
        save(app, folder / "setup.svg")

        await pilot.press("r")
        await until(lambda: is_late_in_the_last_case(app) or not app.is_measuring)
        if not app.is_measuring:
            sys.exit("The run ended before the Run screen could be captured.")
        save(app, folder / "run.svg")

        await until(lambda: not app.is_measuring)
        await pilot.pause(1)
        shown = app.shown_session
        if shown is None or any(case.status != "ok" for case in shown.session.cases):
            sys.exit(f"Not every case was measured. `benchtui run {PRESET}` says why.")
        save(app, folder / "results.svg")


def is_late_in_the_last_case(app: Workbench) -> bool:
    live = app.active_run.live if app.active_run else None
    if live is None or live.finished < len(live.session.cases) - 1:
        return False
    return live.phase == "timing" and live.process == live.session.preset["measure"]["processes"]


async def until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"Nothing to capture after {PATIENCE_S} s.")
        await asyncio.sleep(0.1)


def save(app: Workbench, path: Path) -> None:
    # Without this, some viewers drop the spaces that start a run of text.
    svg = app.export_screenshot(simplify=True).replace("<svg ", '<svg xml:space="preserve" ', 1)
    path.write_text(svg, encoding="utf-8")
    print(path, file=sys.__stdout__)


def main() -> None:
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parent).resolve()
    # The session goes to a scratch folder, and shows as a relative path.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        asyncio.run(capture(folder))


if __name__ == "__main__":
    main()
