"""Converted models, kept between runs and shared by runs at once.

An entry is a folder that never changes. It is made under another name and then renamed, so a kill
leaves no half of one. A run holds a shared lock on each entry that it uses, and only an entry
that can be locked alone is removed.
"""

import contextlib
import fcntl
import os
import re
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec

from benchtui.errors import InputError
from benchtui.preset.values import parse_argument
from benchtui.spec.conversion import Made
from benchtui.spec.kinds import Size
from benchtui.system.locks import try_lock
from benchtui.user_files import user_path

FOLDER_VARIABLE, SIZE_VARIABLE = "BENCHTUI_CACHE", "BENCHTUI_CACHE_SIZE"
_DEFAULT_BYTES = 20 * 2**30
_RECORD = "entry.json"
_KEY_DIGITS = 16
_ENTRY = re.compile("[0-9a-f]{16}-[0-9a-f]{6}")
_UNFINISHED = re.compile("unfinished-([0-9a-f]{2})-.+")
_WAIT_S = 0.1


class Entry(msgspec.Struct, kw_only=True):
    title: str
    made: Made | None = None  # None for an original's answers, which are no model
    convert_s: float = 0.0
    files: dict[str, int] = {}  # their sizes
    folder: str = ""
    used_at: float = 0.0

    @property
    def name(self) -> str:
        return Path(self.folder).name

    @property
    def size_bytes(self) -> int:
        return sum(self.files.values())


def cache_folder() -> Path:
    import platformdirs

    chosen = os.environ.get(FOLDER_VARIABLE)
    root = user_path(chosen).absolute() if chosen else platformdirs.user_cache_path("benchtui")
    return root / "conversions"


def limit_bytes() -> int:
    """A value that cannot be read is refused when a run starts."""
    with contextlib.suppress(InputError):
        return checked_limit_bytes()
    return _DEFAULT_BYTES


def checked_limit_bytes() -> int:
    given = os.environ.get(SIZE_VARIABLE) or _DEFAULT_BYTES
    return int(parse_argument(SIZE_VARIABLE, Size(), given))


def list_entries() -> list[Entry]:
    """The last used first."""
    return sorted(filter(None, map(_read, _entry_folders())), key=lambda entry: -entry.used_at)


def clear() -> tuple[list[Entry], list[Entry]]:
    """Gives those that it removed, and those that a run is using."""
    before = list_entries()
    shrink(0)
    left = list_entries()
    return [entry for entry in before if entry.name not in {one.name for one in left}], left


def shrink(most_bytes: int) -> None:
    """Removes what is broken or was left by a kill, and then the least recently used."""
    entries = list_entries()
    for folder in set(_entry_folders()) - {Path(entry.folder) for entry in entries}:
        if not _read(folder):
            _remove(folder)
    for folder in _children():
        if stripe := _UNFINISHED.fullmatch(folder.name):
            with contextlib.suppress(OSError), _open_lock(stripe[1]) as lock:
                if try_lock(lock.fileno(), fcntl.LOCK_EX):
                    shutil.rmtree(folder)
    total = sum(entry.size_bytes for entry in entries)
    for entry in reversed(entries):
        if (total > most_bytes or not most_bytes) and _remove(Path(entry.folder)):
            total -= entry.size_bytes


class CacheUser:
    """One run. What it finds or makes stays until `release`."""

    def __init__(self) -> None:
        self._held = contextlib.ExitStack()
        self._has_added = False

    def find(self, key: str, accepts: Callable[[Entry], bool]) -> Entry | None:
        for folder in _entry_folders(key[:_KEY_DIGITS]):
            with contextlib.ExitStack() as attempt, contextlib.suppress(OSError):
                record = attempt.enter_context((folder / _RECORD).open("rb"))
                entry = _read(folder) if try_lock(record.fileno(), fcntl.LOCK_SH) else None
                if entry and accepts(entry):
                    self._held.enter_context(attempt.pop_all())
                    with contextlib.suppress(OSError):  # it may be another user's
                        os.utime(folder / _RECORD)
                    return entry
        return None

    def obtain(
        self,
        key: str,
        accepts: Callable[[Entry], bool],
        make: Callable[[Path], Entry],
        while_waiting: Callable[[], None],
    ) -> tuple[Entry, bool]:
        """The entry, and whether it was there. Of two runs, one makes it and the other waits."""
        if entry := self.find(key, accepts):
            return entry, True
        with _making(key[:2], while_waiting) as folder:
            if entry := self.find(key, accepts):
                return entry, True
            entry = make(folder)
            entry.files = {file.name: file.stat().st_size for file in folder.iterdir()}
            (folder / _RECORD).write_bytes(msgspec.json.encode(entry))
            record = self._held.enter_context((folder / _RECORD).open("rb"))
            try_lock(record.fileno(), fcntl.LOCK_SH)
            name = f"{key[:_KEY_DIGITS]}-{secrets.token_hex(3)}"
            entry.folder = str(folder.rename(folder.with_name(name)))
        self._has_added = True
        shrink(limit_bytes())
        return entry, False

    def release(self) -> None:
        self._held.close()
        if self._has_added:
            self._has_added = False
            shrink(limit_bytes())


@contextlib.contextmanager
def _making(stripe: str, while_waiting: Callable[[], None]) -> Iterator[Path]:
    """Keys share a few locks, since a lock's file can never be safely removed."""
    with _open_lock(stripe) as lock:
        while not try_lock(lock.fileno(), fcntl.LOCK_EX):
            while_waiting()
            time.sleep(_WAIT_S)
        for left_over in cache_folder().glob(f"unfinished-{stripe}-*"):
            shutil.rmtree(left_over, ignore_errors=True)
        folder = Path(tempfile.mkdtemp(prefix=f"unfinished-{stripe}-", dir=cache_folder()))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _open_lock(stripe: str) -> BinaryIO:
    (locks := cache_folder() / "locks").mkdir(parents=True, exist_ok=True)
    return (locks / stripe).open("ab")


def _children() -> list[Path]:
    try:
        return sorted(cache_folder().iterdir())
    except OSError:
        return []


def _entry_folders(start: str = "") -> list[Path]:
    return [one for one in _children() if one.name.startswith(start) and _ENTRY.fullmatch(one.name)]


def _read(folder: Path) -> Entry | None:
    """None unless it is whole."""
    try:
        entry = msgspec.json.decode((folder / _RECORD).read_bytes(), type=Entry)
        entry.folder, entry.used_at = str(folder), (folder / _RECORD).stat().st_mtime
        is_whole = all((folder / name).stat().st_size == n for name, n in entry.files.items())
    except (OSError, msgspec.DecodeError):
        return None
    return entry if is_whole else None


def _remove(folder: Path) -> bool:
    try:
        with (folder / _RECORD).open("ab") as record:
            if not try_lock(record.fileno(), fcntl.LOCK_EX):
                return False
            (folder / _RECORD).unlink()  # first, so that no run takes what is half removed
    except OSError:
        return False
    shutil.rmtree(folder, ignore_errors=True)
    return True
