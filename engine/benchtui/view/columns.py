"""The columns of a table of results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, get_args

from benchtui.results.session.case import CaseResult, Statistic
from benchtui.spec.figures import FIGURES, Figure, Unit
from benchtui.view import text
from benchtui.view.labels import Labels, heading

STATUS_STYLES = {"ok": "green", "pending": "dim", "unsupported": "yellow", "cancelled": "yellow"}
ESSENTIAL = 0

Reader = Callable[[CaseResult], Any]


@dataclass(frozen=True)
class Column:
    heading: str
    cell: Callable[[CaseResult], str]  # safe for a terminal
    is_number: bool = True
    priority: int = ESSENTIAL  # in a narrow terminal, the highest goes first
    value: Reader | None = None  # the number behind a figure's cell, to sort by
    title: str = ""  # of its plot, if it has one
    unit: Unit = "text"


def status_word(case: CaseResult) -> str:
    word = case.status.replace("_", " ")
    return f"{word} !" if case.warnings else word


def status_style(case: CaseResult) -> str:
    return STATUS_STYLES.get(case.status, "red")


def columns_for(cases: Sequence[CaseResult], labels: Labels) -> list[Column]:
    """The axes that vary, then the figures that at least one case has."""
    axes = [
        Column(heading(axis), partial(_axis_cell, axis), _is_numeric(axis, cases))
        for axis in labels.varying
    ]
    figures = [c for c in _FIGURES if any(c.cell(case) != text.MISSING for case in cases)]
    if not any(column.priority == ESSENTIAL for column in figures):
        figures.insert(0, _FIGURES[0])
    status = Column("status", status_word, is_number=False)
    return [Column("#", lambda case: text.plain(case.id)), *axes, *figures, status]


def fit(columns: list[Column], cases: Sequence[CaseResult], width: int) -> list[Column]:
    """Drops the least needed columns until the rest fit, two spaces apart."""
    widths = [max([len(c.heading), *(len(c.cell(case)) for case in cases)]) for c in columns]
    kept = list(zip(columns, widths, strict=True))
    while sum(used + 2 for _, used in kept) - 2 > width:
        last = max(kept, key=lambda pair: pair[0].priority)
        if last[0].priority == ESSENTIAL:
            break
        kept.remove(last)
    return [column for column, _ in kept]


def uncertainty(case: CaseResult) -> str:
    if (arm := _longer_arm(case)) is None:
        return text.MISSING
    return f"±{arm:.{1 if arm < 9.95 else 0}f}%" if arm < 999 else ">999%"


def _longer_arm(case: CaseResult) -> float | None:
    """The longer arm of the 95% interval, in percent of the median."""
    latency = case.latency
    if latency is None or latency.ci_low_s is None or latency.ci_high_s is None:
        return None
    arm = max(latency.ci_high_s - latency.median_s, latency.median_s - latency.ci_low_s)
    return 100 * arm / latency.median_s


def _time(statistic: Statistic, case: CaseResult) -> float | None:
    return case.time_s if case.statistic == statistic else None


def _axis_cell(axis: str, case: CaseResult) -> str:
    return text.axis_value(case.config.get(axis))


def _is_numeric(axis: str, cases: Sequence[CaseResult]) -> bool:
    return any(isinstance(case.config.get(axis), int) for case in cases)


def _column(figure: Figure) -> Column:
    def cell(case: CaseResult) -> str:
        shown = text.in_unit(figure.read(case), figure.unit)
        is_floor = (
            figure.path.startswith("max_batch.")
            and case.max_batch
            and not case.max_batch.is_largest
        )
        return f"≥{shown}" if is_floor else shown

    if figure.unit == "text":
        return Column(figure.heading, cell, is_number=False, priority=figure.priority)
    return Column(
        figure.heading, cell, True, figure.priority, figure.read, figure.title, figure.unit
    )


def _time_column(statistic: Statistic) -> Column:
    name, read = statistic.replace("_", " "), partial(_time, statistic)
    title = "Step time" if statistic == "median" else f"{name.capitalize()} step time"
    return Column(
        name, lambda case: text.seconds(read(case)), value=read, title=title, unit="seconds"
    )


_FIGURES = (
    *map(_time_column, get_args(Statistic)),
    Column("95% CI", uncertainty, priority=1, value=_longer_arm),
    *(_column(figure) for figure in FIGURES if figure.heading),
)
