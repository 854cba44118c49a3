"""Splits a run's cases into the portions that its jobs take."""

from collections import defaultdict
from dataclasses import dataclass, field

from benchtui.preset.cases import Case
from benchtui.preset.pairs import Pair
from benchtui.spec.axes import ONE_RANK
from benchtui.spec.identity import identity


@dataclass(eq=False)
class Portion:
    cases: list[Case] = field(default_factory=list)
    pairs: list[Pair] = field(default_factory=list)
    size: int = 0  # its comparisons, and its cases that are in none

    def add(self, other: "Portion") -> None:
        self.cases += other.cases
        self.pairs += other.pairs
        self.size += other.size


def split(cases: list[Case], pairs: list[Pair], most: int) -> list[Portion]:
    """At most `most` portions. One mixes interpreters or frameworks only where it must."""
    by_imports: dict[frozenset[object], list[Portion]] = defaultdict(list)
    for unit in _units(cases, pairs):
        imports = frozenset((c.config.python, c.config.framework) for c in unit.cases)
        by_imports[imports].append(unit)
    groups = list(by_imports.values())
    if len(groups) >= most:
        portions = _deal([_deal(group, 1)[0] for group in groups], most)
    else:
        counts = _allot(groups, most)
        portions = [s for group, n in zip(groups, counts, strict=True) for s in _deal(group, n)]
    for portion in portions:
        portion.cases.sort(key=lambda case: int(case.id))
    return sorted(portions, key=lambda portion: int(portion.cases[0].id))


def _units(cases: list[Case], pairs: list[Pair]) -> list[Portion]:
    """What stays on one node: compared cases, and those whose scaling is judged by each other."""
    unit_of: dict[str, Portion] = {}
    by_model: dict[str, Portion] = defaultdict(Portion)
    paired = {case_id for pair in pairs for case_id in pair}
    for case in cases:
        unit = unit_of[case.id] = by_model[identity(case.config.table, ONE_RANK)]
        unit.add(Portion([case], [], int(case.id not in paired)))
    for pair in pairs:
        unit, other = unit_of[pair[0]], unit_of[pair[1]]
        if other is not unit:
            unit.add(other)
            unit_of.update((case.id, unit) for case in other.cases)
        unit.add(Portion([], [pair], 1))
    return list(dict.fromkeys(unit_of.values()))


def _allot(groups: list[list[Portion]], most: int) -> list[int]:
    """How many jobs each group gets: one, and the rest where they shorten the run most."""
    counts = [1] * len(groups)
    sizes = [sum(unit.size for unit in group) for group in groups]
    for _ in range(min(most, sum(map(len, groups))) - len(groups)):
        divisible = (i for i, group in enumerate(groups) if counts[i] < len(group))
        counts[max(divisible, key=lambda i: sizes[i] / counts[i])] += 1
    return counts


def _deal(units: list[Portion], count: int) -> list[Portion]:
    """In the order ABBA, so that no portion gets the large end of every axis."""
    portions = [Portion() for _ in range(count)]
    for unit in sorted(units, key=lambda unit: -unit.size):
        smallest = min(portions, key=lambda portion: portion.size)
        smallest.add(unit)
        portions.remove(smallest)
        portions.insert(0, smallest)
    return portions
