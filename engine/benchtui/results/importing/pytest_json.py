"""The JSON of pytest-benchmark, which TorchBench writes too."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from benchtui.results.importing.imported_run import (
    INPUT_SIZES,
    Amount,
    ImportedRun,
    JsonFile,
    Stated,
    imported_case,
    latency_of,
    our_spelling,
)
from benchtui.results.importing.settings import as_options
from benchtui.results.session.case import CaseResult, Imported, Latency
from benchtui.results.session.environment import Environment

TOOL = "pytest-benchmark"

_TORCHBENCH = re.compile(
    r"test_(?P<mode>train|eval)\[(?P<model>.+?)-(?P<device>cpu|cuda|mps|xpu)(?:-(?P<how>.+))?\]"
)


class _Stats(Struct):
    min: Amount
    max: Amount
    mean: Amount
    median: Amount
    rounds: int
    iqr_outliers: int
    stddev: Amount | None = None
    iqr: Amount | None = None
    iterations: int = 1
    data: list[Any] | None = None


class _Benchmark(Struct):
    name: str
    stats: _Stats
    fullname: str | None = None
    params: dict[str, Any] | None = None
    extra_info: dict[str, Any] | None = None


class _Cpu(Struct):
    brand_raw: str | None = None
    brand: str | None = None


class _Machine(Struct):
    cpu: _Cpu | None = None
    processor: str | None = None
    system: str | None = None
    release: str | None = None
    machine: str | None = None
    python_version: str | None = None
    pytorch_version: str | None = None


class _Commit(Struct):
    id: str | None = None
    dirty: bool | None = None


class _File(Struct):
    benchmarks: list[_Benchmark]
    machine_info: _Machine = field(default_factory=_Machine)
    commit_info: _Commit = field(default_factory=_Commit)
    datetime: str | None = None


def recognises(file: object) -> bool:
    return isinstance(file, JsonFile) and {"benchmarks", "machine_info"} <= file.table.keys()


def read(files: Sequence[JsonFile], stated: Stated) -> list[ImportedRun]:
    runs = [(file, file.as_shape(_File, TOOL)) for file in files]
    # Tests of one name may be in two modules, whose results may be in two files.
    tests = {(one.name, one.fullname) for _, saved in runs for one in saved.benchmarks}
    uses = Counter(name for name, _ in tests)
    found = []
    for file, saved in runs:
        cases = [_case(file, b, uses[b.name] == 1, stated) for b in saved.benchmarks]
        found.append(ImportedRun(cases, _environment(saved), saved.datetime))
    return found


def _case(file: JsonFile, benchmark: _Benchmark, is_unique: bool, stated: Stated) -> CaseResult:
    name = benchmark.name if is_unique else benchmark.fullname or benchmark.name
    said = {**(benchmark.extra_info or {}), **(benchmark.params or {})}
    axes: dict[str, Any] = {a: said[a] for a in INPUT_SIZES if type(said.get(a)) is int}
    axes["model"] = name
    if parts := _TORCHBENCH.fullmatch(name):
        is_known = parts["how"] in (None, "eager", "jit")
        axes |= {
            "model": parts["model"],
            "framework": "torch",
            "device": parts["device"],
            "mode": our_spelling("mode", parts["mode"]),
            "execution": our_spelling("execution", parts["how"]) if is_known else None,
            "precision": our_spelling("precision", said.get("precision")),
            "options": None if is_known else as_options({"variant": parts["how"]}),
        }
    return imported_case(
        stated.config(file.path, **axes),
        Imported(file=file.path.name),
        "holds a time of zero",
        latency=_latency(benchmark.stats),
    )


def _latency(stats: _Stats) -> Latency | None:
    if not stats.median:
        return None
    # Raw data is optional, and is sometimes cut short.
    latency = latency_of(stats.data or [], stats.rounds) or Latency(
        median_s=stats.median,
        min_s=stats.min,
        max_s=stats.max,
        mean_s=stats.mean,
        stdev_s=stats.stddev if stats.rounds > 1 else None,
        iqr_s=stats.iqr if stats.rounds > 1 else None,
        outliers=stats.iqr_outliers,
        stop_reason="imported",
    )
    return replace(latency, steps_per_sample=stats.iterations)


def _environment(saved: _File) -> Environment:
    machine, commit = saved.machine_info, saved.commit_info
    cpu = machine.cpu or _Cpu()
    has_commit = bool(re.fullmatch("[0-9a-f]{7,}", commit.id or ""))
    return Environment(
        cpu=cpu.brand_raw or cpu.brand or machine.processor or None,
        os=" ".join(filter(None, (machine.system, machine.release, machine.machine))) or None,
        python=machine.python_version,
        libraries={"torch": machine.pytorch_version} if machine.pytorch_version else {},
        git_commit=commit.id if has_commit else None,
        git_dirty=commit.dirty if has_commit else None,
    )
