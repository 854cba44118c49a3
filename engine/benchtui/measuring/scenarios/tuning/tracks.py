"""How candidates run a lap, and how the winner is measured again: by steps, or under a load."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from statistics import fmean, median

from benchtui.measuring.context import RunContext
from benchtui.measuring.control import CaseEnded
from benchtui.measuring.plans.race import Score
from benchtui.measuring.scenarios.serving.comparison import compare_loads
from benchtui.measuring.scenarios.serving.loading import Loading
from benchtui.measuring.scenarios.steps import stopping
from benchtui.measuring.scenarios.steps.comparison import Comparing
from benchtui.measuring.scenarios.steps.intake import samples_in_a_step
from benchtui.measuring.scenarios.steps.interleaved import Interleaved, Listeners
from benchtui.measuring.scenarios.steps.measurements import Measurements
from benchtui.measuring.scenarios.steps.result import result_of
from benchtui.measuring.scenarios.steps.rounds import Rounds
from benchtui.measuring.scenarios.steps.stopping import Allowance
from benchtui.measuring.scenarios.steps.trial import Trial
from benchtui.results.session.case import CaseResult
from benchtui.results.session.model import Comparison
from benchtui.results.statistics.summary import ALPHA, median_uncertainty

Final = tuple[CaseResult, CaseResult, Comparison | None]  # the plain model's, and the candidate's
OnEnding = Callable[[Measurements, CaseEnded], None]  # returns if the rest are to go on

_FIRST_LAP_S, _LATER_LAP_S, _FEWEST_STEPS = 0.12, 0.3, 3
_FULL_SHARE = 0.5  # of the memory
_LAP_REQUESTS = 60


class Track(ABC):
    def __init__(
        self, context: RunContext, on_ending: OnEnding, on_progress: Callable[[str], None]
    ) -> None:
        assert context.preset.tune is not None
        self._context, self._goal = context, context.preset.tune.goal
        self._on_ending, self._on_progress = on_ending, on_progress

    @abstractmethod
    def lap(self, sides: Sequence[Measurements]) -> dict[str, Score]:
        """One fresh process for each. A side that must be timed in another way gets no score."""

    @abstractmethod
    def result(self, side: Measurements) -> CaseResult:
        """From its laps."""

    @abstractmethod
    def alone(self, side: Measurements) -> CaseResult:
        """Measured afresh. This and `final` raise `CaseEnded`."""

    @abstractmethod
    def final(self, plain: Measurements, side: Measurements, rounds: int) -> Final: ...

    def _score(self, samples_s: list[float], cost: float, peak_bytes: int | None) -> Score:
        if self._goal == "memory":
            return Score(math.log(peak_bytes or 1))
        return Score(math.log(cost), median_uncertainty(samples_s) / 2)


class Steps(Track):
    """It is also the `Rules` of its rounds."""

    def __init__(
        self, context: RunContext, on_ending: OnEnding, on_progress: Callable[[str], None]
    ) -> None:
        super().__init__(context, on_ending, on_progress)
        self._rounds = Rounds(context, self)

    def lap(self, sides: Sequence[Measurements]) -> dict[str, Score]:
        for side in sides:
            side.percentile_helpings = 0
            side.may_be_scouted = len(side.records) == 2 and side.case.model.kind == "builder"
        with self._rounds as rounds:
            rounds.play(sides)
        scores = {}
        for side in sides:
            if record := rounds.records(side).get(rounds.played - 1):
                # One stall can use up a lap, and must not be all that is known of it.
                short = max(0, _FEWEST_STEPS - len(record.samples_s))
                samples_s = [*record.warmup_s[::-1][:short], *record.samples_s]
                step_s = (fmean if side.rhythm.is_uneven else median)(samples_s)
                work = (
                    side.config.workers * samples_in_a_step(side)
                    if self._goal == "throughput"
                    else 1
                )
                # The spread of a pass over data is that of its lengths, and no noise.
                even_s = [step_s] if side.rhythm.steps else samples_s
                scores[side.case.id] = self._score(
                    even_s, step_s / work, record.findings.memory.peak_bytes
                )
        return scores

    def result(self, side: Measurements) -> CaseResult:
        return result_of(side, "told_apart")

    def alone(self, side: Measurements) -> CaseResult:
        results: list[CaseResult] = []
        Interleaved(
            self._context, [side], Listeners(lambda _: None, results.append, lambda _: ())
        ).measure()
        if results[0].status != "ok":
            raise side.ending or CaseEnded("failed", results[0].reason or "", results[0].hint or "")
        return results[0]

    def final(self, plain: Measurements, side: Measurements, rounds: int) -> Final:
        (found,) = Comparing(self._context, [plain, side], ALPHA, rounds).compare()
        return result_of(plain, "comparison"), result_of(side, "comparison"), found

    def admits(self, side: Measurements) -> bool:
        return True

    def has_room(self, last: Trial) -> bool:
        return last.worker.used_share() < _FULL_SHARE

    def takes_turns(self, trial: Trial) -> bool:
        return True

    def allowance(self, trial: Trial) -> Allowance:
        budget_s = max(
            _LATER_LAP_S if trial.side.records else _FIRST_LAP_S, _FEWEST_STEPS * trial.sample_s
        )
        return Allowance(budget_s, budget_s)

    def steps_over_data(self, step_s: float) -> int:
        return stopping.steps_over_data(step_s, _LATER_LAP_S, 4 * _LATER_LAP_S)

    def progress(self, side: Measurements, round_share: float) -> None:
        self._on_progress(side.case.id)

    def ended(self, side: Measurements, ending: CaseEnded) -> None:
        self._on_ending(side, ending)


class Loads(Track):
    """Under one load, the lowest latency is also the highest throughput."""

    def __init__(
        self, context: RunContext, on_ending: OnEnding, on_progress: Callable[[str], None]
    ) -> None:
        super().__init__(context, on_ending, on_progress)
        self._loadings: dict[Measurements, Loading] = {}
        self._laps = 0

    def lap(self, sides: Sequence[Measurements]) -> dict[str, Score]:
        scores, self._laps = {}, self._laps + 1
        for side in sides:
            loading = self._loadings.setdefault(side, Loading(self._context, side, _LAP_REQUESTS))
            self._on_progress(side.case.id)
            try:
                loading.play(self._laps, lambda _: 0)
                memory = self.result(side).memory
                if loading.is_saturated:
                    raise CaseEnded("pruned", "It cannot keep up with the load.", "")
            except CaseEnded as ending:
                self._on_ending(side, ending)
                continue
            latencies_s = loading.spells[-1].latencies_s
            peak_bytes = memory.peak_bytes if memory else None
            scores[side.case.id] = self._score(latencies_s, fmean(latencies_s), peak_bytes)
        return scores

    def result(self, side: Measurements) -> CaseResult:
        return self._loadings[side].result("told_apart")

    def alone(self, side: Measurements) -> CaseResult:
        return Loading(self._context, side).measure()

    def final(self, plain: Measurements, side: Measurements, rounds: int) -> Final:
        base, new = (Loading(self._context, one) for one in (plain, side))
        if found := compare_loads(self._context, [base, new], ALPHA, min(rounds, 4)):
            return base.result("comparison"), new.result("comparison"), found
        return base.measure(), new.measure(), None
