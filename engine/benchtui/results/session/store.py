"""Reads and writes sessions, as JSON or TOML."""

import contextlib
import gc
import json
import os
import re
import stat
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from benchtui.errors import InputError, SaveError
from benchtui.results.session.journal import Journal, fold
from benchtui.results.session.migrations import current_version, upgrade
from benchtui.results.session.model import FORMAT, Session
from benchtui.results.session.unknown_fields import carrying_unknown, restore, split_unknown
from benchtui.session_locks import journal_path
from benchtui.system.locks import is_held
from benchtui.user_files import read_text

MAX_BYTES = 512 * 2**20


def to_table(record: object) -> Any:
    """Plain data with the unknown values left out, since TOML has no null."""
    if not isinstance(record, Session):
        return _without_nulls(msgspec.to_builtins(record))
    session, unknown = split_unknown(record)
    table = _without_nulls(msgspec.to_builtins(session))
    restore(table, unknown)
    return table


def to_json(record: object) -> str:
    with _expressible():
        return msgspec.json.format(msgspec.json.encode(to_table(record)), indent=1).decode() + "\n"


def to_toml(record: object) -> str:
    import tomli_w

    with _expressible():
        return tomli_w.dumps(_without_nulls(to_table(record))).encode().decode()


def save(session: Session, path: Path) -> None:
    """Writes a whole session. Raises `SaveError`, or `InputError` if a run is writing there."""
    try:
        journal = Journal(path)
    except OSError as error:
        raise _unsaved(path, error) from None
    with journal:
        rewrite(session, path, journal)


def rewrite(session: Session, path: Path, journal: Journal) -> int:
    """Replaces the file in one step, so that a crash leaves the old session or the new.

    Empties the journal, and gives the file's size.
    """
    data = (to_toml(session) if path.suffix.lower() == ".toml" else to_json(session)).encode()
    target, draft = Path(os.path.realpath(path)), _draft_path(path)
    try:
        draft.unlink(missing_ok=True)
        with draft.open("xb") as file:
            with contextlib.suppress(OSError):
                os.fchmod(file.fileno(), stat.S_IMODE(target.stat().st_mode))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
        _sync_folder(target.parent)
        journal.clear(stat.S_IMODE(target.stat().st_mode))
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise _unsaved(path, error) from None
    return len(data)


def load(path: Path) -> Session:
    """The session, with the results that a running or killed run has in its journal."""
    # The journal comes first: if a rewrite falls between the two reads, the file holds it all.
    lines = _read_journal(path)
    with uncollected():
        return _session_in(path, _parse(path, read_text(path, MAX_BYTES, "a session")), lines)


@contextlib.contextmanager
def uncollected() -> Iterator[None]:
    """A large session is millions of objects with no cycle, which collections only walk over."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _session_in(path: Path, table: dict[str, Any], lines: bytes) -> Session:
    try:
        if lines and table.get("state") == "running":
            fold(table, lines)
        upgrade(table)
        session = msgspec.convert(table, Session)
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is damaged: {error}.") from None
    return carrying_unknown(session, table)


def is_in_use(path: Path) -> bool:
    """Whether a run is writing this session now. A killed run's is `running`, and is not."""
    return is_held(journal_path(path))


def delete(path: Path) -> None:
    """Removes a session, its journal and its own traces. Of a link, it removes the link."""
    try:
        if path.is_symlink():
            path.unlink()
            return
        with Journal(path) as journal:
            for file in (*_own_traces(path), path, _draft_path(path), journal.path):
                file.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot delete {path}: {error.strerror}.") from None


def trace_path(session: Path, case_id: str) -> Path:
    # Not .json, or every tool that lists sessions would trip over it.
    return session.with_name(f"{session.name}.case-{case_id}.trace")


def is_session(path: Path) -> bool:
    """Tells a session from a preset by its start, so that the right size limit applies."""
    if not path.is_file():
        return False
    with contextlib.suppress(OSError), path.open("rb") as file:
        start = file.read(4096).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \r\n\t")
        return start.startswith(b"{") or bool(re.search(rb"(?m)^format *= *.benchtui-s", start))
    return False


def _own_traces(path: Path) -> Iterator[Path]:
    """A case may name any file. One in a copy of a session names the original's trace."""
    with contextlib.suppress(InputError):
        for case in load(path).cases:
            with contextlib.suppress(ValueError):  # an id with a slash
                trace = trace_path(path, case.id)
                if case.trace == trace.name and os.path.isfile(trace):  # noqa: PTH113 (never raises)
                    yield trace


@contextlib.contextmanager
def _expressible() -> Iterator[None]:
    """Another program may have put anything in the fields that this one does not check."""
    try:
        yield
    except TypeError:
        raise InputError("A list in this session holds null, which TOML lacks. Use JSON.") from None
    except (UnicodeEncodeError, RecursionError) as error:
        raise InputError(f"This session is damaged, and cannot be written: {error}.") from None


def _from_json(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.MsgspecError, UnicodeError):
        return json.loads(text)  # which is slower, takes NaN, and names the line of a fault


def _parse(path: Path, text: str) -> dict[str, Any]:
    if not text or text.isspace():
        raise InputError(f"{path} is empty, so it is not a benchtui session.")
    is_json = bool(re.match(r"\s*\{", text))
    try:
        table = _from_json(text) if is_json else tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is cut short, or is not a benchtui session: {error}.") from None
    if table.get("format") != FORMAT:
        use = ", which must be TOML" if is_json else ": `benchtui run` runs it"
        advice = f" It looks like a preset{use}." if "matrix" in table else ""
        raise InputError(f"{path} is not a benchtui session.{advice}")
    if type(version := table.get("version")) is not int or version < 1:
        raise InputError(f"{path} is damaged: its version is not a whole number from 1.")
    if version > current_version():
        raise InputError(
            f"{path} has format version {version}, and this benchtui reads "
            f"version {current_version()}. Upgrade benchtui to open it."
        )
    return table


def _read_journal(path: Path) -> bytes:
    journal = journal_path(path)
    if not os.path.isfile(journal):  # noqa: PTH113 (never raises)
        return b""
    try:
        if journal.stat().st_size > MAX_BYTES:
            raise InputError(f"{journal} is over {MAX_BYTES >> 20} MiB, the limit for a session.")
        return journal.read_bytes()
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise InputError(f"Cannot read {journal}: {error.strerror}.") from None


def _draft_path(path: Path) -> Path:
    target = Path(os.path.realpath(path))
    return target.with_name(f".{target.name}.tmp")


def _sync_folder(folder: Path) -> None:
    """So that after a power cut the journal is never empty beside the old file."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _unsaved(path: Path, error: OSError) -> SaveError:
    return SaveError(f"Cannot save the session to {path}: {error.strerror}.")


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple) and value and not isinstance(value[0], float):
        return [_without_nulls(item) for item in value]
    return value
