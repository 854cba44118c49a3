"""The columns of a table of results."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, get_args

from benchtui.results.session.case import CaseResult, Statistic
from benchtui.spec.figures import FIGURES, Figure, Unit
from benchtui.spec.kinds import WORKING_TREE
from benchtui.view import text
from benchtui.view.answers import answers_cell
from benchtui.view.estimates import fits_cell, parts_bar
from benchtui.view.gates import requirements_cell
from benchtui.view.labels import Labels, heading

STATUS_STYLES = {
    "ok": "green",
    "estimated": "magenta",
    "pending": "dim",
    "pruned": "dim",
    "unsupported": "yellow",
    "cancelled": "yellow",
}
ESSENTIAL = 0
GAP = 2  # between columns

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
    word = "saturated" if case.is_saturated else case.status.replace("_", " ")
    return f"{word} !" if case.warnings else word


def status_style(case: CaseResult) -> str:
    return "yellow" if case.is_saturated else STATUS_STYLES.get(case.status, "red")


def columns_for(
    cases: Sequence[CaseResult], labels: Labels, priorities: Mapping[str, int] = {}
) -> list[Column]:
    """The axes that vary, then the figures that at least one case has."""
    axes = [
        Column(heading(axis), partial(_axis_cell, axis), _is_numeric(axis, cases))
        for axis in labels.varying
    ]
    is_uneven = any(case.has_uneven_steps for case in cases)
    known = (
        *(_UNEVEN_TIMES if is_uneven else _TIMES),
        _relative_column(cases, is_uneven),
        _ANSWERS,
        _REQUIRED,
        *_estimate_columns(cases),
        *(_under_load(cases) if any(case.serving for case in cases) else _FIGURES),
    )
    figures = [
        replace(c, priority=priorities.get(c.heading, c.priority))
        for c in known
        if any(c.cell(case) != text.MISSING for case in cases)
    ]
    if not any(column.priority == ESSENTIAL for column in figures):
        figures.insert(0, _TIMES[0])
    if "revision" in labels.varying and any(case.revision for case in cases):
        figures.insert(0, _SUBJECT)
    status = Column("status", status_word, is_number=False)
    return [Column("#", lambda case: text.plain(case.id)), *axes, *figures, status]


def fit(columns: list[Column], cases: Sequence[CaseResult], width: int) -> list[Column]:
    widths = [max([len(c.heading), *(len(c.cell(case)) for case in cases)]) for c in columns]
    return [columns[i] for i in kept_within(width, widths, [c.priority for c in columns])]


def kept_within(room: int, widths: Sequence[int], priorities: Sequence[int]) -> list[int]:
    """The places of the columns that stay, when the least needed go until the rest fit."""
    kept = list(range(len(widths)))
    while span(widths[place] for place in kept) > room:
        if priorities[last := max(kept, key=priorities.__getitem__)] == ESSENTIAL:
            break
        kept.remove(last)
    return kept


def span(widths: Iterable[int]) -> int:
    return sum(width + GAP for width in widths) - GAP


def headline(case: CaseResult) -> str:
    """A case's time with its interval. The median of uneven steps would mislead."""
    if case.latency is None:
        return "saturated" if case.is_saturated else text.MISSING
    return f"mean {leading_time(case)}" if case.has_uneven_steps else leading_time(case)


def leading_time(case: CaseResult) -> str:
    arm = _mean_arm(case) if case.has_uneven_steps else _median_arm(case)
    return f"{text.seconds(case.leading_time_s)} {_plus_minus(arm, '')}".strip()


def _plus_minus(arm: float | None, missing: str = text.MISSING) -> str:
    if arm is None:
        return missing
    return f"±{arm:.{1 if arm < 9.95 else 0}f}%" if arm < 999 else "±999%+"


def _longer_arm(low: float | None, middle: float, high: float | None) -> float | None:
    """Of a 95% interval, in percent."""
    return None if low is None or high is None else 100 * max(high - middle, middle - low) / middle


def _median_arm(case: CaseResult) -> float | None:
    time = case.latency
    return _longer_arm(time.ci_low_s, time.median_s, time.ci_high_s) if time else None


def _mean_arm(case: CaseResult) -> float | None:
    time = case.latency
    return _longer_arm(time.mean_ci_low_s, time.mean_s, time.mean_ci_high_s) if time else None


def _interval_column(arm: Reader) -> Column:
    return Column("95% CI", lambda case: _plus_minus(arm(case)), priority=1, value=arm)


