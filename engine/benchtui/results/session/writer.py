"""Saves a session as it grows, at a cost in proportion to its size."""

import contextlib
import os
import shlex
import tempfile
from pathlib import Path
from typing import Self

import msgspec

from benchtui.errors import InputError, SaveError
from benchtui.results.session import store
from benchtui.results.session.journal import Journal, JournalLine
from benchtui.results.session.model import Session
from benchtui.results.session.unknown_fields import Unknown, restore, split_unknown

# Each byte in the journal pays for this many in a rewrite, so rewrites grow geometrically apart.
_EARNED_PER_BYTE = 3
# With this much to start from, a short run's file is whole after every case.
_FIRST_CREDIT_BYTES = 2**20


class Writer:
    """Holds the file against other runs until its block ends."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._journal = Journal(path)
        except OSError as error:
            raise InputError(f"Cannot write beside {path}: {error.strerror}.") from None
        self._credit_bytes = _FIRST_CREDIT_BYTES
        self._file_bytes = 0
        self._has_unsaved = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._journal.__exit__()

    def begin(self, session: Session) -> None:
        try:
            self._rewrite(session)
        except SaveError as error:
            raise InputError(f"{error} Nothing ran.") from None

    def add(self, session: Session, entry: JournalLine) -> None:
        """The session already holds the entry. Raises `SaveError` if the disk does not."""
        table = store.to_table(entry)
        restore(table, Unknown(inside=split_unknown(session)[1].inside))
        line = msgspec.json.encode(table) + b"\n"
        if not self._has_unsaved and self._journal.is_in_place:
            with contextlib.suppress(OSError):
                self._journal.append(line)
                self._credit_bytes += _EARNED_PER_BYTE * len(line)
                if self._credit_bytes >= self._file_bytes:
                    self._credit_bytes -= self._file_bytes
                    # There may be room for a line, and none for a second copy of the session.
                    with contextlib.suppress(SaveError):
                        self._rewrite(session)
                return
        self._has_unsaved = True
        self._rewrite(session)

    def end(self, session: Session) -> None:
        """Leaves one plain file. If it cannot, the `SaveError` says where the results are."""
        try:
            self._rewrite(session)
        except SaveError as error:
            raise SaveError(f"{error} {self._whereabouts(session)}") from None

    def _rewrite(self, session: Session) -> None:
        self._file_bytes = store.rewrite(session, self.path, self._journal)
        self._has_unsaved = False

    def _whereabouts(self, session: Session) -> str:
        if not self._has_unsaved and self._journal.is_in_place:
            return (
                f"The results are safe in {self._journal.path.name} beside it. Once that is "
                f"fixed: benchtui run --resume {shlex.quote(str(self.path))}"
            )
        if copy := _rescue(session, self.path):
            return f"The whole session is in {copy}, which --resume can finish."
        return "The cases that ended since the last save are not on the disk."


def _rescue(session: Session, path: Path) -> Path | None:
    """Saves the session in a folder that may be on another disk."""
    import platformdirs

    for folder in (platformdirs.user_state_path("benchtui") / "rescued", None):
        with contextlib.suppress(OSError):
            if folder:
                folder.mkdir(parents=True, exist_ok=True)
            descriptor, name = tempfile.mkstemp(path.suffix, f"{path.stem[:80]}-", folder)
            os.close(descriptor)
            try:
                store.save(session, Path(name))
                return Path(name)
            except SaveError:
                Path(name).unlink()
    return None
