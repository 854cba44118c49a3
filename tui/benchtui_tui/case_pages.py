"""What there is to read about one case, as titled pages."""

from msgspec.structs import replace
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from benchtui.results.session.case import CaseResult
from benchtui.view.terminal.details import case_details
from benchtui.view.terminal.profile import sections
from benchtui.view.text import plain

SUMMARY = "Summary"


def case_pages(case: CaseResult) -> dict[str, RenderableType]:
    # Warnings go first, as a small terminal shows only the top of a page.
    details = case_details(replace(case, warnings=[], log=None))
    pages: dict[str, RenderableType] = {SUMMARY: details}
    if case.warnings:
        pages[SUMMARY] = Group(_warnings(case), details)
    pages.update(sections(case))
    if case.log and case.log.strip():
        pages["Log"] = Text(plain(case.log.rstrip(), lines=True), overflow="fold")
    return pages


def _warnings(case: CaseResult) -> Table:
    grid = Table.grid(padding=(0, 1))
    grid.add_column(style="bold yellow")
    grid.add_column(overflow="fold")
    for warning in case.warnings:
        grid.add_row("!", Text(plain(warning.message), "yellow"))
    return grid
