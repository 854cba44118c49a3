"""Where a search for the best case stands."""

from typing import Literal

from msgspec import Struct

# `plain` if nothing beats the plain model, and `none` if nothing meets the requirements.
Outcome = Literal["racing", "better", "plain", "none"]
OUT_OF_TIME = "ran out of time"  # a cause in `Tuning.out`
# None of these axes changes an answer.
SIZES = ("batch_size", "threads", "replicas", "concurrency", "rate", "workers", "checkpointing")


class Contender(Struct, frozen=True, kw_only=True):
    """Its gain over the yardstick in the race, which flatters whichever leads."""

    case_id: str
    gain: float
    margin: float  # as a factor


class Tuning(Struct, frozen=True, kw_only=True):
    goal: str
    plain: str  # each of these is a case's id
    outcome: Outcome = "racing"
    winner: str | None = None
    ties: list[str] = []
    unproven: list[str] = []  # ahead of the winner, and not shown to meet the limits
    untried: str | None = None  # with no winner: it looked within the limits, and had no final
    frontier: list[str] = []
    nearest_miss: str | None = None
    contenders: list[Contender] = []  # the best so far first
    yardstick: str | None = None  # the plain model, or the last of them if it has no figure
    # The best of those out, which race again after a stop, in case the leader fails.
    beaten: list[str] = []
    out: dict[str, int] = {}  # how many have left the race, by cause
    rounds: int = 0
    spent_s: float = 0.0
    saved_to: str | None = None
