"""What the Sessions screen says under its list. These read files, so they run in a thread."""

from pathlib import Path

from msgspec.structs import replace
from rich.console import Group, RenderableType
from rich.text import Text

from benchtui.results.session import store
from benchtui.results.session.listing import Listed
from benchtui.view.terminal.changes import changes_report
from benchtui.view.terminal.doctor import software
from benchtui.view.terminal.tables import gate_lines, session_report
from benchtui.view.text import plain, size
from benchtui_tui.dialogs.flags import Judging

_MOST_BYTES = 4 * 2**20
_MOST_CASES = 60


def preview(listed: Listed, judging: Judging, width: int) -> RenderableType:
    if listed.problem:
        return Text(plain(listed.problem), "red")
    cases = listed.statuses.total()
    if listed.size_bytes > _MOST_BYTES or cases > _MOST_CASES:
        return Text(f"{cases:,} cases, in {size(listed.size_bytes)}. Enter opens it.")
    session = judging.checked(store.load(listed.path))
    report = session_report(replace(session, gate=None), width)
    return Group(*gate_lines(session.gate), report, Text(), software(session.environment))


def comparison(baseline: Path, candidate: Path, judging: Judging, _width: int) -> RenderableType:
    """The gate leads, since the panel may show only a few lines."""
    found = judging.compared(baseline, candidate)
    return Group(*gate_lines(found.gate), changes_report(replace(found, gate=None)))
