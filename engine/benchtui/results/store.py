"""Reads and writes sessions, as JSON or TOML."""

import contextlib
import json
import os
import re
import tomllib
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from benchtui.errors import InputError, SaveError
from benchtui.preset.files import read_text
from benchtui.results.session import FORMAT, VERSION, Session

DEFAULT_FOLDER = Path("benchtui-sessions")
MAX_BYTES = 512 * 2**20
SUFFIXES = (".json", ".toml")


def to_table(record: object) -> Any:
    """Plain data with the unknown values left out, since TOML has no null."""
    return _without_nulls(msgspec.to_builtins(record))


def to_json(record: object) -> str:
    return msgspec.json.format(msgspec.json.encode(to_table(record)), indent=1).decode() + "\n"


def to_toml(record: object) -> str:
    import tomli_w

    return tomli_w.dumps(to_table(record))


def save(session: Session, path: Path) -> None:
    """Replaces the file in one step, so that a crash leaves the old session or the new."""
    text = to_toml(session) if path.suffix.lower() == ".toml" else to_json(session)
    target = path.resolve()
    draft = target.with_name(f".benchtui-{os.getpid()}.tmp")
    try:
        with draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise SaveError(f"Cannot save the session to {path}: {error.strerror}.") from None


def load(path: Path) -> Session:
    text = read_text(path, MAX_BYTES, "a session")
    try:
        table = json.loads(text) if text.lstrip().startswith("{") else tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is cut short, or is not a benchtui session: {error}.") from None
    if table.get("format") != FORMAT:
        advice = " It looks like a preset: `benchtui run` runs it." if "matrix" in table else ""
        raise InputError(f"{path} is not a benchtui session.{advice}")
    if table.get("version") != VERSION:
        raise InputError(
            f"{path} has format version {table.get('version')}, and this benchtui reads "
            f"version {VERSION}. Upgrade benchtui to open it."
        )
    try:
        return msgspec.convert(table, Session)
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is damaged: {error}.") from None


def is_session(path: Path) -> bool:
    """Tells a session from a preset by its start, so that the right size limit applies."""
    if not path.is_file():
        return False
    with contextlib.suppress(OSError), path.open("rb") as file:
        start = file.read(4096).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \r\n\t")
        return start.startswith(b"{") or bool(re.search(rb"(?m)^format *= *.benchtui-s", start))
    return False


def claim(path: Path | None, name: str, *, force: bool = False) -> Path:
    """Reserves the output file before anything runs, or says why it cannot be written."""
    if path is None:
        # The name is the user's text, and must not steer the path.
        slug = re.sub(r"[^\w-]+", "-", name).strip("-")[:40] or "session"
        stem = f"{datetime.now():%Y-%m-%d_%H%M%S}-{slug}"
        path, number = DEFAULT_FOLDER / f"{stem}.json", 1
        while not _create(path):
            number += 1
            path = DEFAULT_FOLDER / f"{stem}-{number}.json"
        return path
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"A session is saved as .json or .toml, and {path} is neither.")
    if not _create(path):
        if not path.is_file():
            raise InputError(f"{path} is not a regular file. Choose another --output.")
        if not force:
            raise InputError(f"{path} already exists. Choose another --output, or add --force.")
        if not os.access(path.resolve().parent, os.W_OK):
            raise InputError(f"Cannot write in {path.parent}. Choose another --output.")
    return path


def _create(path: Path) -> bool:
    try:
        with contextlib.suppress(FileExistsError):
            path.parent.mkdir(parents=True)
        path.open("x").close()
    except FileExistsError:
        return False
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Choose another folder, or --output."
        ) from None
    return True


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple) and value and not isinstance(value[0], float):
        return [_without_nulls(item) for item in value]
    return value
