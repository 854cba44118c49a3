"""Keeps a run's session up to date, in memory and on the disk."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator
from datetime import datetime

from msgspec.structs import replace

from benchtui.errors import SaveError
from benchtui.measuring import events
from benchtui.measuring.code_changes import CodeVersions
from benchtui.measuring.control import Control
from benchtui.measuring.events import Event, Listener
from benchtui.preset.schema import Preset
from benchtui.preset.secrets import Secrets
from benchtui.results.comparison.gates import session_gate
from benchtui.results.session.case import CaseResult
from benchtui.results.session.journal import JournalLine
from benchtui.results.session.model import Session, State
from benchtui.results.session.unknown_fields import split_unknown
from benchtui.results.session.writer import Writer
from benchtui.spec.warnings import Notice


class Recorder:
    """Saves before it tells the listener, so that what the user has seen is on the disk."""

    def __init__(
        self,
        session: Session,
        writer: Writer | None,
        listener: Listener,
        control: Control,
        secrets: Secrets,
    ) -> None:
        self.session = session
        self.output = writer.path if writer else None
        self.notices: list[Notice] = []  # for each case that gets its number in this run
        self.code_versions = CodeVersions(session.cases)
        self._writer = writer
        self._listener = listener
        self._control = control
        self._secrets = secrets
        self._measured_earlier = {case.id for case in session.cases if case.status == "ok"}
        self._held: list[Event] | None = None
        self._error: str | None = None

    def start(self) -> None:
        if self._writer and self.session.state == "running":
            self._writer.begin(self.session)
        copy, _ = split_unknown(self.session)
        copy.cases, copy.comparisons = list(copy.cases), list(copy.comparisons)
        path = os.fsencode(self.output).decode(errors="replace") if self.output else None
        self._listener(events.RunStarted(copy, path))

    def emit(self, event: Event) -> None:
        event = self._as_recorded(event)
        if self._held is None:
            self._record([event])
        else:
            self._held.append(event)

    @contextlib.contextmanager
    def at_once(self) -> Iterator[None]:
        """A kill finds all the events from inside this block saved, or none."""
        if self._held is not None:  # inside another
            yield
            return
        held: list[Event] = []
        self._held = held
        try:
            yield
        finally:
            self._held = None
            self._record(held)

    def finish(self, state: State, preset: Preset) -> None:
        session = self.session
        if session.state == "running":
            gate = session_gate(replace(session, state=state), preset)
            events.apply(session, events.RunFinished(state, now(), gate=gate))
            try:
                if self._writer:
                    self._writer.end(session)
            except SaveError as error:
                self._error = str(error)
        self._listener(
            events.RunFinished(
                session.state, session.finished_at or now(), self._error, session.gate
            )
        )

    def _record(self, batch: list[Event]) -> None:
        changes = [event for event in batch if events.apply(self.session, event)]
        try:
            if changes and self._writer:
                self._writer.add(self.session, _entry(self.session, changes))
        except SaveError as error:
            self._error = f"{error} The run stopped, so that no more is measured and lost."
            self._control.stop()
        try:
            for event in batch:
                self._listener(event)
        except Exception:
            self._control.stop()  # or the scheduler would lay it on the case
            raise

    def _checked(self, result: CaseResult) -> CaseResult:
        if result.status != "ok":
            self.code_versions.forget(result.id)
            return result
        if result.id in self._measured_earlier:
            return result
        result = replace(result, warnings=[*result.warnings, *self.notices])
        return self.code_versions.checked(result)

    def _as_recorded(self, event: Event) -> Event:
        match event:
            case events.PhaseChanged():
                return replace(event, config=self._secrets.hide(event.config))
            case events.Log():
                return replace(event, text=self._secrets.redact(event.text))
            case events.RunWarning():
                return replace(event, message=self._secrets.redact(event.message))
            case events.CasesMerged(case_ids):
                for case_id in case_ids:
                    self.code_versions.forget(case_id)
            case events.CaseFinished(result):
                return events.CaseFinished(without_secrets(self._checked(result), self._secrets))
        return event


def without_secrets(case: CaseResult, secrets: Secrets) -> CaseResult:
    redact = secrets.redact
    return replace(
        case,
        config=secrets.hide(case.config),
        added_as=secrets.hide(case.added_as),
        reason=case.reason and redact(case.reason),
        hint=case.hint and redact(case.hint),
        log=case.log and redact(case.log),
        revision=case.revision and replace(case.revision, subject=redact(case.revision.subject)),
        lines=[dataclasses.replace(line, source=redact(line.source)) for line in case.lines],
        warnings=[dataclasses.replace(w, message=redact(w.message)) for w in case.warnings],
    )


def now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def _entry(session: Session, changes: list[Event]) -> JournalLine:
    entry = JournalLine(session.started_at)
    for event in changes:
        match event:
            case events.CaseFinished(result):
                entry.cases.append(result)
            case events.CasesMerged(case_ids):
                entry.merged += case_ids
            case events.ComparisonUpdated(comparison):
                entry.comparisons.append(comparison)
            case events.TuningChanged(tuning):
                entry.tuning = tuning
    return entry
