"""The CSV files of the benchmark that transformers removed."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from benchtui.errors import InputError
from benchtui.results.importing.imported_run import (
    ImportedRun,
    Stated,
    agreed,
    hub_model,
    imported_case,
    our_spelling,
)
from benchtui.results.importing.sheets import Row, Sheet
from benchtui.results.session.case import CaseResult, Imported, Statistic
from benchtui.results.session.environment import Environment, Gpu
from benchtui.spec.identity import identity
from benchtui.spec.phrases import flag
from benchtui.spec.records import Memory
from benchtui.spec.warnings import Warn

TOOL = "transformers"

_NUMBERS = ("batch_size", "sequence_length", "result")
_NAMED = {
    "mode": {"inference": "inference", "train": "train", "training": "train"},
    "metric": {"time": "time", "speed": "time", "memory": "memory"},
}
_WITH_UNIT = re.compile(r"(-?\d{1,9}(?:[.,]\d+)?) *([kmgt]?)i?b", re.IGNORECASE)
_SAME_RUN_S = 5  # between the times in the names of one run's files


@dataclass(frozen=True)
class _Result:
    file: str
    config: dict[str, Any]
    metric: str
    value: float | None
    row: Row


def recognises(file: object) -> bool:
    if not isinstance(file, Sheet):
        return False
    return {*_NUMBERS} <= {*file.columns} or (not file.columns and "framework" in file.pairs())


def read(files: Sequence[Sheet], stated: Stated) -> list[ImportedRun]:
    tables = [file for file in files if file.columns]
    described = [file for file in files if not file.columns]
    if not tables:
        raise InputError(
            f"{files[0].path} describes a machine, and holds no result. "
            "Name the time and memory files with it."
        )
    if len(described) > 1:
        raise InputError(
            f"{described[0].path} and {described[1].path} describe two runs. Import each apart."
        )
    stamp = _stamp(described[0]) if described else None
    strangers = [t for t in tables if stamp and abs((_stamp(t) or stamp) - stamp) > _SAME_RUN_S]
    notes = [
        f"By its name, {table.path.name} is from another run than {described[0].path.name}, "
        "so its device and precision stay unknown."
        for table in strangers
    ]
    own = [table for table in tables if table not in strangers]
    env_info = described[0].pairs() if described else {}
    date, time = env_info.get("date", ""), env_info.get("time", "")
    started_at = re.match(r"\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\d)?", f"{date}T{time}")
    cases = [*_cases(own, env_info, stated), *_cases(strangers, {}, stated)]
    return [
        ImportedRun(cases, _environment(env_info), started_at[0] if started_at else None, notes)
    ]


def _cases(
    tables: Sequence[Sheet], env_info: Mapping[str, str], stated: Stated
) -> list[CaseResult]:
    """The tables' cases, each with its time from one file and its memory from another."""
    by_case: dict[str, dict[str, _Result]] = defaultdict(dict)
    for table in tables:
        for result in _results(table, _axes(env_info), stated):
            first = by_case[identity(result.config)].setdefault(result.metric, result)
            if first.value != result.value:
                raise InputError(
                    f"{first.row.place} and {result.row.place} give one case two results. "
                    "Import each run apart, and then compare them."
                )
    return [_case(results, env_info) for results in by_case.values()]


def _results(table: Sheet, axes: Mapping[str, Any], stated: Stated) -> Iterator[_Result]:
    said = {"mode": stated.axes.get("mode"), "metric": stated.metric}
    for name, meanings in _NAMED.items():
        found = {meanings[word] for word in table.words if word in meanings}
        said[name] = agreed(table.path, name, found.pop() if len(found) == 1 else None, said[name])
    if unknown := [name for name, value in said.items() if value is None]:
        choices = (f"{flag(n)} {'|'.join(dict.fromkeys(_NAMED[n].values()))}" for n in unknown)
        raise InputError(
            f"Only its name could tell what {table.path} holds, and it does not. "
            f"Add {' and '.join(choices)}."
        )
    for row in table.rows(_NUMBERS, stated.decimal):
        config = stated.config(
            table.path,
            model=hub_model(row.text("model")),
            mode=said["mode"],
            batch_size=row.count("batch_size"),
            sequence_length=row.count("sequence_length"),
            **axes,
        )
        value = row.number("result") if said["metric"] == "time" else _bytes(row)
        yield _Result(table.path.name, config, str(said["metric"]), value or None, row)


