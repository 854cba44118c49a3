"""Progress on a cluster, where each job has a case of its own in hand."""

from collections.abc import Collection

from rich.console import RenderableType
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from benchtui.measuring.events import JobChanged
from benchtui.view.live import LiveRun
from benchtui.view.notes import id_ranges
from benchtui.view.text import plain, plural

_MOST_BARS = 8


def job_line(job: JobChanged) -> str:
    if job.state == "queued":
        news = f"queued ({job.reason})" if job.reason else f"queued with #{id_ranges(job.case_ids)}"
    else:
        news = f"running on {job.node}" if job.state == "running" else job.state
    return plain(f"Slurm job {job.job_id}: {news}")


def job_bars(run: LiveRun, jobs: Collection[JobChanged]) -> RenderableType:
    bars = Table.grid(padding=(0, 1), expand=True)
    bars.add_column(no_wrap=True)
    bars.add_column(width=16)
    bars.add_column(no_wrap=True, overflow="ellipsis", ratio=1)
    running = [job for job in jobs if job.state == "running"]
    for job in running[:_MOST_BARS]:
        node = Text(plain(job.node))
        run.followed = next((case_id for case_id in run.running if case_id in job.case_ids), None)
        if run.followed is None:
            bars.add_row(node, ProgressBar(1, 0), "starting")
            continue
        doing = ", ".join(filter(None, (run.activity(), run.medians(), run.machine())))
        bars.add_row(node, ProgressBar(1, run.case_share), Text(run.title(), "bold"))
        bars.add_row("", "", Text(doing, "dim"))
    run.followed = None

    queued = [job for job in jobs if job.state == "queued"]
    reasons = ", ".join(sorted({job.reason for job in queued if job.reason}))
    overall = [f"{run.finished}/{len(run.session.cases)} cases", run.time_left()]
    if len(running) > _MOST_BARS:
        overall.append(f"{len(running)} jobs running")
    if queued:
        why = f" ({plain(reasons)})" if reasons else ""
        overall.append(f"{plural(len(queued), 'job')} queued{why}")
    share = run.progress.run_share if run.progress else 0.0
    bars.add_row("run", ProgressBar(1, share), Text(", ".join(filter(None, overall))))
    return bars
