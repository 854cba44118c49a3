"""Finds the cases that a preset's `[compare]` sets against each other."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from benchtui.preset.axes import AXES
from benchtui.preset.cases import Case, identity, matches, settle
from benchtui.preset.schema import Preset
from benchtui.preset.values import AUTO


@dataclass(frozen=True)
class Pair:
    baseline: Case
    candidate: Case


def find_pairs(preset: Preset, cases: list[Case]) -> list[Pair]:
    """Each case with the baselines that it differs from only by the compared axis.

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
        for given in _readings(preset, case):
            wanted = (
                identity(settle({**combination, axis: value}, preset.folder))
                for combination in _completions(preset, given)
            )
            found = [by_config[key] for key in dict.fromkeys(wanted) if key in by_config]
            if baselines := [baseline for baseline in found if baseline is not case]:
                pairs += [Pair(baseline, case) for baseline in baselines]
                break
    return pairs


def _readings(preset: Preset, case: Case) -> list[dict[str, Any]]:
    """The case's values with `auto` where the matrix's `auto` gave them, and then as they are."""
    exact = {name: axis.absent for name, axis in AXES.items() if axis.absent is not None}
    if not AXES["task"].applies(case.config, case.model):
        del exact["task"]
    exact.update(case.config)
    loose = dict(exact)
    for name in case.config:
        if AXES[name].auto and AUTO in preset.matrix[name]:
            trial = {**loose, name: AUTO}
            if settle(next(_completions(preset, trial)), preset.folder) == case.config:
                loose = trial
    return [loose, exact]


def _completions(preset: Preset, given: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """An axis that the case lacks may still matter to its baseline, at each of its values."""
    lacking = [name for name in AXES if name not in given]
    for values in itertools.product(*(preset.matrix[name] for name in lacking)):
        yield {**given, **dict(zip(lacking, values, strict=True))}
