"""The columns of a table of results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from benchtui.results.session import CaseResult
from benchtui.view import text
from benchtui.view.labels import Labels, heading
from benchtui.view.parts import flops

STATUS_STYLES = {"ok": "green", "pending": "dim", "unsupported": "yellow", "cancelled": "yellow"}
ESSENTIAL = 0


@dataclass(frozen=True)
class Column:
    heading: str
    cell: Callable[[CaseResult], str]  # safe for a terminal
    is_number: bool = True
    priority: int = ESSENTIAL  # in a narrow terminal, the highest goes first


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
    figures = [
        column
        for column in _FIGURES
        if column.priority == ESSENTIAL or any(column.cell(c) != text.MISSING for c in cases)
    ]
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
    """The longer arm of the 95% interval."""
    latency = case.latency
    if latency is None or latency.ci_low_s is None or latency.ci_high_s is None:
        return text.MISSING
    arm = max(latency.ci_high_s - latency.median_s, latency.median_s - latency.ci_low_s)
    percent = 100 * arm / latency.median_s
    return f"±{percent:.{1 if percent < 9.95 else 0}f}%" if percent < 999 else ">999%"


def _max_batch(case: CaseResult) -> str:
    found = case.max_batch
    return "≥" * (not found.is_largest) + f"{found.confirmed:,}" if found else text.MISSING


def _axis_cell(axis: str, case: CaseResult) -> str:
    return text.axis_value(case.config.get(axis))


def _is_numeric(axis: str, cases: Sequence[CaseResult]) -> bool:
    return any(isinstance(case.config.get(axis), int) for case in cases)


def _field(
    part: str, name: str, show: Callable[[float | None], str]
) -> Callable[[CaseResult], str]:
    return lambda case: show(getattr(getattr(case, part), name, None))


_FIGURES = (
    Column("median", _field("latency", "median_s", text.seconds)),
    Column("95% CI", uncertainty, priority=1),
    Column("p90", _field("latency", "p90_s", text.seconds), priority=9),
    Column("1st token", _field("generation", "first_token_s", text.seconds), priority=4),
    Column("per token", _field("generation", "per_token_s", text.seconds), priority=3),
    Column("samples/s", _field("throughput", "samples_per_s", text.figure), priority=6),
    Column("tokens/s", _field("throughput", "tokens_per_s", text.figure), priority=7),
    Column("GPU mem", _field("memory", "device_allocated_bytes", text.size), priority=2),
    Column("host mem", _field("memory", "host_delta_bytes", text.size), priority=5),
    Column("compile", _field("setup", "compile_s", text.seconds), priority=8),
    Column("J/sample", _field("throughput", "joules_per_sample", text.figure), priority=10),
    Column(
        "file cache",
        lambda case: text.plain((case.loading and case.loading.file_cache) or text.MISSING),
        is_number=False,
        priority=4,
    ),
    Column("max batch", _max_batch, priority=2),
    Column(
        "FLOPs", lambda case: flops(case.flops.total if case.flops else None).strip(), priority=7
    ),
    Column("params", lambda case: text.count(case.parameters), priority=11),
)
