"""The CSV files of timm's benchmark.py."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from benchtui.errors import InputError
from benchtui.results.importing.imported_run import ImportedRun, Stated, imported_case
from benchtui.results.importing.sheets import Row, Sheet
from benchtui.results.session.case import CaseResult, Imported, Throughput
from benchtui.results.session.environment import Environment, Gpu

TOOL = "timm"

_MODES = {"infer": "inference", "train": "train"}
_FIGURES = ("step_time", "samples_per_sec", "batch_size", "img_size", "gmacs", "macts")
_PRECISIONS = {
    "amp-bf16": "amp[-_](bf16|bfloat16)",
    "amp-fp16": "amp",
    "bf16": "bf16|bfloat16",
    "fp16": "fp16|float16",
    "fp32": "fp32|float32",
}
_EXECUTIONS = {"compile": "dynamo|compiled?", "torchscript": "torchscript|jit"}
_FURTHEST = 100  # times, between a row's step time and the one that its rate gives
# As timm names the files that it publishes: benchmark-infer-amp-nchw-pt210-cu121-rtx3090-dynamo
_PUBLISHED = re.compile(r"-pt\d+-(?:cpu|cu\d+)-(\w+)")


def recognises(file: object) -> bool:
    return isinstance(file, Sheet) and any(f"{p}_step_time" in file.columns for p in _MODES)


def read(files: Sequence[Sheet], stated: Stated) -> list[ImportedRun]:
    found = []
    for file in files:
        published = _PUBLISHED.search(file.path.stem.lower())
        hardware = published[1] if published else None
        axes = _named_axes(file, is_published=bool(published))
        gpu = hardware if axes["device"] == "cuda" else None
        machine = Environment(gpus=[Gpu(name=gpu)]) if gpu else Environment(cpu=hardware)
        found.append(ImportedRun(list(_cases(file, axes, gpu, stated)), machine))
    return found


def _named_axes(file: Sheet, *, is_published: bool) -> dict[str, Any]:
    def says(pattern: str) -> bool:
        return bool(re.search(f"(?<![a-z0-9])({pattern})(?![a-z0-9])", file.path.stem.lower()))

    devices = [d for d, pattern in (("cpu", "cpu"), ("cuda", r"cuda|cu\d+")) if says(pattern)]
    executions = [name for name, pattern in _EXECUTIONS.items() if says(pattern)]
    return {
        "framework": "torch",
        "device": devices[0] if len(devices) == 1 else None,
        "execution": executions[0] if executions else "eager" if is_published else None,
        "precision": next((name for name, pattern in _PRECISIONS.items() if says(pattern)), None),
        "memory_format": "channels_last" if says("nhwc") else None,
    }


def _cases(
    file: Sheet, axes: dict[str, Any], gpu: str | None, stated: Stated
) -> Iterator[CaseResult]:
    prefixes = [prefix for prefix in _MODES if f"{prefix}_step_time" in file.columns]
    numeric = ["param_count", *(f"{prefix}_{name}" for prefix in prefixes for name in _FIGURES)]
    for row in file.rows(numeric, stated.decimal):
        millions = row.number("param_count")
        for prefix in prefixes:
            config = stated.config(
                file.path,
                model=f"timm:{row.text('model').lower()}",
                mode=_MODES[prefix],
                batch_size=row.count(f"{prefix}_batch_size"),
                image_size=row.count(f"{prefix}_img_size"),
                **axes,
            )
            step_ms, rate = (row.number(f"{prefix}_{n}") for n in ("step_time", "samples_per_sec"))
            if step_ms and rate and (batch := row.count(f"{prefix}_batch_size")):
                _check_step(row, step_ms, 1000 * batch / rate)
            imported = Imported(file=file.path.name)
            if step_ms:
                imported = Imported(file=file.path.name, time_s=step_ms / 1000, statistic="mean")
            yield imported_case(
                config,
                imported,
                "holds no time",
                device_name=gpu,
                parameters=round(millions * 1e6) if millions else None,
                throughput=Throughput(samples_per_s=rate) if rate and step_ms else None,
            )


def _check_step(row: Row, step_ms: float, by_rate_ms: float) -> None:
    """Refuses a time that its rate belies. A spreadsheet may have saved 20.225 as 20225."""
    if not 1 / _FURTHEST < step_ms / by_rate_ms < _FURTHEST:
        raise InputError(
            f"{row.place}: Its step time is {step_ms:g} ms, and its samples per second give "
            f"{by_rate_ms:.3g} ms. A spreadsheet may have misread the decimal mark. "
            "Import the file as timm wrote it."
        )
