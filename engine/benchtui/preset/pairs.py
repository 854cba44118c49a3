"""Finds the cases that a preset's `[compare]` sets against each other."""

from dataclasses import dataclass

from benchtui.preset.axes import AXES
from benchtui.preset.cases import Case, identity, matches, settle
from benchtui.preset.schema import Preset
from benchtui.preset.values import AUTO


@dataclass(frozen=True)
class Pair:
    baseline: Case
    candidate: Case


def find_pairs(preset: Preset, cases: list[Case]) -> list[Pair]:
    """Each case with the baseline that it differs from only by the compared axis.

    What follows from that axis may differ too, such as each framework's own default execution.
    """
    if preset.compare is None:
        return []
    axis, value = preset.compare.axis, preset.compare.baseline
    by_config = {identity(case.config): case for case in cases}
    pairs = []
    for case in cases:
        if matches(case.config, {axis: [value]}, preset.folder):
            continue
        for combination in _combinations(preset, case):
            baseline = by_config.get(identity(settle({**combination, axis: value}, preset.folder)))
            if baseline is not None and baseline is not case:
                pairs.append(Pair(baseline, case))
                break
    return pairs


def _combinations(preset: Preset, case: Case) -> list[dict[str, object]]:
    """Choices of values that give this case: with `auto` where the matrix has it, and without."""
    exact = {
        name: case.config.get(name, preset.matrix[name][0] if axis.absent is None else axis.absent)
        for name, axis in AXES.items()
        if name != "model"
    }
    exact["model"] = case.config["model"]
    loose = dict(exact)
    for name, axis in AXES.items():
        if axis.auto and AUTO in preset.matrix[name]:
            trial = {**loose, name: AUTO}
            if settle(trial, preset.folder) == case.config:
                loose = trial
    return [loose, exact]
