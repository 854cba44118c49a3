"""A job's events on the shared file system: the job appends, and the submitter follows."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from benchtui.measuring import events
from benchtui.measuring.control import Control
from benchtui.measuring.events import Event, Phase
from benchtui.results.session.environment import Node
from benchtui.results.session.model import State

_WRITE_EVERY_S = 0.5
_WRITE_IN_AN_UNTIMED_STEP_EVERY_S = 5.0
_READ_BYTES = 16 * 2**20


class EventLine(msgspec.Struct, frozen=True, omit_defaults=True):
    """One line. Its events count together or not at all, like a comparison and its results."""

    events: list[Event] = []
    node: Node | None = None  # in the first line
    state: State | None = None  # in the last


_DECODER = msgspec.json.Decoder(EventLine)


def is_lasting(event: Event) -> bool:
    """Whether it changes the session."""
    is_verdict = isinstance(event, events.ComparisonUpdated) and event.final
    return is_verdict or isinstance(event, events.CaseFinished | events.CasesMerged)


class EventWriter:
    """Holds events back while steps are timed, and writes them between two blocks."""

    def __init__(self, path: Path, node: Node, control: Control) -> None:
        """Raises `FileExistsError` if the job has run before."""
        path.open("x").close()
        self._path = path
        self._control = control
        self._held: list[Event] = []
        self._phase: Phase | None = None
        self._written_at = 0.0
        self._is_batching = False
        self._write(node=node)

    def add(self, event: Event) -> None:
        self._held.append(event)
        if isinstance(event, events.PhaseChanged):
            self._phase = event.phase
        if not self._is_batching and self._is_due(event):
            self._write()

    @contextlib.contextmanager
    def at_once(self) -> Iterator[None]:
        self._is_batching = True
        try:
            yield
        finally:
            self._is_batching = False
        if self._held:
            self._write()

    def end(self, state: State) -> None:
        self._write(state=state)

    def _is_due(self, event: Event) -> bool:
        waited_s = time.monotonic() - self._written_at
        match event:
            case events.Progress() | events.DownloadProgress():
                return waited_s >= _WRITE_EVERY_S
            case events.Samples():
                return False
            case events.PhaseChanged():
                return event.phase != "timing"
            # These come while the worker is busy.
            case events.Telemetry() | events.Log() | events.RunWarning() if self._phase == "timing":
                return False
            case events.Telemetry() | events.Log() if self._phase in ("first_step", "warmup"):
                return waited_s >= _WRITE_IN_AN_UNTIMED_STEP_EVERY_S
        return True

    def _write(self, node: Node | None = None, state: State | None = None) -> None:
        if self._control.stopping:
            # Whatever ends now was cut short, and only the submitter can find out by what.
            self._held = [event for event in self._held if not is_lasting(event)]
        entry, self._held = EventLine(self._held, node, state), []
        # NFS shows other machines a file as it was last closed, and has then nothing left to send.
        with self._path.open("ab") as file:
            file.write(msgspec.json.encode(entry) + b"\n")
            if state or any(map(is_lasting, entry.events)):
                file.flush()
                os.fsync(file.fileno())
        self._written_at = time.monotonic()


class EventReader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0

    def read(self, *, last: bool = False) -> Iterator[EventLine]:
        """The whole lines that are new. Until the `last` read, a gap in the file may yet fill."""
        while lines := self._next_lines():
            for line in lines:
                if not line.endswith(b"\n") or (b"\0" in line and not last):
                    return
                self._offset += len(line)
                try:
                    entry = _DECODER.decode(line)
                except (msgspec.DecodeError, UnicodeDecodeError):
                    continue  # its cases stay unfinished, and are marked when the job ends
                yield entry

    def _next_lines(self) -> list[bytes]:
        try:
            with self._path.open("rb") as file:
                file.seek(self._offset)
                return file.readlines(_READ_BYTES)
        except OSError:
            return []
