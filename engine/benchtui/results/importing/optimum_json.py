"""The JSON of optimum-benchmark: a config and a report, in one file or in two."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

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
from benchtui.results.importing.optimum_settings import sort_settings
from benchtui.results.importing.settings import as_options, told_apart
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
_BATCH_SLACK = 0.2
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


class _Run(NamedTuple):
    file: JsonFile
    config: BenchmarkConfig | None
    as_written: dict[str, Any]  # the config
    report: _Report


def recognises(file: object) -> bool:
    return isinstance(file, JsonFile) and _part(file) is not None


def read(files: Sequence[JsonFile], stated: Stated) -> list[ImportedRun]:
    wholes, configs, reports = (
        [file for file in files if _part(file) == part] for part in ("whole", "config", "report")
    )
    runs = list(map(_whole_run, wholes))
    runs += _split_runs(reports, configs, runs)
    if not runs:
        raise InputError(
            f"{configs[0].path} is a config, and holds no result. "
            "Name its benchmark_report.json with it."
        )
    cases, settings = zip(*(_case(run, stated) for run in runs), strict=True)
    used = [_gist(run.as_written) for run in runs]
    notes = [
        f"{config.path} is left out, as none of the results is from that config."
        for config in configs
        if _gist(config.table) not in used
    ]
    return [
        ImportedRun(
            [case], environment_of(run.config or BenchmarkConfig()), notes=() if index else notes
        )
        for index, (case, run) in enumerate(zip(told_apart(cases, settings), runs, strict=True))
    ]


def _whole_run(file: JsonFile) -> _Run:
    whole = file.as_shape(_Whole, TOOL)
    return _Run(file, whole.config, file.table["config"] or {}, whole.report)


def _split_runs(
    reports: Sequence[JsonFile], configs: Sequence[JsonFile], wholes: Sequence[_Run]
) -> list[_Run]:
    """A run writes its config first, so one that fails leaves it beside an older report."""
    placed = [(_folder(run.file), run.report) for run in wholes if run.config]
    homes = [(_folder(config), config) for config in configs]
    runs = []
    for file in reports:
        folder, report = _folder(file), file.as_shape(_Report, TOOL)
        if (folder, report) in placed:
            continue  # the whole file has these numbers, with the config that made them
        beside = [config for home, config in homes if home == folder]
        its_own = configs if len(configs) == len(reports) == 1 and not wholes else beside
        if len(its_own) > 1:
            raise InputError(f"Several configs lie beside {file.path}. Import each run apart.")
        if its_own:
            config = its_own[0].as_shape(BenchmarkConfig, TOOL)
            _check_batch(file, report, its_own[0].path, config)
            runs.append(_Run(file, config, its_own[0].table, report))
        else:
            runs.append(_Run(file, None, {}, report))
    return runs


def _check_batch(file: JsonFile, report: _Report, path: Path, config: BenchmarkConfig) -> None:
    """A report's rate and mean give its batch, which is all that it tells of its config."""
    axes, section = axes_of(config, "inference"), report.forward or report.prefill
    rate, mean_s = section and section.throughput, _times(section).mean
    if not (rate and rate.unit == "samples/s" and rate.value and mean_s and axes["batch_size"]):
        return
    batch = rate.value * mean_s
    if (axes["workers"] or 1) == 1 and abs(batch - axes["batch_size"]) > _BATCH_SLACK * batch:
        raise InputError(
            f"{file.path} timed batches of {batch:.0f}, and {path} has {axes['batch_size']}, so "
            "they are from two runs. Import benchmark.json, or the report alone with --model."
        )


def _folder(file: JsonFile) -> Path:
    return file.path.resolve().parent


def _gist(config: dict[str, Any]) -> list[Any]:
    """Enough to know a config again. A run fills in other keys after it has saved them."""
    backend = config.get("backend")
    return [config.get("name"), isinstance(backend, dict) and backend.get("model")]


def _part(file: JsonFile) -> str | None:
    table = file.table
    if {"config", "report"} <= table.keys():
        return "whole"
    if {"backend", "scenario"} <= table.keys():
        return "config"
    sections = (table.get(name) for name in _Report.__struct_fields__)
    return "report" if any(isinstance(s, dict) and "latency" in s for s in sections) else None


def _case(run: _Run, stated: Stated) -> tuple[CaseResult, dict[str, Any]]:
    """With the settings that its config does not hold."""
    file, report = run.file, run.report
    present = [name for name in _MODES if getattr(report, name)]
    if not present:
        raise InputError(f"{file.path} has no {', '.join(_MODES)} section, and so no timed steps.")
    name = next((n for n in present if getattr(report, n).latency), present[0])
    section: _Section = getattr(report, name)
    axes = axes_of(run.config, _MODES[name]) if run.config else {}
    changing, settings = sort_settings(run.as_written, _MODES[name])
    axes["options"] = as_options(changing | axes.get("options", {}))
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
    case = imported_case(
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
    return case, settings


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
