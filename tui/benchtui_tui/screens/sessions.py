"""Screen 4: browse and compare saved sessions."""

from functools import partial
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalGroup
from textual.widgets import Input

from benchtui.errors import BenchtuiError, InputError
from benchtui.measuring.slurm import cluster
from benchtui.results.importing.saving import Import
from benchtui.results.session import destination, store
from benchtui.results.session.listing import Listed, list_sessions
from benchtui.view.export.changes import FORMATS
from benchtui.view.text import plain
from benchtui_tui import session_previews
from benchtui_tui.background import Latest
from benchtui_tui.dialogs.confirm import ConfirmDialog
from benchtui_tui.dialogs.export import export_comparison
from benchtui_tui.dialogs.flags import Judging, import_dialog, judging_dialog
from benchtui_tui.dialogs.typed import path_dialog
from benchtui_tui.screens.page import Page
from benchtui_tui.shown_session import ShownSession
from benchtui_tui.widgets.document import Document
from benchtui_tui.widgets.filter_field import FilterField
from benchtui_tui.widgets.session_table import SessionTable, row_texts
from benchtui_tui.widgets.titles import set_titles

Rows = list[tuple[Listed, list[str]]]


class SessionsScreen(Page):
    MODE = "sessions"
    ABOUT = (
        "Every run is saved as a session. Mark two to compare them: the environments' differences "
        "come first, then a verdict for each case. Looking at a session runs none of its code. "
        "Resuming or repeating it does."
    )
    WORDS: ClassVar[dict[str, str]] = {
        "same": "The whole interval lies within 2% of no change",
        "unclear": "The interval is too wide to tell. Both sides in one run give a sharper answer",
    }
    AUTO_FOCUS = "SessionTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "open", key_display="enter", tooltip="Open the session"),
        Binding("escape", "back", "back"),
        Binding("a", "mark('A')", "base", tooltip="Mark it as the baseline of a comparison"),
        Binding("b", "mark('B')", "new", tooltip="Mark it as the candidate"),
        Binding("c", "resume(False)", "continue", tooltip="Resume: run the cases with no result"),
        Binding("r", "repeat", "repeat", tooltip="Repeat its run, into a new session"),
        Binding("y", "copy", "copy", tooltip="Copy the comparison, as Markdown"),
        Binding("e", "export", "export", tooltip="Export the comparison"),
        Binding("d,delete", "delete", "delete", tooltip="Delete the session"),
        Binding("f", "retry", "retry failed", tooltip="Resume, and retry its failed cases"),
        Binding("slash", "filter", "filter", priority=True, tooltip="Filter the sessions"),
        Binding("o", "open_path", "other folder", tooltip="Open another folder, or a file"),
        Binding("u", "edit", "use preset", tooltip="Use its preset in Setup"),
        Binding("g", "judge", "gate", tooltip="Judge by a threshold, a gate or requirements"),
        Binding("i", "import", "import", tooltip="Import another tool's result files"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._folder = destination.DEFAULT_FOLDER
        self._rows: Rows = []
        self._marks: dict[str, Path] = {}
        self._judging = Judging()
        self._described: object = None
        self._listing, self._copying = Latest(self), Latest(self)
        self._table = SessionTable()
        self._filter = FilterField("words from a name, a date, a model or a device", self._table)
        self._below = Document(id="preview", classes="panel")

    def compose_panels(self) -> ComposeResult:
        with Vertical(id="panels"):
            yield VerticalGroup(self._filter, self._table, id="sessions", classes="panel")
            yield self._below

    def subject(self) -> str:
        return str(self._folder)

    def update_panels(self) -> None:
        folder = self._folder
        self._listing.ask(lambda: [(s, row_texts(s)) for s in list_sessions(folder)], self._take)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("focus_next", "focus_previous"):
            return True
        if isinstance(self.focused, Input):
            return False
        listed = self._table.highlighted
        is_readable = listed is not None and not listed.problem
        is_ours = is_readable and listed is not None and listed.source is None
        can_run = is_ours and not self.workbench.is_measuring
        can_resume = can_run and listed is not None and not listed.is_in_use
        allowed = {
            "open": is_readable,
            "mark": is_readable,
            "repeat": can_run,
            "resume": bool(
                can_resume and listed and (listed.unfinished or listed.state != "complete")
            ),
            "retry": bool(can_resume and listed and listed.faults),
            "edit": is_ours,
            "delete": listed is not None,
            "copy": len(self._marks) == 2,
            "export": len(self._marks) == 2,
            "judge": bool(self._rows),
            "back": bool(self._marks or self._filter.value),
            "filter": bool(self._rows),
        }
        return allowed.get(action, True)

    def on_input_changed(self) -> None:
        self._show_rows()

    def on_row_table_moved(self) -> None:
        self._describe()

    def on_row_table_double_clicked(self) -> None:
        self.action_open()

    def action_open(self) -> None:
        self.workbench.open_session(self._path)

    def action_edit(self) -> None:
        self.workbench.edit(self._path)

    def action_repeat(self) -> None:
        self.workbench.run_preset(lambda: ShownSession.load(self._path).preset())

    def action_resume(self, retry: bool) -> None:
        self.workbench.resume(self._path, retry=retry)

    def action_retry(self) -> None:
        self.action_resume(retry=True)

    def action_filter(self) -> None:
        self._filter.start()

    def action_back(self) -> None:
        if self._marks:
            self._set_marks({})
        else:
            self._filter.action_drop()

    def action_mark(self, mark: str) -> None:
        others = {m: path for m, path in self._marks.items() if m != mark and path != self._path}
        is_undone = self._marks.get(mark) == self._path
        self._set_marks(others if is_undone else others | {mark: self._path})

    def action_copy(self) -> None:
        def send(text: str | BenchtuiError) -> None:
            if isinstance(text, str):
                self.workbench.copy(text, "The comparison")
            else:
                self.workbench.tell(text, "error")

        paths = self._marks["A"], self._marks["B"]
        self._copying.ask(lambda: FORMATS["markdown"](self._judging.compared(*paths)), send)

    def action_export(self) -> None:
        export_comparison(self.workbench, self._marks["A"], self._marks["B"], self._judging)

    def action_judge(self) -> None:
        def take(judging: Judging | None) -> None:
            self._judging, self._described = judging or self._judging, None
            self._describe()

        self.app.push_screen(judging_dialog(self._judging), take)

    def action_import(self) -> None:
        def take(done: Import | None) -> None:
            if done:
                self._folder, self._table.wanted = done.path.parent, done.path
                self.catch_up()
                self.workbench.tell(" ".join([*done.notes, f"Saved to {done.path}"]))

        self.app.push_screen(import_dialog(), take)

    def action_delete(self) -> None:
        path = self._path
        warning = "Its traces and Slurm jobs go too."
        # Every .json and .toml file of the folder is listed, presets among them.
        if (listed := self._table.highlighted) and listed.problem:
            warning = "It cannot be read as a session, and may be another kind of file."
        question = ConfirmDialog(f"Delete {path.name}?", f"{warning} There is no undo.")
        self.app.push_screen(question, lambda yes: self._delete(path) if yes else None)

    def action_open_path(self) -> None:
        def check(path: Path, _: bool) -> Path:
            if not path.exists():
                raise InputError(f"There is no folder or file {path}.")
            return path

        def go(path: Path | None) -> None:
            if path and path.is_dir():
                self._folder = path
                self.catch_up()
            elif path:
                self.workbench.open_session(path)

        advice = "Marks are kept, so sessions from two folders can be compared."
        self.app.push_screen(path_dialog("Open", advice, str(self._folder), check), go)

    @property
    def _path(self) -> Path:
        listed = self._table.highlighted
        return listed.path if listed else self._folder

    def _delete(self, path: Path) -> None:
        app = self.workbench
        try:
            if store.is_in_use(path):
                raise InputError(f"A run is writing {path}. Stop it first.")
            is_link = path.is_symlink()
            store.delete(path)
            if not is_link:
                cluster.discard_jobs(path)
        except (BenchtuiError, OSError) as error:
            app.tell(error, "error")
            return
        if app.shown_session and app.shown_session.path == path:
            app.shown_session = None
        self._set_marks({mark: other for mark, other in self._marks.items() if other != path})
        self.update_panels()

    def _set_marks(self, marks: dict[str, Path]) -> None:
        self._marks = self._table.marks = marks
        self._table.refresh()
        self._describe()

    def _take(self, rows: Rows | BenchtuiError) -> None:
        if isinstance(rows, BenchtuiError):
            self.workbench.tell(rows, "error")
        self._rows = [] if isinstance(rows, BenchtuiError) else rows
        self._show_rows()

    def _show_rows(self) -> None:
        words = self._filter.value.lower().split()
        rows = [row for row in self._rows if all(w in " ".join(row[1]).lower() for w in words)]
        self._table.show([listed for listed, _ in rows], [texts for _, texts in rows])
        self._describe()

    def _describe(self) -> None:
        listed, marks = self._table.highlighted, self._marks
        is_filtered = len(self._table.listed) < len(self._rows)
        some = f"{len(self._table.listed):,} of " if is_filtered else ""
        hints = {
            "": "a and b mark two to compare",
            "A": "b marks the other",
            "B": "a marks the other",
        }
        hint = hints.get("".join(marks), "esc clears the marks") if self._rows else ""
        set_titles(self.query_one("#sessions"), f"Sessions: {some}{len(self._rows):,}", hint)
        self.set_class(len(marks) == 2, "-comparing")
        self.update_bars()
        chosen = (marks["A"], marks["B"]) if len(marks) == 2 else listed or self._folder
        if chosen == self._described:
            return
        self._described = chosen
        judging = self._judging
        if isinstance(chosen, tuple):
            hint = judging.typed or "tab, then arrows, to scroll"
            set_titles(self._below, "B (new) against A (base)", hint)
            self._below.show(partial(session_previews.comparison, *chosen, judging))
        elif listed:
            set_titles(self._below, listed.path.name, judging.typed)
            self._below.show(partial(session_previews.preview, listed, judging))
        else:
            set_titles(self._below, "")
            nothing = f"No session to show in {plain(self._folder)}. r runs the plan and saves one."
            self._below.show(lambda _: Text(f"{nothing} o opens another folder.", "dim"))
