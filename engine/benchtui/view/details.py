"""Everything that a session holds about one case, as labelled lines."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from benchtui.results.session import CaseResult, Latency, Memory
from benchtui.view.columns import status_style
from benchtui.view.explanations import sections
from benchtui.view.labels import phrase
from benchtui.view.text import MISSING, count, figure, plain, plural, seconds, size

_STOPS = {
    "tolerance": "the median was known within the tolerance",
    "process_spread": "each process had settled; only more processes would narrow the interval",
    "max_time": "the time was spent",
    "iterations": "the given number of steps had run",
    "comparison": "the comparison ended",
}


def case_report(case: CaseResult) -> RenderableType:
    """The details, and then each part of the profile under its title."""
    titled = ((Text(), Text(title, "bold"), part) for title, part in sections(case))
    return Group(case_details(case), *(part for parts in titled for part in parts))


def case_details(case: CaseResult) -> RenderableType:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    grid.add_row("status", Text(case.status.replace("_", " "), status_style(case)))
    for label, line in detail_lines(case):
        if line:
            grid.add_row(label, Text(plain(line, lines=True), "yellow" * (label == "warning")))
    return grid


def detail_lines(case: CaseResult) -> Iterator[tuple[str, str | None]]:
    yield "reason", case.reason
    yield "hint", case.hint
    yield "case", ", ".join(phrase(axis, value) for axis, value in case.config.items())
    if case.latency:
        yield from _latency_lines(case.latency)
    if other := case.imported:
        yield str(other.statistic).replace("_", " "), _known(("{}", seconds(other.time_s)))
        yield "memory", _known(("{}, as that tool counts it", size(other.memory_bytes)))
        yield "imported", f"from {other.file}"
    if made := case.generation:
        first, later = seconds(made.first_token_s), seconds(made.per_token_s)
        yield "generation", _known(("first token {}", first), ("each later one {}", later))
    if rate := case.throughput:
        yield (
            "throughput",
            _known(
                ("{} samples/s", figure(rate.samples_per_s)),
                ("{} tokens/s", figure(rate.tokens_per_s)),
                ("{} J a sample", figure(rate.joules_per_sample)),
            ),
        )
    if case.parallel:
        yield "ranks", f"{len(case.parallel.ranks)}. Throughput counts all, and memory the largest"
    if load := case.loading:
        yield (
            "loading",
            _known(("{} of files", size(load.file_bytes)), ("cache {}", load.file_cache)),
        )
    yield from _memory_lines(case)
    yield from _setup_lines(case)
    if case.output_error is not None:
        yield "output", f"differs from the baseline's by {case.output_error:.1e} (relative)"
    yield "device", case.device_name
    if node := case.node:
        yield (
            "node",
            _known(("{}", node.name), ("job {}", node.job_id), ("{}", node.environment.cpu)),
        )
    yield "versions", ", ".join(f"{name} {version}" for name, version in case.versions.items())
    for warning in case.warnings:
        yield "warning", warning.message
    yield "log", case.log and case.log.rstrip()


def _latency_lines(latency: Latency) -> Iterator[tuple[str, str]]:
    interval = f"{seconds(latency.ci_low_s)} to {seconds(latency.ci_high_s)}"
    yield (
        "median",
        _known(
            ("{}", seconds(latency.median_s)),
            ("95% interval {}", None if latency.ci_low_s is None else interval),
            ("{} on the device's clock", seconds(latency.device_median_s)),
        ),
    )
    names = ("min", "mean", "p90", "p99", "max", "stdev")
    yield "steps", _known(*((f"{n} {{}}", seconds(getattr(latency, f"{n}_s"))) for n in names))
    samples, processes = sum(map(len, latency.samples_s)), len(latency.samples_s)
    if latency.stop_reason == "imported":
        yield "samples", f"{samples:,} in one process" if samples else "The file holds none"
        return
    batched = f" of {latency.steps_per_sample} steps" * (latency.steps_per_sample > 1)
    yield (
        "samples",
        f"{samples:,}{batched} in {processes} process{'es' * (processes > 1)}, "
        f"{plural(latency.outliers, 'outlier')}. Stopped as {_STOPS[latency.stop_reason]}",
    )


def _memory_lines(case: CaseResult) -> Iterator[tuple[str, str]]:
    memory = case.memory or Memory()
    yield (
        "model",
        _known(("{} parameters", count(case.parameters)), ("{}", size(memory.weights_bytes))),
    )
    yield (
        "host memory",
        _known(
            ("{} for the model and its steps", size(memory.host_delta_bytes)),
            ("process peak {}", size(memory.host_peak_bytes)),
            ("{} while building", size(memory.host_build_peak_bytes)),
        ),
    )
    yield (
        "GPU memory",
        _known(
            ("tensors {}", size(memory.device_allocated_bytes)),
            ("reserved {}", size(memory.device_reserved_bytes)),
            ("process {}", size(memory.device_process_bytes)),
        ),
    )


def _setup_lines(case: CaseResult) -> Iterator[tuple[str, str]]:
    if not (setup := case.setup):
        return
    yield (
        "set-up",
        _known(
            ("build {}", seconds(setup.build_s)),
            ("first step {}", seconds(setup.first_step_s)),
            ("warm-up steps {}", setup.warmup_steps),
        ),
    )
    yield (
        "compiler",
        _known(
            ("{}", seconds(setup.compile_s)),
            ("cache {}", setup.compile_cache),
            ("graphs {}", setup.graphs),
            ("graph breaks {}", setup.graph_breaks),
            ("recompiles {}", setup.recompiles),
        ),
    )


def _known(*parts: tuple[str, object]) -> str:
    return ", ".join(form.format(value) for form, value in parts if value not in (None, MISSING))
