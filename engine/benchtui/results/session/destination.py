"""Chooses where a new session goes."""

import contextlib
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from benchtui.errors import InputError
from benchtui.preset.secrets import redact
from benchtui.results.session.journal import Journal
from benchtui.session_locks import check_not_in_use, journal_path

DEFAULT_FOLDER = Path("benchtui-sessions")
SUFFIXES = (".json", ".toml")


def claim(name: str) -> Path:
    """Leaves an empty file in the default folder, for a run or a save that comes later."""
    path = _default_path(name)
    with _writing(path), Journal(path):
        path.open("a").close()
    return path


def choose_path(path: Path | None, name: str, *, force: bool = False) -> Path:
    """Where a new session may go, or why it cannot. Nothing appears there until it is whole."""
    if path is None:
        return _default_path(name)
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"A session is saved as .json or .toml, and {path} is neither.")
    check_not_in_use(path)
    with _writing(path):
        with contextlib.suppress(FileExistsError):
            path.parent.mkdir(parents=True)
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a regular file. Choose another --output.")
        if path.exists() and not force:
            is_cut_short = journal_path(path).exists()
            resume = " Its run was cut short, and --resume finishes it." if is_cut_short else ""
            raise InputError(
                f"{path} already exists. Choose another --output, or add --force.{resume}"
            )
        journal_path(path).open("a").close()
    return path


def _default_path(name: str) -> Path:
    # The name is the user's text, and must not steer the path.
    slug = re.sub(r"[^\w-]+", "-", redact(name)).strip("-")[:40] or "session"
    stem = f"{datetime.now():%Y-%m-%d_%H%M%S}-{slug}"
    path, number = DEFAULT_FOLDER / f"{stem}.json", 1
    with _writing(path):
        DEFAULT_FOLDER.mkdir(exist_ok=True)
        while True:
            if not path.exists():
                # Of two runs that start in the same second, only one can make the journal.
                with contextlib.suppress(FileExistsError):
                    journal_path(path).open("x").close()
                    return path
            number += 1
            path = DEFAULT_FOLDER / f"{stem}-{number}.json"


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Choose another folder, or --output."
        ) from None
