"""Chooses what a session's page plots."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from benchtui.results.comparison.frontier import error_of
from benchtui.results.session.case import CaseResult
from benchtui.results.session.model import Session
from benchtui.spec.axes import axes_with
from benchtui.spec.config import Role
from benchtui.spec.identity import identity
from benchtui.view.columns import headline
from benchtui.view.html.plots import Point, Scale, Stack, amount_scale, stack, sweep_scale
from benchtui.view.labels import GROUP_NAMES, Labels
from benchtui.view.load_curves import load_curves
from benchtui.view.terminal.profile import MEMORY_PARTS, times_by_part
from benchtui.view.text import flops, rounded, seconds, shortened, size

MOST_ROWS = 60  # of a plot. The table has every case

_SWEPT = (*axes_with(Role.SIZE), *axes_with(Role.RESOURCE))
_LEAST_ERROR = 1e-4  # since a logarithmic axis has no 0
_MOST_LINES = 8  # that colours can tell apart


@dataclass(frozen=True)
class Intervals:
    rows: Sequence[Point]
    scale: Scale
    left_out: int = 0


@dataclass(frozen=True)
class Sweep:
    axis: str
    x: Scale
    y: Scale
    lines: Sequence[tuple[str, Sequence[tuple[float, Point]]]]


@dataclass(frozen=True)
class Scatter:
    against: str
    x: Scale
    y: Scale
    points: Sequence[tuple[float, Point]]


@dataclass(frozen=True)
class Stacks:
    rows: Sequence[Stack]
    colours: Mapping[str, int]  # by the name of a part
    left_out: int


def case_name(case: CaseResult, labels: Labels) -> str:
    has_subject = case.revision is not None and "revision" in labels.varying
    subject = f" {shortened(case.revision.subject)}" if case.revision and has_subject else ""
    return f"#{case.id} {labels.name(case.config)}{subject}"


def times(cases: Sequence[CaseResult], labels: Labels) -> Intervals | None:
    rows = [_time(case, labels) for case in cases if case.time_s]
    if not (shown := rows[:MOST_ROWS]):
        return None
    return Intervals(shown, amount_scale(shown, _round_seconds), len(rows) - len(shown))


def sweeps(cases: Sequence[CaseResult], labels: Labels) -> Iterator[Sweep]:
    """The time against each numeric axis that has at least three values."""
    for axis in (axis for axis in _SWEPT if axis in labels.varying):
        groups: dict[str, list[CaseResult]] = defaultdict(list)
        for case in cases:
            if case.time_s and isinstance(case.config.get(axis), int) and case.config[axis] > 0:
                groups[identity(case.config, (axis,))].append(case)
        lines = [
            (
                labels.name(group[0].config, without=axis),
                [(c.config[axis], _time(c, labels)) for c in sorted(group, key=_by(axis))],
            )
            for group in groups.values()
            if len(group) > 1
        ]
        values = sorted({x for _, points in lines for x, _ in points})
        if len(values) >= 3 and len(lines) <= _MOST_LINES:
            y = amount_scale([time for _, points in lines for _, time in points], _round_seconds)
            yield Sweep(axis.replace("_", " "), sweep_scale(values), y, lines)


def loads(cases: Sequence[CaseResult]) -> Iterator[Sweep]:
    for curve in load_curves(cases)[:_MOST_LINES]:
        lines = [
            (
                name,
                [(rate, Point(f"{name} at {rounded(rate)}/s", seconds(s), s)) for rate, s in line],
            )
            for name, line in curve.lines.items()
        ]
        y = amount_scale([time for _, points in lines for _, time in points], _round_seconds)
        x = sweep_scale([rate for rate, _ in curve.lines["p50"]])
        yield Sweep(", ".join(filter(None, ["requests a second", curve.name])), x, y, lines)


def frontiers(session: Session, labels: Labels) -> Iterator[Scatter]:
    """Each candidate's speed against its latency, its memory and its answers."""
    if (tuning := session.tuning) is None:
        return
    plain = next((case for case in session.cases if case.id == tuning.plain), None)

    def mebibytes(case: CaseResult) -> float | None:
        return case.memory.peak_bytes / 2**20 if case.memory and case.memory.peak_bytes else None

    def error(case: CaseResult) -> float | None:
        found = error_of(case, plain)
        return None if found is None else max(found, _LEAST_ERROR)

    readers: dict[str, tuple[Callable[[CaseResult], Any], Callable[[float], str]]] = {
        "latency": (lambda case: case.leading_time_s, _round_seconds),
        "memory": (mebibytes, "{:,.0f} MiB".format),
        "the error of the answers, where it is known": (error, _round_error),
    }
    rates = {case.id: case.samples_per_s for case in session.cases if case.samples_per_s}
    for title, (read, show) in readers.items():
        points = []
        for case in (one for one in session.cases if one.id in rates and read(one)):
            tone = (
                "good"
                if case.id == tuning.winner
                else "accent"
                if case.id in tuning.frontier
                else "dim"
            )
            text = f"{rounded(rates[case.id])} samples/s, {show(read(case))}"
            points.append(
                (read(case), Point(case_name(case, labels), text, rates[case.id], tone=tone))
            )
        if len({x for x, _ in points}) > 1:
            x = amount_scale([Point("", "", value) for value, _ in points], show)
            yield Scatter(
                title, x, amount_scale([point for _, point in points], "{:,g}".format), points
            )