def _bytes(row: Row) -> float | None:
    if found := _WITH_UNIT.fullmatch(row.cells["result"]):
        scale = 1 << 10 * " kmgt".index(found[2].lower() or " ")
        if found[1].startswith("-"):
            return None
        # The tool wrote a point, and a spreadsheet leaves text alone. A comma may mean either.
        mark = row.decimal if "," in found[1] else "."
        return (Row(row.place, {"result": found[1]}, mark).number("result") or 0) * scale
    return (row.whole("result") or 0) * 2**20


def _case(results: Mapping[str, _Result], env_info: Mapping[str, str]) -> CaseResult:
    time, memory = results.get("time"), results.get("memory")
    first = time or results["memory"]
    time_s = time.value if time else None
    size = round(memory.value) if memory and memory.value else None
    # On a GPU it is the whole card's. With a unit, it is an older release's rise over a step.
    is_host_peak = (
        memory
        and first.config.get("device") == "cpu"
        and not _WITH_UNIT.fullmatch(memory.row.cells["result"])
    )
    known: dict[str | None, Statistic] = {name: name for name in get_args(Statistic)}
    imported = Imported(
        file=first.file,
        time_s=time_s,
        statistic=known.get(env_info.get("benchtui_statistic"), "best_mean") if time_s else None,
        memory_bytes=None if is_host_peak else size,
    )
    no_time = Warn.NO_TIME.notice()
    return imported_case(
        first.config,
        imported,
        "holds no number, and no reason,",
        memory=Memory(host_peak_bytes=size) if size and is_host_peak else None,
        device_name=env_info.get("gpu"),
        warnings=[no_time] if time and size and not time_s else [],
    )


def _axes(env_info: Mapping[str, str]) -> dict[str, Any]:
    def meaning(**choices: str | None) -> str | None:
        """The value of the first switch that is on, or `otherwise` if all are off."""
        otherwise = choices.pop("otherwise")
        given = {name: env_info[name].lower() for name in choices if name in env_info}
        chosen = [choices[name] for name, text in given.items() if text in ("true", "1")]
        are_off = given and set(given.values()) <= {"false", "0"}
        return chosen[0] if chosen else otherwise if are_off else None

    framework = our_spelling("framework", env_info.get("framework"))
    gpus = env_info.get("num_gpus", "")
    axes = {
        "device": meaning(use_tpu="tpu", use_gpu="cuda", otherwise="cpu"),
        "precision": meaning(fp16="fp16", otherwise="fp32"),
        "execution": meaning(eager_mode="eager", use_xla="xla", otherwise="graph")
        if framework == "tensorflow"
        else meaning(use_torchscript="torchscript", otherwise="eager"),
    }
    return {
        **{a: our_spelling(a, env_info.get(f"benchtui_{a}")) or value for a, value in axes.items()},
        "framework": framework,
        "head": meaning(only_pretrain_model="none", otherwise="auto"),
        "workers": int(gpus) if re.fullmatch("[2-9]|[1-9][0-9]{1,5}", gpus) else None,
    }


def _environment(env_info: Mapping[str, str]) -> Environment:
    def size(name: str) -> int | None:
        digits = re.sub(r"[.,]0{1,2}$|[.,\s]", "", env_info.get(name, ""))
        return int(digits) << 20 if re.fullmatch("[0-9]{1,9}", digits) else None

    versions = {
        "transformers": env_info.get("transformers_version"),
        our_spelling("framework", env_info.get("framework")): env_info.get("framework_version"),
    }
    return Environment(
        cpu=env_info.get("cpu"),
        memory_bytes=size("cpu_ram_mb"),
        gpus=[Gpu(name=env_info["gpu"], memory_bytes=size("gpu_ram_mb"))]
        if "gpu" in env_info
        else [],
        os=env_info.get("system"),
        python=env_info.get("python_version"),
        libraries={name: version for name, version in versions.items() if name and version},
    )


def _stamp(file: Sheet) -> int | None:
    return next((int(word) for word in file.words if re.fullmatch(r"\d{10}", word)), None)
