"""How far a run has come, and how long the rest may take."""

from collections.abc import Callable

from benchtui.measuring.events import Progress

_SHARE_TO_JUDGE_BY = 0.15  # of the first action, before which any estimate would be a guess


class Pace:
    """Counts a plan's actions: cases on their own, or a comparison."""

    def __init__(self, now_s: Callable[[], float]) -> None:
        self._now_s = now_s
        self._later = 0
        self._done = 0
        self._done_s = 0.0
        self._started_s = now_s()
        self._share = 0.0
        self.is_open_ended = False  # the action's share is of a budget, which it need not use up

    def start_action(self, later: int) -> None:
        """`later` is how many the plan expects after this one."""
        self._started_s, self._share, self._later = self._now_s(), 0.0, later
        self.is_open_ended = False

    def finish_action(self) -> None:
        self._done += 1
        self._done_s += self.action_s

    def leave_out(self, seconds: float) -> None:
        """Imports and downloads happen once, and say nothing about the actions to come."""
        self._started_s += seconds

    @property
    def has_other_actions(self) -> bool:
        return bool(self._done or self._later)

    @property
    def action_s(self) -> float:
        return self._now_s() - self._started_s

    def progress(self, case_id: str, share: float) -> Progress:
        self._share = share = max(self._share, min(1.0, share))
        this_s = self.action_s / share if share >= _SHARE_TO_JUDGE_BY else None
        known = self._done + (this_s is not None)
        remaining_s = None
        if known and not self.is_open_ended:
            typical_s = (self._done_s + (this_s or 0)) / known
            remaining_s = (1 - share) * (this_s or typical_s) + self._later * typical_s
        run_share = (self._done + share) / (self._done + 1 + self._later)
        return Progress(case_id, share, run_share, remaining_s)
