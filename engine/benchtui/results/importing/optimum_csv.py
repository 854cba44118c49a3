"""The inference_results.csv that optimum-benchmark wrote in 2023. Its times are means."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from benchtui.errors import InputError
from benchtui.results.importing.imported_run import ImportedRun, Stated, hub_model, imported_case
from benchtui.results.importing.settings import told_apart
from benchtui.results.importing.sheets import TIME_HEADING, Row, Sheet
from benchtui.results.session.case import CaseResult, Imported, Throughput
from benchtui.spec.records import Memory

TOOL = "optimum-benchmark"

_MODES = {"forward": "inference", "generate": "generate"}
_FIGURE = re.compile(r"\w+\.\w+\(.+\)")
_ROW_NUMBERS = ("", "unnamed:_0")  # as pandas writes them, and writes them again
# A table of several runs has its configs' keys as columns too.
_AXIS_COLUMNS = {
    "model": ("model", "backend.model"),
    "batch_size": ("batch_size", "benchmark.input_shapes.batch_size"),
    "sequence_length": ("sequence_length", "benchmark.input_shapes.sequence_length"),
}


def recognises(file: object) -> bool:
    return isinstance(file, Sheet) and any(map(TIME_HEADING.fullmatch, file.columns))


def read(files: Sequence[Sheet], stated: Stated) -> list[ImportedRun]:
    cases, settings = [], []
    for file in files:
        parts = [part for part in _MODES if f"{part}.latency(s)" in file.columns]
        if not parts:
            raise _without_steps(file)
        figures = [column for column in file.columns if _FIGURE.fullmatch(column)]
        known = {*figures, *_ROW_NUMBERS}.union(*_AXIS_COLUMNS.values())
        for row in file.rows(figures, stated.decimal):
            for case in _cases(file, row, parts, stated):
                cases.append(case)
                settings.append({k: v for k, v in row.cells.items() if v and k not in known})
    return [ImportedRun(told_apart(cases, settings))]


def _cases(file: Sheet, row: Row, parts: list[str], stated: Stated) -> Iterator[CaseResult]:
    for part in parts:
        if part != parts[0] and not row.cells[f"{part}.latency(s)"]:
            continue  # in a table of several runs, a model that does not generate
        config = stated.config(file.path, mode=_MODES[part], **_axes(row))
        if "model" not in config:
            raise InputError(f"{file.path} names no model. Add --model.")
        time_s = row.number(f"{part}.latency(s)") or None
        rate = row.number(f"{part}.throughput(samples/s)")
        token_rate = row.number(f"{part}.throughput(tokens/s)")
        allocated, reserved, used, peak = (
            round((row.whole(f"{part}.{name}(mb)") or 0) * 1e6) or None
            for name in (
                "max_memory_allocated",
                "max_memory_reserved",
                "max_memory_used",
                "peak_memory",
            )
        )
        yield imported_case(
            config,
            Imported(
                file=file.path.name,
                time_s=time_s,
                statistic="mean" if time_s else None,
                memory_bytes=used or peak,  # the process's or the card's, and it does not say which
            ),
            "holds no latency or memory",
            memory=Memory(device_allocated_bytes=allocated, device_reserved_bytes=reserved)
            if allocated or reserved
            else None,
            throughput=Throughput(samples_per_s=rate, tokens_per_s=token_rate)
            if rate or token_rate
            else None,
        )


def _axes(row: Row) -> dict[str, Any]:
    return {
        axis: hub_model(row.text(column)) if axis == "model" else row.count(column)
        for axis, columns in _AXIS_COLUMNS.items()
        for column in columns
        if column in row.cells
    }


def _without_steps(file: Sheet) -> InputError:
    if "training.runtime(s)" in file.columns:
        return InputError(
            f"{file.path} has the time of a whole training run, and not that of a step. "
            "Measure the model with `benchtui run --mode train`."
        )
    return InputError(
        f"{file.path} is a report of {TOOL} as CSV. Import the JSON of the same run, which "
        "`save_json` writes."
    )
