"""A folder of sessions at a glance, read without their samples."""

import contextlib
import os
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from pathlib import Path

import msgspec

from benchtui.errors import InputError
from benchtui.results.session import destination, store
from benchtui.results.session.case import FAULTS, Status
from benchtui.results.session.migrations import current_version
from benchtui.results.session.model import FORMAT, Session, State


@dataclass(frozen=True)
class Listed:
    path: Path
    when: datetime  # the start of its run, or else the file's last change, in local time
    size_bytes: int = 0
    name: str = ""
    state: State | None = None
    statuses: Counter[Status] = field(default_factory=Counter)
    models: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    is_in_use: bool = False  # a killed run's state is `running` too
    source: str | None = None  # the tool that it was imported from
    problem: str | None = None  # why it cannot be read

    @property
    def unfinished(self) -> int:
        return self.statuses["pending"] + self.statuses["cancelled"]

    @property
    def faults(self) -> int:
        return sum(number for status, number in self.statuses.items() if status in FAULTS)


class _Config(msgspec.Struct):
    model: str | None = None
    device: str | None = None


class _Case(msgspec.Struct):
    config: _Config
    status: Status = "pending"
    device_name: str | None = None


class _Outline(msgspec.Struct):
    format: str
    version: int
    name: str
    state: State
    cases: list[_Case]
    started_at: str | None = None
    source: str | None = None


_OUTLINE = msgspec.json.Decoder(_Outline)


def list_sessions(folder: Path) -> list[Listed]:
    """Newest first. Raises `InputError` if the folder is there and cannot be read."""
    try:
        names = os.listdir(folder)  # noqa: PTH208 (far quicker for thousands)
    except FileNotFoundError:
        return []
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}.") from None
    paths = (folder / n for n in names if n[0] != "." and n.lower().endswith(destination.SUFFIXES))
    found = filter(None, map(_listed, paths))
    return sorted(found, key=lambda one: (one.when, one.path.name), reverse=True)


def _listed(path: Path) -> Listed | None:
    try:
        if not path.is_file():
            return None
        facts = path.stat()
    except OSError:
        return None  # deleted since
    key = (path, facts.st_mtime_ns, facts.st_size, Path.cwd())
    found = _read(*key)
    # A running session's newest cases are beside its file, which need not have changed.
    return _read.__wrapped__(*key) if found.state == "running" or found.problem else found


@lru_cache(maxsize=20_000)
def _read(path: Path, changed_ns: int, size_bytes: int, _cwd: Path) -> Listed:
    when = datetime.fromtimestamp(changed_ns / 1e9).astimezone()
    try:
        outline = _quick_outline(path, size_bytes) or _outline_of(store.load(path))
    except InputError as error:
        return Listed(path, when, size_bytes, problem=str(error))
    with contextlib.suppress(ValueError, OverflowError):
        when = datetime.fromisoformat(outline.started_at or "").astimezone()
    cases = outline.cases
    on = (c.device_name if c.config.device != "cpu" else "cpu" for c in cases if c.status == "ok")
    return Listed(
        path,
        when,
        size_bytes,
        outline.name,
        outline.state,
        statuses=Counter(case.status for case in cases),
        models=tuple(dict.fromkeys(filter(None, (case.config.model for case in cases)))),
        devices=tuple(dict.fromkeys(filter(None, on))),
        is_in_use=outline.state == "running" and store.is_in_use(path),
        source=outline.source,
    )


def _quick_outline(path: Path, size_bytes: int) -> _Outline | None:
    """None for anything out of the ordinary, which the store then reads or explains."""
    if size_bytes > store.MAX_BYTES:
        return None
    try:
        outline = _OUTLINE.decode(path.read_bytes())
    except (OSError, ValueError, RecursionError, msgspec.MsgspecError):
        return None
    is_plain = (outline.format, outline.version) == (FORMAT, current_version())
    return outline if is_plain and outline.state != "running" else None


def _outline_of(session: Session) -> _Outline:
    cases = [
        _Case(
            _Config(*(str(case.config.get(axis, "")) for axis in ("model", "device"))),
            case.status,
            case.device_name,
        )
        for case in session.cases
    ]
    facts = session.name, session.state, cases, session.started_at, session.source
    return _Outline(FORMAT, current_version(), *facts)
