"""How far a run has come, and how long the rest may take."""

import time

from benchtui.measuring.events import Progress

_SHARE_TO_JUDGE_BY = 0.15  # of the first job, before which any estimate would be a guess


class Pace:
    """Counts jobs: a case on its own, or a comparison."""

    def __init__(self, jobs: int) -> None:
        self.jobs = jobs
        self._done = 0
        self._done_s = 0.0
        self._started_at = time.monotonic()
        self._share = 0.0

    def start_job(self) -> None:
        self._started_at, self._share = time.monotonic(), 0.0

    def finish_job(self) -> None:
        self._done += 1
        self._done_s += self.job_s

    def leave_out(self, seconds: float) -> None:
        """Imports and downloads happen once, and say nothing about the jobs to come."""
        self._started_at += seconds

    @property
    def job_s(self) -> float:
        return time.monotonic() - self._started_at

    def progress(self, case_id: str, share: float) -> Progress:
        self._share = share = max(self._share, min(1.0, share))
        this_s = self.job_s / share if share >= _SHARE_TO_JUDGE_BY else None
        known = self._done + (this_s is not None)
        remaining_s = None
        if known:
            typical_s = (self._done_s + (this_s or 0)) / known
            later = self.jobs - self._done - 1
            remaining_s = (1 - share) * (this_s or typical_s) + later * typical_s
        return Progress(case_id, share, (self._done + share) / self.jobs, remaining_s)
