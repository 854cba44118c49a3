"""Each candidate against its baseline, and by itself any case that has no other side."""

from collections import defaultdict
from collections.abc import Iterator

from benchtui.measuring.plans.actions import Action, Compare, Measure
from benchtui.measuring.plans.standing import Standing
from benchtui.measuring.plans.sweep import drop_unsupported
from benchtui.preset.pairs import Pair
from benchtui.results.statistics.verdicts import error_rate

Sides = tuple[str, ...]  # one case, or a baseline and a candidate


def compare(standing: Standing) -> Iterator[Action]:
    yield from drop_unsupported(standing)
    alpha = error_rate(standing.planned_comparisons, standing.preset.is_gated)
    queue = _in_order(standing)
    tried: set[Sides] = set()
    for index, planned in enumerate(queue, 1):
        sides, later = tuple(dict.fromkeys(map(standing.twin_of, planned))), len(queue) - index
        if sides in tried:
            continue
        tried.add(sides)
        if len(sides) == 2 and standing.needs_comparison(Pair(*sides)):
            yield Compare(sides[0], sides[1], alpha, later)
        else:
            yield from (Measure([i], later) for i in sides if standing.needs_number(i))


def _in_order(standing: Standing) -> list[Sides]:
    """A comparison takes its baseline's place."""
    paired: dict[str, list[Sides]] = defaultdict(list)
    for pair in standing.open_pairs():
        paired[pair.baseline].append(pair)
        paired.setdefault(pair.candidate, [])
    return [sides for case in standing.remaining() for sides in paired.get(case.id, [(case.id,)])]
