"""The file beside a running session that takes each result as one more line.

Rewriting the session after every case would cost the square of their number. The journal is
also the session's lock: whoever may write the session holds it, and the kernel frees it when
that process dies.
"""

import contextlib
import fcntl
import json
import os
import time
from pathlib import Path
from typing import Any, Self

import msgspec

from benchtui.results.session.case import CaseResult
from benchtui.results.session.migrations import current_version
from benchtui.results.session.model import Comparison
from benchtui.results.session.tuning import Tuning
from benchtui.session_locks import in_use, journal_path
from benchtui.system.locks import try_lock

_LOCK_ATTEMPTS = 200


class JournalLine(msgspec.Struct, omit_defaults=True):
    """One line, so that its changes are saved together or not at all."""

    started_at: str | None  # that of its session, and not of one that had the same name
    cases: list[CaseResult] = []
    merged: list[str] = []
    comparisons: list[Comparison] = []
    tuning: Tuning | None = None


class Journal:
    """The right to write a session. Raises `InputError` if another run has it, or `OSError`."""

    def __init__(self, session_path: Path) -> None:
        self.path = journal_path(session_path)
        for _ in range(_LOCK_ATTEMPTS):
            self._file = self.path.open("ab", buffering=0)
            if try_lock(self._file.fileno(), fcntl.LOCK_EX):
                # Its last holder may have removed it between our opening and our locking.
                if self.is_in_place:
                    return
            elif not try_lock(self._file.fileno(), fcntl.LOCK_SH):
                break
            # Only `is_held` takes a shared lock, and for an instant.
            self._file.close()
            time.sleep(0.005)
        self._file.close()
        raise in_use(session_path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(OSError):
            if self.is_in_place and self.path.stat().st_size == 0:
                self.path.unlink()
        self._file.close()

    @property
    def is_in_place(self) -> bool:
        try:
            return os.path.samestat(os.fstat(self._file.fileno()), self.path.stat())
        except OSError:
            return False

    def append(self, line: bytes) -> None:
        while line:
            line = line[self._file.write(line) :]
        os.fsync(self._file.fileno())

    def clear(self, mode: int) -> None:
        """Once the session holds all of it. The journal is then as private as the session."""
        self._file.truncate(0)
        with contextlib.suppress(OSError):
            os.fchmod(self._file.fileno(), mode | 0o600)


class _Case(msgspec.Struct):
    id: str


class _Sides(msgspec.Struct):
    baseline: str
    candidate: str


class _Outline(msgspec.Struct):
    """As much of a session or a line as folding needs, which is the same in every version."""

    started_at: str | None = None
    cases: list[_Case] = []
    merged: list[str] = []
    comparisons: list[_Sides] = []


def fold(session: dict[str, Any], lines: bytes) -> None:
    """Adds the journal to a session's table. Folding a line in twice does no harm."""
    started_at = msgspec.convert(session, _Outline).started_at
    cases = {case["id"]: case for case in session.get("cases", ())}
    comparisons = {_sides(found): found for found in session.get("comparisons", ())}
    # An earlier version's results can be checked only after their migration.
    shape = JournalLine if session["version"] == current_version() else _Outline
    for line in lines.split(b"\n"):
        try:
            table = json.loads(line)
            msgspec.convert(table, shape)
        except (ValueError, RecursionError):
            continue  # cut short by a kill or a full disk, so its cases are still pending
        if table.get("started_at") == started_at:
            cases.update((c["id"], c) for c in table.get("cases", ()) if c["id"] in cases)
            comparisons.update((_sides(found), found) for found in table.get("comparisons", ()))
            for case_id in table.get("merged", ()):
                cases.pop(case_id, None)
            if "tuning" in table:
                session["tuning"] = table["tuning"]
    session.update(cases=[*cases.values()], comparisons=[*comparisons.values()])


def _sides(comparison: dict[str, Any]) -> tuple[str, str]:
    return comparison["baseline"], comparison["candidate"]