def _relative_column(cases: Sequence[CaseResult], leads_with_mean: bool) -> Column:
    """Each group of a long sweep has a reference of its own."""
    references = {text.plain(case.relative.reference) for case in cases if case.relative}

    def cell(case: CaseResult) -> str:
        if (relative := case.relative) is None:
            return text.MISSING
        if relative.reference == case.id:
            return "1x"
        whose = f" #{text.plain(relative.reference)}" if len(references) > 1 else ""
        arm = _longer_arm(relative.ci_low, relative.ratio, relative.ci_high)
        shown = f"{text.rounded(relative.ratio)}x{whose} {_plus_minus(arm, '')}".strip()
        is_other = leads_with_mean and relative.statistic != "mean"
        return f"{shown} {relative.statistic}" if is_other else shown

    name = f"time vs #{min(references)}" if len(references) == 1 else "time vs"
    return Column(name, cell, priority=2, value=lambda case: case.relative and case.relative.ratio)


def _under_load(cases: Sequence[CaseResult]) -> Iterator[Column]:
    def tail(name: str, case: CaseResult) -> str:
        value, low, high = (
            getattr(case.latency, f"{name}{end}_s", None) for end in ("", "_ci_low", "_ci_high")
        )
        arm = _longer_arm(low, value, high) if value else None
        return f"{text.seconds(value)} {_plus_minus(arm, '')}".strip()

    for name, priority in (("p90", 4), ("p99", 1)):
        yield replace(
            _latency_column(name, priority, f"Latency at {name}"), cell=partial(tail, name)
        )
    yield _column(Figure("serving.achieved_per_s", "number", "served/s", title="Requests a second"))
    if any(case.serving and case.serving.errors for case in cases):
        yield _column(Figure("serving.errors", "whole", "errors"))
    spare = ("p90", *(("samples/s",) if all(c.serving or not c.throughput for c in cases) else ()))
    yield from (column for column in _FIGURES if column.heading not in spare)


def _estimate_columns(cases: Sequence[CaseResult]) -> Iterator[Column]:
    if not (peaks := [case.estimate.peak_bytes for case in cases if case.estimate]):
        return
    yield _column(Figure("estimate.peak_bytes", "bytes", "est. peak", title="Estimated peak"))
    yield Column("fits", fits_cell, is_number=False)
    yield _column(Figure("estimate.largest_batch", "whole", "max batch", 2))
    yield _column(Figure("estimate.longest_context", "whole", "max context", 3))
    yield Column("parts", partial(parts_bar, full_bytes=max(peaks)), is_number=False, priority=4)


def _time(statistic: Statistic, case: CaseResult) -> float | None:
    return case.time_s if case.statistic == statistic else None


def _axis_cell(axis: str, case: CaseResult) -> str:
    return text.axis_value(case.config.get(axis, WORKING_TREE if axis == "revision" else None))


def _is_numeric(axis: str, cases: Sequence[CaseResult]) -> bool:
    return any(type(case.config.get(axis)) in (int, float) for case in cases)


def _column(figure: Figure) -> Column:
    def cell(case: CaseResult) -> str:
        return _mark(figure, case) + text.in_unit(figure.read(case), figure.unit)

    if figure.unit == "text":
        return Column(figure.heading, cell, is_number=False, priority=figure.priority)
    return Column(
        figure.heading, cell, True, figure.priority, figure.read, figure.title, figure.unit
    )


def _mark(figure: Figure, case: CaseResult) -> str:
    """Neither a floor nor an estimate may look like a measurement."""
    if figure.path.startswith("estimate."):
        return "~" if figure.read(case) else ""
    if figure.path.startswith("max_batch.") and case.max_batch:
        return "" if case.max_batch.is_largest else "≥"
    if figure.path == "flops.total" and case.flops:
        is_estimate = case.flops.mean_of_steps or case.flops.at_length
        return "≥" if case.flops.uncounted else "~" if is_estimate else ""
    return ""


def _time_column(statistic: Statistic) -> Column:
    name, read = statistic.replace("_", " "), partial(_time, statistic)
    title = "Step time" if statistic == "median" else f"{name.capitalize()} step time"
    return Column(
        name, lambda case: text.seconds(read(case)), value=read, title=title, unit="seconds"
    )


def _latency_column(name: str, priority: int, title: str = "") -> Column:
    return _column(Figure(f"latency.{name}_s", "seconds", name, priority, title=title))


_TIMES = (*map(_time_column, get_args(Statistic)), _interval_column(_median_arm))
_UNEVEN_TIMES = (
    _latency_column("mean", ESSENTIAL, "Mean step time"),
    _interval_column(_mean_arm),
    _latency_column("median", 3, "Median step time"),
    _latency_column("p99", 4),
)
_ANSWERS = Column(
    "answers", answers_cell, value=lambda case: case.output and case.output.cosine_min
)
_REQUIRED = Column("required", requirements_cell, is_number=False)
_SUBJECT = Column(
    "subject",
    lambda case: text.shortened(case.revision.subject, 30) if case.revision else text.MISSING,
    is_number=False,
    priority=2,
)
_FIGURES = tuple(_column(figure) for figure in FIGURES if figure.heading)