def flops_by_part(cases: Sequence[CaseResult], labels: Labels) -> Stacks | None:
    """Each part's share of the FLOPs, since two models' totals may lie far apart."""

    def show(count: float) -> str:
        return f"{flops(count)}FLOPs"

    rows = []
    for case in cases:
        if case.flops and (sizes := _named(case.flops.groups)):
            total = show(case.flops.total)
            text = f"at least {total}" if case.flops.uncounted else total
            if case.flops.mean_of_steps or case.flops.at_length:
                text = f"about {total}"
            rows.append(stack(case_name(case, labels), text, sizes, sum(sizes.values()), show))
    return _stacks(rows, list(GROUP_NAMES.values()))


def time_by_part(cases: Sequence[CaseResult], labels: Labels) -> Stacks | None:
    rows = []
    for case in cases:
        if case.breakdown and (sizes := _named(times_by_part(case.breakdown))):
            whole = sum(sizes.values())
            rows.append(stack(case_name(case, labels), seconds(whole), sizes, whole, seconds))
    return _stacks(rows, list(GROUP_NAMES.values()))


def memory_by_part(cases: Sequence[CaseResult], labels: Labels) -> Stacks | None:
    found = []
    for case in cases:
        if case.memory and case.memory.activations_bytes is not None:
            sizes = _named({part: getattr(case.memory, f"{part}_bytes") for part in MEMORY_PARTS})
            if sizes:
                found.append((case, sizes))
    whole = max((sum(sizes.values()) for _, sizes in found[:MOST_ROWS]), default=0)
    rows = [
        stack(case_name(case, labels), size(sum(sizes.values())), sizes, whole, size)
        for case, sizes in found
    ]
    return _stacks(rows, list(MEMORY_PARTS))


def _time(case: CaseResult, labels: Labels) -> Point:
    assert case.time_s
    name = case_name(case, labels)
    if (latency := case.latency) is None:
        text = f"{seconds(case.time_s)} ({str(case.statistic).replace('_', ' ')})"
        return Point(name, text, case.time_s, None, None)
    if case.has_uneven_steps:
        interval = latency.mean_ci_low_s, latency.mean_ci_high_s
        return Point(name, headline(case), latency.mean_s, *interval)
    return Point(name, headline(case), latency.median_s, latency.ci_low_s, latency.ci_high_s)


def _by(axis: str) -> Callable[[CaseResult], int]:
    return lambda case: int(case.config[axis])


def _round_seconds(value: float) -> str:
    return re.sub(r"\.0+ |(?<=\.\d)0 ", " ", seconds(value))


def _round_error(value: float) -> str:
    return f"≤{value:.2g}" if value <= _LEAST_ERROR else f"{value:.2g}"


def _named(sizes: Mapping[str, float | None]) -> dict[str, float]:
    return {GROUP_NAMES.get(name, name): part for name, part in sizes.items() if part and part > 0}


def _stacks(rows: list[Stack], order: list[str]) -> Stacks | None:
    """The rows with their colours. A part keeps its colour from one page to the next."""
    used = {part[0] for row in rows[:MOST_ROWS] for part in row.parts}
    names = [*order, *sorted(used - {*order})]
    colours = {name: index % len(GROUP_NAMES) for index, name in enumerate(names) if name in used}
    return Stacks(rows[:MOST_ROWS], colours, max(0, len(rows) - MOST_ROWS)) if rows else None
