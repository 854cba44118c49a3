"""Compares two cases under their load, until there is a verdict or the time is spent."""

from collections.abc import Sequence
from statistics import median

from benchtui.measuring.context import RunContext
from benchtui.measuring.events import ComparisonUpdated
from benchtui.measuring.scenarios.serving.loading import Loading
from benchtui.measuring.scenarios.steps.turns import there_or_back
from benchtui.preset.schema import Compare
from benchtui.results.session.model import Comparison
from benchtui.results.statistics.verdicts import Sides, judge_rounds


def compare_loads(
    context: RunContext, sides: Sequence[Loading], alpha: float, planned_rounds: int | None = None
) -> Comparison | None:
    """In alternating spells with the same arrivals. None if a side is saturated."""
    settings, measure, pace = (
        context.preset.compare or Compare(),
        context.preset.measure,
        context.pace,
    )
    earlier, rounds = [len(one.spells) for one in sides], 0

    def share_done(_: float) -> float:
        share = min(pace.action_s / settings.max_time, (rounds + 1) / measure.least_processes)
        return 0 if planned_rounds else share

    while True:
        started_s = pace.action_s
        for one in there_or_back(sides, rounds):
            if one.is_saturated:
                return None
            one.play(measure.seed + max(earlier) + rounds, share_done)
        rounds += 1
        if any(one.is_saturated for one in sides):
            return None
        base, new = (
            [s.latencies_s for s in one.spells[first:]]
            for one, first in zip(sides, earlier, strict=True)
        )
        if not all((*base, *new)):
            return None
        has_enough = rounds >= (planned_rounds or measure.least_processes)
        last = has_enough and (
            bool(planned_rounds) or 2 * pace.action_s - started_s > settings.max_time
        )
        ratios = [median(theirs) / median(ours) for ours, theirs in zip(base, new, strict=True)]
        ids = sides[0].side.case.id, sides[1].side.case.id
        found = judge_rounds(Sides(ids, base, new), ratios, settings.threshold, alpha, last=last)
        if last or (has_enough and found.verdict != "unclear"):
            return found
        context.emit(ComparisonUpdated(found, final=False))
