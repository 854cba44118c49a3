"""Asks for a format and a path, and writes a session there."""

from pathlib import Path

from benchtui.view.export.files import EXPORTS, export_session
from benchtui_tui.app_base import WorkbenchBase
from benchtui_tui.dialogs.path import PathDialog, WouldReplace
from benchtui_tui.dialogs.pick import Offer, PickDialog
from benchtui_tui.shown_session import ShownSession


def export(app: WorkbenchBase, shown: ShownSession) -> None:
    written: list[Path] = []

    def ask_where(form: str | None) -> None:
        if form is None:
            return

        def write(path: Path, may_replace: bool) -> Path:
            # The session's own file is refused below, however often it is asked for.
            if path.exists() and not may_replace and path.resolve() != shown.path.resolve():
                raise WouldReplace(f"{path} already exists.")
            written[:] = export_session(
                shown.session, form, path, force=may_replace, origin=shown.path
            )
            return path

        suggestion = shown.path.stem + EXPORTS[form]
        advice = "The whole session is written, whatever the filter shows."
        app.push_screen(PathDialog(f"Export as {form}", advice, suggestion, write), report)

    def report(path: Path | None) -> None:
        if path is not None:
            app.tell(f"Wrote {', '.join(map(str, written))}")

    offers = [Offer(form, suffix or "a folder") for form, suffix in EXPORTS.items()]
    app.push_screen(PickDialog("Export as", offers, str), ask_where)
