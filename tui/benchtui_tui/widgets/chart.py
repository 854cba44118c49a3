"""A titled plot that takes little room and no input."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from textual.app import ComposeResult
from textual.containers import Grid, Vertical
from textual.content import Content
from textual.strip import Strip
from textual.widgets import Static
from textual_hires_canvas import Canvas
from textual_plot import HiResMode, NumericAxisFormatter, PlotWidget
from textual_plot.plot_widget import Legend

_COLOURS = ("primary", "accent", "success")


@dataclass(frozen=True)
class Series:
    label: str
    x: Sequence[float]
    y: Sequence[float]
    marker: str | None = None  # without one, a line


@dataclass(frozen=True)
class _Picture:
    series: Sequence[Series]
    low: float
    high: float


class _WithUnit(NumericAxisFormatter):
    def __init__(self, unit: str) -> None:
        self._unit = unit

    def get_labels_for_ticks(self, ticks: Sequence[float]) -> list[str]:
        decimals = max((len(f"{tick:g}".partition(".")[2]) for tick in ticks), default=0)
        return [f"{tick:.{decimals}f}{self._unit}" for tick in ticks]


class _Canvas(Canvas):
    def render_line(self, y: int) -> Strip:
        # Outside its area a canvas gives a segment with no style, which crashes under NO_COLOR.
        strip = super().render_line(y)
        return strip if strip.cell_length else Strip.blank(0, self.rich_style)


class _Plot(PlotWidget, can_focus=False):
    def compose(self) -> ComposeResult:
        with Grid():
            for part in ("margin-top", "margin-left", "plot", "margin-bottom"):
                yield _Canvas(1, 1, id=part)
        yield Legend(id="legend")

    def on_mount(self) -> None:
        self.margin_top, self.margin_bottom, self.margin_left = 0, 1, 6


class Chart(Vertical):
    def __init__(self, title: str, while_empty: str, x_unit: str = "") -> None:
        super().__init__(classes="panel -empty")
        self.border_title = self._plain_title = title
        self._while_empty = while_empty
        self._plot = _Plot(allow_pan_and_zoom=False)
        self._plot.set_x_formatter(_WithUnit(x_unit))
        self._plot.set_y_formatter(_WithUnit(""))
        self._picture: _Picture | None = None

    def compose(self) -> ComposeResult:
        yield Static(self._while_empty, classes="placeholder")
        yield self._plot

    def clear(self) -> None:
        if self._picture:
            self._picture = None
            self.border_title, self.border_subtitle = self._plain_title, ""
            self.add_class("-empty")

    def draw(self, title: str, series: Sequence[Series], low: float, high: float) -> None:
        if (picture := _Picture(series, low, high)) == self._picture:
            return
        self._picture = picture
        self.remove_class("-empty")
        self.border_title = Content(title)
        self.border_subtitle = Content("  ").join(
            Content.assemble((f"{one.marker or '─'} ", f"${colour}"), one.label)
            for one, colour in zip(series, _COLOURS, strict=False)
        )
        self._redraw()

    def on_resize(self) -> None:
        self._redraw()

    def _redraw(self) -> None:
        if (picture := self._picture) is None:
            return
        plot, theme = self._plot, self.app.current_theme
        first = min(one.x[0] for one in picture.series)
        last = max(first + 1, *(one.x[-1] for one in picture.series))
        plot.clear()
        plot.set_xlimits(first, last)
        plot.set_ylimits(picture.low, picture.high)
        plot.set_xticks(_ticks(first, last, self.size.width // 10, finest=1))
        plot.set_yticks(_ticks(picture.low, picture.high, min(6, self.size.height - 3)))
        for one, name in zip(picture.series, _COLOURS, strict=False):
            colour = getattr(theme, name)
            if one.marker or len(one.x) == 1:
                plot.scatter(one.x, one.y, one.marker or "•", colour)
            else:
                plot.plot(one.x, one.y, colour, HiResMode.BRAILLE)


def _ticks(low: float, high: float, most: int, finest: float = 0) -> list[float]:
    """Round values. The plot's own are too many for a panel a few lines high."""
    least_step = max(finest, (high - low) / max(2, most))
    power = 10.0 ** math.floor(math.log10(least_step))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least_step)
    return [step * index for index in range(math.ceil(low / step), math.floor(high / step) + 1)]
