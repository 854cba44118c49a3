"""Where the run is: the case, its phase, the time left and the state of the machine."""

from collections.abc import Iterator

from textual.content import Content

from benchtui.view.live import LiveRun
from benchtui.view.sentences import comparison_sentence, tally
from benchtui.view.text import plain
from benchtui_tui.active_run import ActiveRun
from benchtui_tui.widgets.line import Line


class ProgressPanel(Line):
    def __init__(self) -> None:
        super().__init__(classes="panel")
        self._title = ""

    def follow(self, run: ActiveRun) -> None:
        live = run.live
        if not run.is_going:
            title, lines = "Ended", list(_outcome(run))
        elif live is None:
            title, lines = "Starting", [Content("Starting the engine.")]
        else:
            title = live.title() or "Running"
            bar_width = max(16, self.app.size.width // 4)
            lines = list(_progress(live, run.is_stopping, bar_width))
        if title != self._title:
            self._title, self.border_title = title, Content(title)
        self.show(Content("\n").join(lines))


def _progress(live: LiveRun, is_stopping: bool, bar_width: int) -> Iterator[Content]:
    total = len(live.session.cases)
    run_share = max(live.progress.run_share if live.progress else 0.0, live.finished / total)
    activity = "stopping" if is_stopping else live.activity()
    medians = live.medians() and f"median {live.medians()}"
    yield _bar("case", live.case_share, bar_width, activity, medians)
    yield _bar("run", run_share, bar_width, f"{live.finished}/{total} done", live.time_left())
    is_throttled = any(r.gpu and r.gpu.throttling for r in list(live.readings)[-1:])
    yield Content.styled(live.machine(), "$warning" if is_throttled else "dim")
    if live.comparison and live.running:
        sentence = comparison_sentence(live.session, live.comparison, live.labels)
        yield Content.assemble(("So far  ", "dim"), (sentence, "bold"))


def _bar(label: str, share: float, width: int, first: str, second: str) -> Content:
    filled = round(width * min(1.0, share))
    return Content.assemble(
        (f"{label:5}", "dim"),
        ("━" * filled, "$primary"),
        ("─" * (width - filled), "$border-blurred"),
        (f"{share:5.0%}  ", "dim"),
        (first, "bold"),
        f", {second}" * bool(second),
    )


def _outcome(run: ActiveRun) -> Iterator[Content]:
    if run.error:
        yield Content.styled(plain(run.error), "$error")
    if run.live:
        yield Content.styled(tally(run.live.session.cases), "bold")
        yield Content("3 shows the results, and r runs the plan again.")
