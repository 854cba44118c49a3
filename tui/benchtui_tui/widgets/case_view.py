"""One case in depth: pages to read and plots to look at, side by side if there is room."""

from collections.abc import Sequence

from rich.console import RenderableType
from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from benchtui.results.session.case import CaseResult
from benchtui.view.labels import heading
from benchtui.view.load_curves import Curve, load_curves
from benchtui.view.text import plain
from benchtui_tui.case_pages import SUMMARY, case_pages
from benchtui_tui.case_rows import CaseRows
from benchtui_tui.plots.canvas import captioned_plot
from benchtui_tui.plots.load import load_plot
from benchtui_tui.plots.memory import timeline_plot
from benchtui_tui.plots.steps import distribution, step_plot
from benchtui_tui.plots.sweep import Sweeps, plottable, sweep_bars, sweep_plot
from benchtui_tui.widgets.document import Document
from benchtui_tui.widgets.drawing import Drawing, notice
from benchtui_tui.widgets.tab_strip import tab_strip
from benchtui_tui.widgets.titles import set_titles

SWEEP, _LOAD = "Sweep", "Load"
_SIDE_BY_SIDE_FROM_WIDTH = 120
_TWO_PLOTS_FROM_HEIGHT = 24
_CRAMPED_BELOW_HEIGHT = 12
_TITLE_MARGIN = 6
_SWEEP_KEYS = "a changes the axis, m the figure"


