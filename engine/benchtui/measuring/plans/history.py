"""Finds where a line of commits changed: pair by pair if it is short, and else by bisection."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

from benchtui.measuring.plans.actions import Action, Compare, Drop, Measure
from benchtui.measuring.plans.standing import Standing
from benchtui.measuring.plans.sweep import drop_unsupported
from benchtui.preset.pairs import Pair, lines_of
from benchtui.results.session.model import Comparison
from benchtui.results.statistics.verdicts import error_rate
from benchtui.spec.refusal import Pruned

_LONGEST_WALKED = 12
_FIRST_SPANS = 4  # so that a loss and a later gain seldom hide each other
_MOST_OF_IT = 2 / 3
_PASSED_OVER = Pruned("No change was found across it, so it was not measured.", "Narrow the range.")

Span = tuple[int, int]  # places in a line


def history(standing: Standing) -> Iterator[Action]:
    yield from drop_unsupported(standing)
    searches = [
        _Search(standing, ids) for ids in lines_of(standing.preset, standing.cases.values())
    ]
    later = sum(search.expected for search in searches)
    alpha = error_rate(later, gated=True)  # any one false change would blame a commit
    later -= len(standing.compared)
    for search in searches:
        while pair := search.next_pair():
            yield Compare(pair.baseline, pair.candidate, alpha, later := max(0, later - 1))
            search.pass_over_skipped(pair)
        left = list(filter(standing.is_pending, search.ids))
        if len(left) == 1 and not any(map(standing.has_number, search.ids)):
            yield Measure(left, later)
        elif left:
            yield Drop(dict.fromkeys(left, _PASSED_OVER))


class _Search:
    def __init__(self, standing: Standing, ids: Sequence[str]) -> None:
        self.ids = ids
        self._standing = standing
        self._skipped: set[str] = set()

    @property
    def expected(self) -> int:
        """The comparisons that one change takes."""
        if (count := len(self.ids)) <= _LONGEST_WALKED:
            return count - 1
        return _FIRST_SPANS + 2 * math.ceil(math.log2(count / _FIRST_SPANS))

    def next_pair(self) -> Pair | None:
        wanted = map(self._pair, self._wanted())
        return next((pair for pair in wanted if pair not in self._standing.compared), None)

    def pass_over_skipped(self, pair: Pair) -> None:
        if pair not in self._standing.compared and all(map(self._standing.can_run, pair)):
            self._skipped.add(
                pair.candidate if self._standing.has_number(pair.baseline) else pair.baseline
            )

    def _wanted(self) -> Iterator[Span]:
        """Each has been compared before the next is drawn."""
        alive, last = self._alive(-1, len(self.ids)), len(self.ids) - 1
        if len(alive) < 2:
            return
        cuts = alive
        if len(self.ids) > _LONGEST_WALKED:
            evenly = (last * part / _FIRST_SPANS for part in range(_FIRST_SPANS + 1))
            cuts = sorted({_nearest(alive, place) for place in evenly})
        spans = list(pairwise(cuts))
        yield from spans
        changed = [span for span in spans if self._found(span).has_changed]
        if all(self._found(span).verdict != "slower" for span in changed):
            yield (whole := (alive[0], alive[-1]))  # many small losses may add up
            changed = self._to_follow(spans, whole) if self._found(whole).has_changed else changed
        for span in changed:
            yield from self._inside(span)

    def _inside(self, span: Span) -> Iterator[Span]:
        if between := self._alive(*span):
            middle = _nearest(between, sum(span) / 2)
            halves = [(span[0], middle), (middle, span[1])]
            yield from halves
            for half in self._to_follow(halves, span):
                yield from self._inside(half)

    def _to_follow(self, parts: list[Span], whole: Span) -> list[Span]:
        """Noise may leave unclear the part that holds most of a change."""
        change = math.log(self._found(whole).ratio) or math.inf
        return [part for part in parts if self._found(part).has_changed] or [
            part
            for part in parts
            if self._found(part).verdict == "unclear"
            and math.log(self._found(part).ratio) / change > _MOST_OF_IT
        ][:1]

    def _alive(self, after: int, before: int) -> list[int]:
        can_run, ids = self._standing.can_run, self.ids
        return [
            n for n in range(after + 1, before) if can_run(ids[n]) and ids[n] not in self._skipped
        ]

    def _pair(self, span: Span) -> Pair:
        return Pair(self.ids[span[0]], self.ids[span[1]])

    def _found(self, span: Span) -> Comparison:
        return self._standing.compared[self._pair(span)]


def _nearest(places: Sequence[int], wanted: float) -> int:
    return min(places, key=lambda place: abs(place - wanted))
