"""Tells whether a run is writing a file, so that nothing else replaces it."""

import os
from pathlib import Path

from benchtui.errors import InputError
from benchtui.system.locks import is_held

_SUFFIX = ".journal"


def journal_path(session_path: Path) -> Path:
    """Whoever may write the session holds a lock on this file."""
    return Path(os.path.realpath(session_path) + _SUFFIX)


def in_use(path: Path) -> InputError:
    return InputError(f"Another benchtui run is writing {path}. Wait for it to end, or stop it.")


def check_not_in_use(path: Path) -> None:
    """Raises `InputError` for a running session, and for its journal."""
    session = Path(os.path.realpath(path).removesuffix(_SUFFIX))
    if is_held(journal_path(session)):
        raise in_use(path)
