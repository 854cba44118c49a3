"""Asks for a format and a path, and writes a session or a comparison there."""

from collections.abc import Callable, Mapping
from pathlib import Path

from benchtui.results.session import store
from benchtui.view.export import files
from benchtui_tui.app_base import WorkbenchBase
from benchtui_tui.dialogs.flags import Judging
from benchtui_tui.dialogs.pick import Offer, PickDialog
from benchtui_tui.dialogs.typed import WouldReplace, path_dialog
from benchtui_tui.shown_session import ShownSession

Writer = Callable[[str, Path, bool], list[Path]]  # takes the format, and whether it may replace


def export(app: WorkbenchBase, shown: ShownSession) -> None:
    def write(form: str, path: Path, force: bool) -> list[Path]:
        return files.export_session(shown.session, form, path, force=force, origin=shown.path)

    advice = "The whole session is written, whatever the filter shows."
    _ask(app, files.EXPORTS, [shown.path], advice, write)


def export_comparison(app: WorkbenchBase, base: Path, new: Path, judging: Judging) -> None:
    def write(form: str, path: Path, force: bool) -> list[Path]:
        sides = [(side, store.load(side)) for side in (base, new)]
        text = files.comparison_text(judging.compared(sides[0][1], sides[1][1]), form, sides)
        return files.write_files({path: text}, force=force, sessions=[base, new])

    _ask(app, files.COMPARISON_EXPORTS, [new, base], "It is what benchtui compare writes.", write)


def _ask(
    app: WorkbenchBase, forms: Mapping[str, str], sessions: list[Path], advice: str, write: Writer
) -> None:
    written: list[Path] = []

    def ask_where(form: str | None) -> None:
        if form is None:
            return

        def act(path: Path, may_replace: bool) -> Path:
            # A session's own file is refused by `write`, however often it is asked for.
            is_own = path.resolve() in map(Path.resolve, sessions)
            if path.exists() and not (may_replace or is_own):
                raise WouldReplace(f"{path} already exists.")
            written[:] = write(form, path, may_replace)
            return path

        suggestion = "-against-".join(path.stem for path in sessions) + forms[form]
        app.push_screen(path_dialog(f"Export as {form}", advice, suggestion, act), report)

    def report(path: Path | None) -> None:
        if path is not None:
            app.tell(f"Wrote {', '.join(map(str, written))}")

    offers = [Offer(form, suffix or "a folder") for form, suffix in forms.items()]
    app.push_screen(PickDialog("Export as", offers, str), ask_where)
