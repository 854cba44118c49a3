"""How a case ends early: by the user's wish, or by a fault."""

import traceback
from collections.abc import Callable

from benchtui.spec.refusal import FailureStatus, Refusal


class CaseEnded(Refusal):
    """The case will get no number. The engine raises it, with any status."""

    def __init__(self, status: FailureStatus, reason: str, hint: str) -> None:
        super().__init__(reason, hint)
        self.status = status
        self.log = ""  # of a process that worked for the case, and was not its own


class OwnFault(CaseEnded):
    """A model can make a worker report nonsense, and even a bug of ours must spare the rest."""

    def __init__(self, error: Exception) -> None:
        reason = f"benchtui could not measure it: {type(error).__name__}: {error}"
        super().__init__("failed", reason, "The case's log has the traceback. Please report it.")
        self.traceback = "".join(traceback.format_exception(error))


class Control:
    """Plain flags, so that a signal handler or another thread may set them."""

    def __init__(self) -> None:
        self.stopping = False
        self.skipping = False
        self.skipped_id: str | None = None
        self.limit: Callable[[str], None] = lambda _: None  # may end the case that is at work

    def stop(self) -> None:
        self.stopping = True

    def skip(self, case_id: str | None = None) -> None:
        """By default, whichever case is running."""
        self.skipped_id, self.skipping = case_id, True

    def check(self, case_id: str | None = None) -> None:
        if self.stopping or (self.skipping and self.skipped_id in (None, case_id)):
            reason = "The run was stopped." if self.stopping else "The case was skipped."
            raise CaseEnded("cancelled", reason, "Resume the session to measure it.")
        if case_id is not None:
            self.limit(case_id)
