"""Everything that a session holds about one case, as labelled lines."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from benchtui.results.session.case import CaseResult, Latency
from benchtui.spec.figures import FIGURES
from benchtui.view.answers import answers_line, error_from_baseline
from benchtui.view.columns import status_style
from benchtui.view.estimates import allowance_line, answer, parts_line
from benchtui.view.gates import requirement_line
from benchtui.view.labels import phrase
from benchtui.view.terminal.lengths import lengths_line
from benchtui.view.terminal.profile import sections
from benchtui.view.text import MISSING, in_unit, plain, plural, rounded, seconds

_STOPS = {
    "tolerance": "the median was known within the tolerance",
    "process_spread": "each process had settled, each at a speed of its own",
    "told_apart": "no other case was near it, so more steps would have told little",
    "max_time": "the time was spent",
    "iterations": "the given number of steps had run",
    "comparison": "the comparison ended",
}
# A figure's line comes last, unless it has a place here.
_PLACED = ("", "steps", "memory", "generation", "throughput", "audio", "data")
_ORDER = ("loading", "model", "host memory", "GPU memory", *(figure.line for figure in FIGURES))
_LATER_LINES = [name for name in dict.fromkeys(_ORDER) if name not in _PLACED]


def case_report(case: CaseResult) -> RenderableType:
    """The details, and then each part of the profile under its title."""
    titled = ((Text(), Text(title, "bold"), part) for title, part in sections(case))
    return Group(case_details(case), *(part for parts in titled for part in parts))


def case_details(case: CaseResult) -> RenderableType:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    if case.status != "ok":
        grid.add_row("status", Text(case.status.replace("_", " "), status_style(case)))
    for label, line in detail_lines(case):
        if line:
            grid.add_row(
                label, Text(plain(line, lines=True), "yellow" if label == "warning" else "")
            )
    return grid


def detail_lines(case: CaseResult) -> Iterator[tuple[str, str | None]]:
    yield "reason", case.reason
    yield "hint", case.hint
    yield from (("required", requirement_line(one)) for one in case.requirements)
    if case.latency:
        yield from _latency_lines(case, case.latency)
    if case.estimate:
        yield "estimate", answer(case.estimate)
        yield "tensors", parts_line(case.estimate)
        yield "allowance", allowance_line(case.estimate)
    if case.output:
        yield "answers", f"against the original's: {answers_line(case.output)}"
    if other := case.imported:
        yield str(other.statistic).replace("_", " "), _known(("{}", seconds(other.time_s)))
        yield _line(case, "memory")
        yield "imported", f"from {other.file}"
    yield from (_line(case, name) for name in ("generation", "throughput", "audio", "data"))
    # After the first figures, which are all that a small terminal shows.
    for warning in case.warnings:
        yield "warning", warning.message
    yield "case", ", ".join(phrase(axis, value) for axis, value in case.config.items())
    if revision := case.revision:
        edited = ", with uncommitted edits" if revision.dirty else ""
        yield "commit", f"{revision.commit}{edited}: {revision.subject}"
    yield "lengths", lengths_line(case.data) if case.data else None
    if case.parallel:
        yield "ranks", f"{len(case.parallel.ranks)}. Throughput counts all, and memory the largest"
    yield from (_line(case, name) for name in _LATER_LINES)
    if made := case.conversion:
        yield "cache", f"{'found as' if made.was_cached else 'added as'} {made.entry}"
    if (error := error_from_baseline(case)) is not None:
        yield "output", f"differs from the baseline's by {error:.1e} (relative)"
    yield "device", case.device_name
    if node := case.node:
        yield (
            "node",
            _known(("{}", node.name), ("job {}", node.job_id), ("{}", node.environment.cpu)),
        )
    yield "versions", ", ".join(f"{name} {version}" for name, version in case.versions.items())
    yield "log", case.log and case.log.rstrip()


def _latency_lines(case: CaseResult, latency: Latency) -> Iterator[tuple[str, str]]:
    interval = f"{seconds(latency.ci_low_s)} to {seconds(latency.ci_high_s)}"
    yield (
        "median",
        _known(
            ("{}", seconds(latency.median_s)),
            ("95% interval {}", None if latency.ci_low_s is None else interval),
            ("{} on the device's clock", seconds(latency.device_median_s)),
        ),
    )
    if (relative := case.relative) and relative.reference != case.id:
        bounds = f"{rounded(relative.ci_low)} to {rounded(relative.ci_high)}"
        yield (
            "relative",
            _known(
                (
                    "{}",
                    f"{rounded(relative.ratio)}x the {relative.statistic} of #{relative.reference}",
                ),
                ("95% interval {}", None if relative.ci_low is None else bounds),
            ),
        )
    yield _line(case, "steps")
    samples, processes = sum(map(len, latency.samples_s)), len(latency.samples_s)
    if latency.stop_reason == "imported":
        yield "samples", f"{samples:,} in one process" if samples else "The file holds none"
        return
    batched = f" of {latency.steps_per_sample} steps" if latency.steps_per_sample > 1 else ""
    yield (
        "samples",
        f"{samples:,}{batched} in {plural(processes, 'process', 'es')}, "
        f"{plural(latency.outliers, 'outlier')}. Stopped as {_STOPS[latency.stop_reason]}",
    )


def _line(case: CaseResult, name: str) -> tuple[str, str]:
    figures = (figure for figure in FIGURES if figure.line == name)
    return name, _known(*((one.wording, in_unit(one.read(case), one.unit)) for one in figures))


def _known(*parts: tuple[str, object]) -> str:
    return ", ".join(form.format(value) for form, value in parts if value not in (None, MISSING))
