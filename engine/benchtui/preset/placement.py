"""A preset's cases, as far as they can be known on the machine that plans them.

On a cluster that is not the machine that runs them. Its cores, devices and libraries say nothing,
so `threads = "auto"` stays as it is, and only a node can refuse a device.
"""

from dataclasses import replace
from typing import Any

from benchtui.preset.cases import Case, planned_cases
from benchtui.preset.pairs import Pair, find_pairs
from benchtui.preset.schema import Preset
from benchtui.preset.support import known_obstacle
from benchtui.preset.values import AUTO
from benchtui.worker.refusal import Unsupported

_UNKNOWN = 0  # stands for `auto` through an expansion, since no preset can ask for it


def placed_cases(preset: Preset) -> list[Case]:
    if preset.slurm is None:
        return planned_cases(preset)
    cases = planned_cases(with_auto_threads_as(preset, _UNKNOWN))
    return [with_threads(case, _UNKNOWN, AUTO) for case in cases]


def placed_pairs(preset: Preset, cases: list[Case]) -> list[Pair]:
    if preset.slurm is None:
        return find_pairs(preset, cases)
    by_id = {case.id: case for case in cases}
    marked = [with_threads(case, AUTO, _UNKNOWN) for case in cases]
    pairs = find_pairs(with_auto_threads_as(preset, _UNKNOWN), marked)
    return [Pair(by_id[pair.baseline.id], by_id[pair.candidate.id]) for pair in pairs]


def placed_obstacle(preset: Preset, case: Case) -> Unsupported | None:
    if preset.slurm is None:
        return known_obstacle(case)
    # Nothing is assumed of a named interpreter's libraries, or of the device that `auto` finds.
    device = "cpu" if case.config["device"] == "cpu" else AUTO
    return known_obstacle(replace(case, config={"python": AUTO, **case.config, "device": device}))


def with_threads(case: Case, old: int | str, new: int | str) -> Case:
    if case.config["threads"] != old:
        return case
    return replace(case, config={**case.config, "threads": new})


def with_auto_threads_as(preset: Preset, cores: int) -> Preset:
    def fixed(value: Any) -> Any:
        if isinstance(value, list):
            return list(dict.fromkeys(map(fixed, value)))
        return cores if value == AUTO else value

    def row(axes: Any) -> dict[str, Any]:
        return {axis: fixed(v) if axis == "threads" else v for axis, v in axes.items()}

    compare = preset.compare
    if compare and compare.axis == "threads":
        compare = replace(compare, baseline=fixed(compare.baseline))
    include, exclude = tuple(map(row, preset.include)), tuple(map(row, preset.exclude))
    return replace(
        preset, matrix=row(preset.matrix), include=include, exclude=exclude, compare=compare
    )