class CaseView(Horizontal):
    """A case's pages and plots. The chosen ones are kept for the next case that has them."""

    def __init__(self) -> None:
        super().__init__()
        self.case: CaseResult | None = None
        self._rows = CaseRows([])
        self._among: Sequence[CaseResult] = ()
        self._metrics: list[str] = []  # those that a sweep can draw
        self._sweeps: dict[tuple[str, str], Sweeps] = {}  # by axis and metric
        self._curves: dict[str, Curve] = {}  # by the id of each of their cases
        self._pages: dict[str, RenderableType] = {}
        self._page, self._plot, self._is_plot_in_front = SUMMARY, _LOAD, False
        self._axis, self._metric = "", ""
        self._document = Document(id="page", classes="panel")
        self._shown_page: RenderableType | None = None
        self._drawing, self._sweep = Drawing(classes="panel"), Drawing(classes="panel")
        self._plots = Vertical(self._drawing, self._sweep)

    def compose(self) -> ComposeResult:
        yield self._document
        yield self._plots

    @property
    def has_sweep(self) -> bool:
        return bool(self.case and self._rows.labels.varying and self._metrics)

    def show(self, case: CaseResult | None, rows: CaseRows, among: Sequence[CaseResult]) -> None:
        """Shows a case. `among` are the cases that a sweep may draw."""
        if case is not self.case:
            self._pages = case_pages(case) if case else {}
        if among is not self._among:
            self._metrics = plottable(rows.figures.values(), among)
            self._sweeps = {}
            self._curves = {i: curve for curve in load_curves(among) for i in curve.case_ids}
        self.case, self._rows, self._among = case, rows, among
        self._update()

    def turn(self, step: int) -> None:
        """Turns to the next tab of the left panel, or of the only one."""
        tabs = list(self._pages) if self._is_split else self._all_tabs()
        here = self._current_page() if self._is_split else self._current_tab()
        if tabs:
            self._choose(tabs[(tabs.index(here) + step) % len(tabs)])

    def next_plot(self) -> None:
        if plots := self._plot_names():
            self._choose(_after(plots, self._current_plot(), int(self._plots.display)))

    def next_axis(self) -> None:
        self._axis = _after(self._axes(), self._axis, int(self._is_sweep_shown))
        self._choose(SWEEP)

    def next_metric(self) -> None:
        self._metric = _after(self._metrics, self._metric, int(self._is_sweep_shown))
        self._choose(SWEEP)

    def on_click(self, event: events.Click) -> None:
        if tab := event.style.meta.get("tab"):
            self._choose(tab)

    def on_resize(self) -> None:
        self._update()

    @property
    def _is_split(self) -> bool:
        return self.app.size.width >= _SIDE_BY_SIDE_FROM_WIDTH

    @property
    def _has_sweep_apart(self) -> bool:
        return self._is_split and self.size.height >= _TWO_PLOTS_FROM_HEIGHT and self.has_sweep

    @property
    def _is_sweep_shown(self) -> bool:
        return self._has_sweep_apart or (self._plots.display and self._current_plot() == SWEEP)

    def _plot_names(self) -> list[str]:
        if (case := self.case) is None:
            return []
        has_samples = bool(case.latency and any(case.latency.samples_s))
        present = {
            _LOAD: case.id in self._curves,
            "Distribution": has_samples,
            SWEEP: self.has_sweep and not self._has_sweep_apart,
            "Steps": has_samples,
            "Timeline": timeline_plot(case) is not None,
        }
        return [name for name, is_there in present.items() if is_there]

    def _all_tabs(self) -> list[str]:
        pages = list(self._pages)
        return [*pages[:1], *self._plot_names(), *pages[1:]]

    def _current_page(self) -> str:
        return self._page if self._page in self._pages else SUMMARY

    def _current_plot(self) -> str:
        plots = self._plot_names()
        return self._plot if self._plot in plots or not plots else plots[0]

    def _current_tab(self) -> str:
        is_plot = self._is_plot_in_front and self._plot in self._plot_names()
        return self._plot if is_plot else self._current_page()

    def _axes(self) -> list[str]:
        """The swept axes. Numbers come first, as they make the plots that people look for."""
        config = self.case.config if self.case else {}
        return sorted(self._rows.labels.varying, key=lambda a: not isinstance(config.get(a), int))

    def _choose(self, tab: str) -> None:
        if tab in self._pages:
            self._page, self._is_plot_in_front = tab, False
        elif tab in self._plot_names():
            self._plot, self._is_plot_in_front = tab, True
        self._update()

    def _update(self) -> None:
        self.visible = (case := self.case) is not None
        if case is None:
            return
        plots, page, plot = self._plot_names(), self._current_page(), self._current_plot()
        self._sweep.display, self._drawing.display = self._has_sweep_apart, bool(plots)
        is_split = self._is_split and (bool(plots) or self._sweep.display)
        self._document.display = self._is_split or self._current_tab() == page
        self._plots.display = is_split or not self._document.display
        room = self.app.size.width // (2 if is_split else 1) - _TITLE_MARGIN
        name = f"#{plain(case.id)} {self._rows.labels.name(case.config)}"
        if self._document.display:
            tabs = list(self._pages) if self._is_split else self._all_tabs()
            set_titles(self._document, tab_strip(tabs, page, room), name)
            if (shown := self._pages[page]) is not self._shown_page:
                self._shown_page = shown
                self._document.show(lambda _: shown)
        if self._plots.display and plots:
            hint = "p shows the next plot" if is_split else name
            strip = tab_strip(plots if is_split else self._all_tabs(), plot, room)
            hint = _SWEEP_KEYS if plot == SWEEP else hint
            is_cramped = self.size.height < _CRAMPED_BELOW_HEIGHT
            set_titles(self._drawing, strip, f"{hint}; enter enlarges" if is_cramped else hint)
            self._draw(self._drawing, case, plot)
        if self._sweep.display:
            set_titles(self._sweep, SWEEP, _SWEEP_KEYS)
            self._draw(self._sweep, case, SWEEP)

    def _draw(self, panel: Drawing, case: CaseResult, plot: str) -> None:
        if plot == SWEEP:
            self._draw_sweep(panel, case)
        elif plot == _LOAD:
            panel.show(captioned_plot, load_plot(self._curves[case.id]))
        elif plot == "Timeline":
            panel.show(captioned_plot, timeline_plot(case))
        elif plot == "Steps" and case.latency:
            in_order = [sample for process in case.latency.samples_s for sample in process]
            steps = step_plot({"each sample, one process after another": in_order})
            panel.show(captioned_plot, steps)
        else:
            panel.show(distribution, case.latency)

    def _draw_sweep(self, panel: Drawing, case: CaseResult) -> None:
        axis = self._axis = _after(self._axes(), self._axis, 0)
        metric = self._metric = _after(self._metrics, self._metric, 0)
        if (axis, metric) not in self._sweeps:
            self._sweeps[axis, metric] = Sweeps(
                self._among, self._rows.labels, axis, self._rows.figures[metric]
            )
        sweep = self._sweeps[axis, metric].around(case)
        if not sweep.lines:
            panel.show(notice, f"No case with a {heading(axis)} has this figure.")
        elif sweep.is_numeric:
            panel.show(captioned_plot, sweep_plot(sweep))
        else:
            panel.show(sweep_bars, sweep)


def _after(names: list[str], name: str, steps: int) -> str:
    return names[((names.index(name) if name in names else 0) + steps) % len(names)]
