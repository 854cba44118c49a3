"""Writes setup.svg, run.svg and results.svg from a real run in the real app.

Run it on a quiet machine: python screenshots/capture.py [FOLDER]
"""

import asyncio
import contextlib
import sys
import tempfile
from pathlib import Path

from benchtui.preset.files import builtin_folder, read_preset
from benchtui.run.client import EngineProcess
from benchtui_tui.app import Workbench

PRESET = "quickstart"
SIZE = (132, 40)
PATIENCE_S = 600


async def capture(folder: Path) -> None:
    run_screens: list[str] = []

    class PhotographedEngine(EngineProcess):
        def painted(self) -> None:
            # The engine is still waiting, so the picture takes nothing from a timed step.
            if is_timing_the_last_case(app):
                run_screens.append(picture(app))
            super().painted()

    preset = read_preset(builtin_folder() / f"{PRESET}.toml")
    app = Workbench(preset, PRESET, start_engine=PhotographedEngine.start)
    async with app.run_test(size=SIZE) as pilot:
        await pilot.pause(0.5)
        setup = picture(app)
        await pilot.press("r")
        assert app.active_run is not None
        await asyncio.wait_for(app.active_run.ended.wait(), PATIENCE_S)
        await pilot.pause(1)
        results = picture(app)

    cases = app.shown_session.session.cases if app.shown_session else []
    if not run_screens or {case.status for case in cases} != {"ok"}:
        sys.exit(f"Not every case was measured. `benchtui run {PRESET}` says why.")
    for name, svg in {"setup": setup, "run": run_screens[-1], "results": results}.items():
        (folder / f"{name}.svg").write_text(svg, encoding="utf-8")


def is_timing_the_last_case(app: Workbench) -> bool:
    live = app.active_run.live if app.active_run else None
    return bool(live and live.phase == "timing" and live.finished == len(live.session.cases) - 1)


def picture(app: Workbench) -> str:
    # Without this, some viewers drop the spaces that start a run of text.
    return app.export_screenshot(simplify=True).replace("<svg ", '<svg xml:space="preserve" ', 1)


def main() -> None:
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parent).resolve()
    # The session goes to a scratch folder, and shows as a relative path.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        asyncio.run(capture(folder))


if __name__ == "__main__":
    main()
