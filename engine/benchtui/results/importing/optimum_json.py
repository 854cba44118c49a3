"""The JSON of optimum-benchmark: a config and a report, in one file or in two."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct, field

from benchtui.errors import InputError
from benchtui.results.importing.imported_run import (
    Amount,
    ImportedRun,
    JsonFile,
    Stated,
    imported_case,
    latency_of,
)
from benchtui.results.importing.optimum_config import BenchmarkConfig, axes_of, environment_of
from benchtui.results.session.case import CaseResult, Generation, Imported, Statistic, Throughput
from benchtui.results.statistics.summary import balanced_quantile
from benchtui.spec.records import Memory, Setup

TOOL = "optimum-benchmark"

# By section of a report, the mode that it times. The first that is there makes the case.
_MODES = {
    "forward": "inference",
    "call": "inference",
    "generate": "generate",
    "decode": "generate",
    "train": "train",
}
_MEMORY = {
    "host_peak_bytes": "max_ram",
    "device_allocated_bytes": "max_allocated",
    "device_reserved_bytes": "max_reserved",
    "device_process_bytes": "max_process_vram",
}


class _Times(Struct):
    unit: Literal["s"] = "s"
    values: list[Amount] | None = None
    count: int | None = None
    mean: Amount | None = None
    p50: Amount | None = None

    @property
    def median(self) -> float | None:
        return self.p50 or (balanced_quantile([self.values], 0.5) if self.values else None)


class _Peaks(Struct):
    unit: Literal["MB"] = "MB"
    max_ram: Amount | None = None
    max_allocated: Amount | None = None
    max_reserved: Amount | None = None
    max_process_vram: Amount | None = None


class _Rate(Struct):
    unit: str
    value: Amount | None = None


class _Section(Struct):
    latency: _Times | None = None
    memory: _Peaks | None = None
    throughput: _Rate | None = None


class _Report(Struct):
    load: _Section | None = None
    load_model: _Section | None = None
    forward: _Section | None = None
    call: _Section | None = None
    generate: _Section | None = None
    prefill: _Section | None = None
    decode: _Section | None = None
    train: _Section | None = None


class _Whole(Struct):
    config: BenchmarkConfig | None = None
    report: _Report = field(default_factory=_Report)


def recognises(file: object) -> bool:
    return isinstance(file, JsonFile) and _part(file) is not None


def read(files: Sequence[JsonFile], stated: Stated) -> list[ImportedRun]:
    runs = [(file, file.as_shape(_Whole, TOOL)) for file in files if _part(file) == "whole"]
    configs = [file for file in files if _part(file) == "config"]
    reports = [file for file in files if _part(file) == "report"]
    for report in reports:
        beside = [c for c in configs if c.path.resolve().parent == report.path.resolve().parent]
        its_own = configs if len(configs) == len(reports) == 1 else beside
        if len(its_own) > 1:
            raise InputError(f"Several configs lie beside {report.path}. Import each run apart.")
        config = its_own[0].as_shape(BenchmarkConfig, TOOL) if its_own else None
        runs.append((report, _Whole(config, report.as_shape(_Report, TOOL))))
    if not runs:
        raise InputError(
            f"{configs[0].path} is a config, and holds no result. "
            "Name its benchmark_report.json with it."
        )
    return [
        ImportedRun([_case(file, run, stated)], environment_of(run.config or BenchmarkConfig()))
        for file, run in runs
    ]


def _part(file: JsonFile) -> str | None:
    table = file.table
    if {"config", "report"} <= table.keys():
        return "whole"
    if {"backend", "scenario"} <= table.keys():
        return "config"
    sections = (table.get(name) for name in _Report.__struct_fields__)
    return "report" if any(isinstance(s, dict) and "latency" in s for s in sections) else None


def _case(file: JsonFile, run: _Whole, stated: Stated) -> CaseResult:
    report = run.report
    present = [name for name in _MODES if getattr(report, name)]
    if not present:
        raise InputError(f"{file.path} has no {', '.join(_MODES)} section, and so no timed steps.")
    name = next((n for n in present if getattr(report, n).latency), present[0])
    section: _Section = getattr(report, name)
    axes = axes_of(run.config, _MODES[name]) if run.config else {}
    config = stated.config(file.path, mode=_MODES[name], **axes)
    if "model" not in config:
        raise InputError(
            f"{file.path} names no model. Name its benchmark_config.json with it, or add --model."
        )
    times = section.latency or _Times()
    if name == "decode":
        # Older reports time the two halves only. Their means add up, and their medians do not.
        first = _times(report.prefill).mean
        times = _Times(mean=first + times.mean if first and times.mean else None)
    latency = latency_of(times.values or [], times.count)
    statistic: Statistic = "median" if times.p50 else "mean"
    time_s = None if latency else times.p50 or times.mean or None
    rate = section.throughput if _MODES[name] == "inference" else None
    build_s = _times(report.load_model or report.load).median
    return imported_case(
        config,
        Imported(file=file.path.name, time_s=time_s, statistic=statistic if time_s else None),
        "holds no latency or memory",
        latency=latency,
        memory=_memory(section.memory or (report.decode.memory if report.decode else None)),
        setup=Setup(build_s=build_s) if build_s else None,
        throughput=Throughput(samples_per_s=rate.value) if rate and rate.value else None,
        generation=_generation(report, config),
        device_name=run.config.gpu if run.config and axes.get("device") == "cuda" else None,
    )


def _times(section: _Section | None) -> _Times:
    return (section and section.latency) or _Times()


def _memory(peaks: _Peaks | None) -> Memory | None:
    sizes: dict[str, Any] = {
        ours: round(megabytes * 1e6)
        for ours, theirs in _MEMORY.items()
        if (megabytes := getattr(peaks, theirs, None))
    }
    return Memory(**sizes) if sizes else None


def _generation(report: _Report, config: dict[str, Any]) -> Generation | None:
    first, rest = _times(report.prefill).median, _times(report.decode).median
    if not (first and (new_tokens := config.get("new_tokens"))):
        return None
    # The report's per_token section counts the earlier runs again after each run.
    per_token_s = rest / (new_tokens - 1) if rest and new_tokens > 1 else None
    return Generation(first_token_s=first, per_token_s=per_token_s, new_tokens=new_tokens)
