"""The columns of a table of results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, get_args

from benchtui.results.session import CaseResult, Statistic
from benchtui.view import text
from benchtui.view.labels import Labels, heading
from benchtui.view.parts import flops, percent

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


def status_word(case: CaseResult) -> str:
    return case.status.replace("_", " ") + " !" * bool(case.warnings)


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
    """Of the 95% interval, in percent of the median."""
    latency = case.latency
    if latency is None or latency.ci_low_s is None or latency.ci_high_s is None:
        return None
    arm = max(latency.ci_high_s - latency.median_s, latency.median_s - latency.ci_low_s)
    return 100 * arm / latency.median_s


def _time(statistic: Statistic, case: CaseResult) -> float | None:
    return case.time_s if case.statistic == statistic else None


def _imported_peak(case: CaseResult) -> int | None:
    """Other tools know only the whole process's memory, where benchtui has "host mem"."""
    return case.memory.host_peak_bytes if case.imported and case.memory else None


def _efficiency(case: CaseResult) -> float | None:
    return case.parallel.scaling_efficiency if case.parallel else None


def _max_batch(case: CaseResult) -> str:
    found = case.max_batch
    return "≥" * (not found.is_largest) + f"{found.confirmed:,}" if found else text.MISSING


def _axis_cell(axis: str, case: CaseResult) -> str:
    return text.axis_value(case.config.get(axis))


def _is_numeric(axis: str, cases: Sequence[CaseResult]) -> bool:
    return any(isinstance(case.config.get(axis), int) for case in cases)


def _field(part: str, name: str) -> Reader:
    return lambda case: getattr(getattr(case, part), name, None)


def _figure(heading: str, read: Reader, show: Callable[[Any], str], priority: int) -> Column:
    return Column(heading, lambda case: show(read(case)), priority=priority, value=read)


_FIGURES = (
    *(
        _figure(name.replace("_", " "), partial(_time, name), text.seconds, ESSENTIAL)
        for name in get_args(Statistic)
    ),
    Column("95% CI", uncertainty, priority=1, value=_longer_arm),
    _figure("p90", _field("latency", "p90_s"), text.seconds, 9),
    _figure("1st token", _field("generation", "first_token_s"), text.seconds, 4),
    _figure("per token", _field("generation", "per_token_s"), text.seconds, 3),
    _figure("samples/s", _field("throughput", "samples_per_s"), text.figure, 6),
    _figure("tokens/s", _field("throughput", "tokens_per_s"), text.figure, 7),
    _figure("scaling", _efficiency, lambda share: percent(share) if share else text.MISSING, 3),
    _figure("GPU mem", _field("memory", "device_allocated_bytes"), text.size, 2),
    _figure("host mem", _field("memory", "host_delta_bytes"), text.size, 5),
    _figure("peak mem", _imported_peak, text.size, 2),
    _figure("memory", _field("imported", "memory_bytes"), text.size, 2),
    _figure("compile", _field("setup", "compile_s"), text.seconds, 8),
    _figure("J/sample", _field("throughput", "joules_per_sample"), text.figure, 10),
    Column(
        "file cache",
        lambda case: text.plain((case.loading and case.loading.file_cache) or text.MISSING),
        is_number=False,
        priority=4,
    ),
    Column("max batch", _max_batch, priority=2, value=_field("max_batch", "confirmed")),
    _figure("FLOPs", _field("flops", "total"), lambda total: flops(total).strip(), 7),
    _figure("params", lambda case: case.parameters, text.count, 11),
)
