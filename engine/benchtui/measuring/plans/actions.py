"""What a plan can ask for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from benchtui.measuring.plans.standing import Standing
from benchtui.spec.refusal import Refusal


@dataclass(frozen=True)
class Drop:
    """End cases with a status and a reason, and without measuring them."""

    reasons: Mapping[str, Refusal]  # by case id


@dataclass(frozen=True)
class Measure:
    """Give these cases their numbers, in turns. Any but the first may be left for later."""

    case_ids: Sequence[str]
    later: int = 0  # the measuring actions that are expected after this one


@dataclass(frozen=True)
class Compare:
    """Measure two cases in turns, and judge the candidate against the baseline."""

    baseline: str
    candidate: str
    alpha: float  # the error rate of its verdict
    later: int = 0


@dataclass(frozen=True)
class Estimate:
    """Work out this case's memory, and measure nothing."""

    case_id: str
    later: int = 0


@dataclass(frozen=True)
class Search:
    """Race these cases, and measure the best again against the session's first."""

    case_ids: Sequence[str]


Action = Drop | Measure | Compare | Estimate | Search
# Each action is carried out before the next is drawn, so the standing is always up to date. As a
# plan depends on nothing else, to resume a run is to start its plan on the saved standing.
Plan = Callable[[Standing], Iterator[Action]]
