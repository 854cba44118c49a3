"""A case's FLOPs, time and memory by part, as tables. Each is left out where nothing is known."""

from collections.abc import Iterable, Iterator

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from benchtui.results.session.case import CaseResult
from benchtui.results.session.limits import MaxBatch, Roofline
from benchtui.spec.profile import Breakdown, Flops, Line
from benchtui.spec.records import Memory
from benchtui.view.labels import GROUP_NAMES
from benchtui.view.terminal.layer_tree import layer_tree
from benchtui.view.terminal.lengths import lengths_section, span
from benchtui.view.terminal.parts import parts_table, share_cells
from benchtui.view.terminal.ranks import ranks_section
from benchtui.view.text import MISSING, count, flops, percent, plain, rounded, seconds, size

_TOP_OPERATORS = 15
MEMORY_PARTS = ("weights", "buffers", "gradients", "optimizer", "activations", "overhead")
_BOUNDS = {
    "compute": "It looks bound by compute: try a lower precision, or less work.",
    "memory": "It looks bound by memory: try a larger batch, or smaller weights.",
    "overhead": "It looks bound by overhead in small operations: try compiling or a larger batch.",
    "input": "It is waiting for input: give its loader more workers, or less to do.",
}
_SCOPES = {
    "Ranks": "",
    "Time by length": "A length is the mean over the ranks, and a time the slowest rank's.",
    "FLOPs": "For each rank.",
    "Limits": "For each rank, over the whole step.",
    "Memory by part": "For each rank. Overhead includes the buffers of the exchange.",
    "Memory by phase": "For the first rank.",
    "Batch size": "The batch is each rank's. samples/s, and a CPU's peak, count all ranks.",
}


def sections(case: CaseResult) -> list[tuple[str, RenderableType]]:
    made = {
        "Ranks": case.parallel and ranks_section(case, case.parallel),
        "Time by length": case.data and lengths_section(case.data),
        "FLOPs": case.flops and _flops(case.flops),
        "Limits": case.roofline and Text(roofline_sentences(case.roofline)),
        "Time by part": case.breakdown and _time(case.breakdown),
        "Operators": case.breakdown and _operators(case.breakdown),
        "Memory by part": case.memory and _memory(case.memory),
        "Memory by phase": case.memory and _phases(case.memory),
        "Memory by line": _lines(case.lines),
        "Batch size": case.max_batch and _batches(case.max_batch),
        "Layers": layer_tree(case.layers),
        "Trace": case.trace
        and Text(f"{plain(case.trace)}, beside the session. Perfetto opens it."),
    }
    return [(title, _scoped(case, title, part)) for title, part in made.items() if part]


def _scoped(case: CaseResult, title: str, part: RenderableType) -> RenderableType:
    """Says whose figures they are, where there are several ranks."""
    scope = _SCOPES.get(title, "For each rank, from a profile of one that ran alone.")
    return Group(Text(scope, "dim"), part) if case.parallel and scope else part


def roofline_sentences(limits: Roofline) -> str:
    said = f"{flops(limits.flops_per_s)}FLOP/s"
    if limits.compute_share is not None:
        peak = flops(limits.peak_flops_per_s)
        said += f", {percent(limits.compute_share)} of the measured matmul peak ({peak}FLOP/s)"
    if limits.bytes_per_s is not None:
        said += f". Decoding reads {size(limits.bytes_per_s)}/s"
    if limits.bandwidth_share is not None:
        peak = size(limits.peak_bytes_per_s)
        said += f", {percent(limits.bandwidth_share)} of the measured bandwidth ({peak}/s)"
    return f"{said}. {_BOUNDS.get(limits.bound or '', '')}".strip()


def batch_sentence(found: MaxBatch) -> str:
    room = "the device" if found.limited_by == "device" else f"{size(found.limit_bytes)}"
    said = (
        f"The largest batch that fits {room} is {found.confirmed:,}"
        if found.is_largest
        else f"A batch of {found.confirmed:,} fits {room}, and a larger one may"
    )
    if found.predicted is not None:
        said += f" (predicted: {found.predicted:,})"
    if found.best_throughput is not None:
        said += f". Throughput gains little past {found.best_throughput:,}"
    return f"{said}."


def _flops(counted: Flops) -> RenderableType:
    said = f"{flops(counted.total)}FLOPs a step in products, convolutions and attention"
    if counted.elementwise is not None:
        said += f", and {flops(counted.elementwise)}FLOPs element-wise"
    parts: list[RenderableType] = [Text(f"{said}.")]
    if steps := counted.mean_of_steps:
        parts.append(Text(f"Chance decides the work. This is the mean of {steps} steps.", "yellow"))
    if counted.at_length:
        typical = f"Batches differ. This is one of length {span(counted.at_length)}."
        parts.append(Text(typical, "yellow"))
    if counted.uncounted:
        parts.append(Text(f"Not counted: {plain(', '.join(counted.uncounted))}.", "yellow"))
    whole = sum(counted.groups.values())
    rows = [
        [_group(name), flops(part).strip(), *share_cells(part, whole)]
        for name, part in counted.groups.items()
        if part
    ]
    return Group(*parts, *filter(None, [parts_table(("part", "FLOPs", "share", ""), rows)]))


