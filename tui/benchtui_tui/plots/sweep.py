"""A figure against one swept axis, for a case and its nearest neighbours."""

import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from rich.text import Text

from benchtui.results.session.case import CaseResult
from benchtui.spec.axes import AXES
from benchtui.spec.figures import Unit
from benchtui.view import text
from benchtui.view.columns import ESSENTIAL, Column
from benchtui.view.labels import Labels, heading, phrase
from benchtui.view.terminal.meters import bar
from benchtui_tui.case_rows import value_of
from benchtui_tui.plots.plot import (
    COLOURS,
    COUNT_UNITS,
    MARKERS,
    SIZE_UNITS,
    TIME_UNITS,
    Plot,
    Series,
    Units,
    unit_for,
)
from benchtui_tui.widgets.row_table import told_apart

_DOUBLING_FROM = 8  # times from the least value to the greatest
_UNITS: dict[Unit, Units] = {"seconds": TIME_UNITS, "bytes": SIZE_UNITS}  # the rest are counts
_FIRST = ("samples/s", "GPU mem", "host mem")  # after the time, in the order that `m` takes them


@dataclass(frozen=True)
class Sweep:
    axis: str
    metric: Column
    lines: dict[str, list[CaseResult]]  # by label; the chosen case's is first
    left_out: int

    @property
    def title(self) -> str:
        more = f" (the nearest {len(self.lines)} of {len(self.lines) + self.left_out} series)"
        return f"by {heading(self.axis)}{more if self.left_out else ''}"

    def point(self, case: CaseResult) -> tuple[Any, float]:
        return case.config.get(self.axis), value_of(self.metric, case) or 0

    @property
    def is_numeric(self) -> bool:
        return all(type(self.point(c)[0]) is int for line in self.lines.values() for c in line)


class Sweeps:
    """Cases in series that differ only by the axis, so that nothing is ever averaged."""

    def __init__(
        self, cases: Sequence[CaseResult], labels: Labels, axis: str, metric: Column
    ) -> None:
        self._labels, self._axis, self._metric = labels, axis, metric
        is_optional = axis in AXES and AXES[axis].is_left_out
        known = [
            case
            for case in cases
            if case.status in ("ok", "estimated") and (value_of(metric, case) or 0) > 0
            if is_optional or axis in case.config
        ]
        self._others = [a for a in labels.varying if a != axis and not _follows(a, axis, known)]
        self._series: dict[tuple[str, ...], list[CaseResult]] = {}
        for case in known:
            self._series.setdefault(_key(case, self._others), []).append(case)

    def around(self, chosen: CaseResult) -> Sweep:
        """The chosen case's series, and those most like it. Only the first is named in full."""
        own = _key(chosen, self._others)
        nearest = sorted(self._series, key=lambda key: sum(map(operator.ne, key, own)))
        nearest = nearest[: len(COLOURS)]
        lines = {}
        for key in nearest:
            cases = self._series[key]
            differing = (a for i, a in enumerate(self._others) if key[i] != nearest[0][i])
            named = self._others if key == nearest[0] or len(self._others) < 3 else differing
            label = ", ".join(phrase(axis, cases[0].config.get(axis)) for axis in named)
            lines[label] = cases
        return Sweep(self._axis, self._metric, lines, len(self._series) - len(lines))


def plottable(figures: Iterable[Column], cases: Sequence[CaseResult]) -> list[str]:
    known = [f for f in figures if f.title and any(value_of(f, case) for case in cases)]
    known.sort(key=lambda f: (f.priority != ESSENTIAL, f.heading not in _FIRST))
    return [figure.heading for figure in known]


def sweep_plot(sweep: Sweep) -> Plot:
    """A sweep over a numeric axis, as lines."""
    lines = {label: sorted(map(sweep.point, line)) for label, line in sweep.lines.items()}
    xs = sorted({x for line in lines.values() for x, _ in line})
    top = 1.1 * max(y for line in lines.values() for _, y in line)
    name, units = sweep.metric.title, _UNITS.get(sweep.metric.unit, COUNT_UNITS)
    unit, scale = unit_for(top, units)
    is_doubling = xs[0] > 0 and xs[-1] >= _DOUBLING_FROM * xs[0]
    place = math.log2 if is_doubling else float
    series = [
        Series(label, [place(x) for x, _ in line], [y / scale for _, y in line], marker)
        for (label, line), marker in zip(lines.items(), MARKERS, strict=False)
    ]
    title = f"{name}, {unit}, {sweep.title}" if unit else f"{name} {sweep.title}"
    if is_doubling:
        title += f", with {heading(sweep.axis)} on a log scale"
    ticks = [place(x) for x in xs]
    return Plot(title, series, 0, top / scale, x_ticks=ticks, is_x_doubling=is_doubling)


def sweep_bars(sweep: Sweep, width: int, height: int) -> list[Text]:
    """A sweep over an axis of names, as bars. As many whole series as fit, on one scale."""
    shown: dict[str, list[CaseResult]] = {}
    for label, line in sweep.lines.items():
        needed = sum(
            len(cases) + (1 if name else 0) for name, cases in {**shown, label: line}.items()
        )
        if shown and needed >= height:
            break
        shown[label] = line
    sweep = replace(sweep, lines=shown, left_out=sweep.left_out + len(sweep.lines) - len(shown))
    lines = [Text(f"{sweep.metric.title} {sweep.title}", "dim")]
    points = [sweep.point(case) for line in shown.values() for case in line]
    name_width = min(width // 3, max(len(text.axis_value(x)) for x, _ in points))
    names = told_apart((text.axis_value(x) for x, _ in points), name_width)
    longest = max(y for _, y in points)
    for (label, line), colour in zip(shown.items(), COLOURS, strict=False):
        if label:
            lines.append(Text(label, "bold"))
        for case in line[:height]:
            x, y = sweep.point(case)
            name = names[text.axis_value(x)].ljust(name_width)
            drawn = bar(y / longest, max(4, width - name_width - 13)), colour
            lines.append(Text.assemble(f" {name} {sweep.metric.cell(case):>9} ", drawn))
    if len(lines) > height > 2:
        other_lines = 3 if next(iter(shown)) else 2  # the title, any label, and this note
        hidden = len(points) - (height - other_lines)
        lines[height - 1 :] = [Text(f"and {hidden} more; enter enlarges, / filters", "dim")]
    return lines


def _key(case: CaseResult, axes: list[str]) -> tuple[str, ...]:
    return tuple(str(case.config.get(axis)) for axis in axes)


def _follows(other: str, axis: str, cases: list[CaseResult]) -> bool:
    """Whether the other axis differs only because the swept one does, as a ResNet has no length."""
    may_follow = other in AXES and axis in AXES[other].follows
    if not may_follow and all(other in case.config for case in cases):
        return False
    pairs = {_key(case, [axis, other]) for case in cases}
    return len(pairs) == len({value for value, _ in pairs})