def times_by_part(found: Breakdown) -> dict[str, float]:
    """The model's groups, between the wait for input and the optimizer. Empty without groups."""
    own = {name: part.time_s for name, part in found.groups.items()}
    return {"input": found.input_s or 0, **own, "optimizer": found.optimizer_s or 0} if own else {}


def _time(found: Breakdown) -> RenderableType:
    def row(name: str, time_s: float, *more: str) -> list[str]:
        return [name, _signed_seconds(time_s), *more, *share_cells(time_s, found.step_s)]

    phases = [
        row(name, time_s)
        for name in ("input", "forward", "backward", "optimizer", "remainder")
        if (time_s := getattr(found, f"{name}_s")) is not None
    ]
    groups = []
    for name, time_s in times_by_part(found).items():
        part = found.groups.get(name)
        if time_s or (part and part.parameters):
            held = (size(part.memory_bytes), count(part.parameters)) if part else (MISSING, MISSING)
            groups.append(row(_group(name), time_s, *held))
    tables = (
        parts_table(("phase", "time", "share", ""), phases),
        parts_table(("part", "time", "allocated", "params", "share", ""), groups),
    )
    said = f"One profiled step ({plain(found.execution)}) took {seconds(found.step_s)}."
    return Group(Text(said), *_spaced(tables))


def _operators(found: Breakdown) -> Table | None:
    rows = (
        [
            *(plain(op.name), f"{op.calls:,}", seconds(op.time_s), size(op.memory_bytes)),
            *share_cells(op.time_s, found.step_s),
        ]
        for op in found.operators[:_TOP_OPERATORS]
    )
    return parts_table(("operator", "calls", "time", "allocated", "share", ""), rows)


def _memory(memory: Memory) -> RenderableType | None:
    if memory.activations_bytes is None:
        return None
    sizes = {part: held for part in MEMORY_PARTS if (held := getattr(memory, f"{part}_bytes"))}
    whole = sum(sizes.values())
    rows = ([part, size(held), *share_cells(held, whole)] for part, held in sizes.items())
    table = parts_table(("part", "size", "share", ""), rows)
    if table is None or memory.overhead_bytes is not None:
        return table
    note = "These are not all held at once, so they add up to more than the measured peak."
    return Group(table, Text(note, "dim"))


def _phases(memory: Memory) -> Table | None:
    rows = []
    for phase in dict.fromkeys(point.phase for point in memory.timeline):
        points = [point for point in memory.timeline if point.phase == phase]
        host = max((p.host_bytes for p in points if p.host_bytes), default=None)
        device = max((p.device_bytes for p in points if p.device_bytes), default=None)
        name = plain(phase.replace("_", " "))
        rows.append(
            [
                name,
                f"{points[0].time_s - memory.timeline[0].time_s:.1f} s",
                size(host),
                size(device),
            ]
        )
    return parts_table(("phase", "seen from", "process", "device"), rows)


def _lines(lines: list[Line]) -> Table | None:
    def row(line: Line) -> list[str | Text]:
        place = plain(f"{line.file.rpartition('/')[2]}:{line.line} in {line.function}")
        source = plain(line.source.strip())
        cell = Text.assemble((place, "dim"), "\n  ", source, no_wrap=True, overflow="ellipsis")
        return [cell, f"{line.calls:,}", size(line.allocated_bytes), size(line.kept_bytes)]

    return parts_table(("line", "calls", "allocated", "at the peak"), map(row, lines))


def _batches(found: MaxBatch) -> RenderableType:
    rows = (
        [
            *(f"{probe.batch_size:,}", "yes" if probe.fits else "no"),
            *(size(probe.peak_bytes), rounded(probe.samples_per_s)),
        ]
        for probe in found.probes
    )
    table = parts_table(("batch", "fits", "peak", "samples/s"), rows)
    return Group(Text(batch_sentence(found)), *filter(None, [table]))


def _group(name: str) -> str:
    return GROUP_NAMES.get(name) or plain(name)


def _signed_seconds(value: float) -> str:
    if value < 0:
        return f"-{seconds(-value)}"
    return seconds(value) if value else MISSING


def _spaced(tables: Iterable[Table | None]) -> Iterator[RenderableType]:
    for table in filter(None, tables):
        yield from (Text(), table)
