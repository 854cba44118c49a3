"""Runs a preset from start to end, and keeps its session saved along the way."""

import copy
from contextlib import nullcontext
from datetime import datetime
from pathlib import Path

from benchtui.errors import SaveError
from benchtui.limits import available_memory_bytes
from benchtui.preset.cases import Case, planned_cases
from benchtui.preset.schema import Preset
from benchtui.results import store
from benchtui.results.session import CaseResult, Session, State
from benchtui.run import events
from benchtui.run.context import RunContext
from benchtui.run.control import Control
from benchtui.run.environment import describe_environment
from benchtui.run.events import Event, Listener, RunFinished, RunStarted
from benchtui.run.pace import Pace
from benchtui.run.scheduler import Scheduler
from benchtui.run.templates import Templates

_MEMORY_SHARE = 0.9


def run_preset(
    preset: Preset,
    output: Path | None = None,
    on_event: Listener = lambda _: None,
    control: Control | None = None,
    templates: Templates | None = None,
) -> Session:
    """Measures the preset's cases. `output` comes from `store.claim`; without it nothing is saved.

    Pass `templates` to share their imports between runs. A session that can no longer be saved
    ends the run, with the cause in `RunFinished.error`.
    """
    control = control or Control()
    cases = planned_cases(preset)
    recorder = _Recorder(_new_session(preset, cases), output, on_event, control)
    recorder.start()
    limit = preset.measure.memory_limit
    limit = int(_MEMORY_SHARE * available_memory_bytes()) if limit == "auto" else limit
    state: State = "interrupted"
    try:
        with nullcontext(templates) if templates else Templates() as running:
            pace = Pace(len(cases))
            context = RunContext(preset, recorder.emit, control, running, pace, limit, output)
            Scheduler(context, cases).run()
        if not control.stopping:
            state = "complete"
    finally:
        recorder.finish(state)
    return recorder.session


class _Recorder:
    """Saves before it tells the listener, so that what the user has seen is on the disk."""

    def __init__(
        self, session: Session, output: Path | None, listener: Listener, control: Control
    ) -> None:
        self.session = session
        self._output = output
        self._listener = listener
        self._control = control
        self._error: str | None = None

    def start(self) -> None:
        self._save()
        path = str(self._output) if self._output else None
        self._listener(RunStarted(copy.copy(self.session), path))

    def emit(self, event: Event) -> None:
        if events.apply(self.session, event):
            self._save()
        self._listener(event)

    def finish(self, state: State) -> None:
        finished_at = _now()
        events.apply(self.session, RunFinished(state, finished_at))
        self._save()
        self._listener(RunFinished(state, finished_at, self._error))

    def _save(self) -> None:
        try:
            if self._output is not None:
                store.save(self.session, self._output)
        except SaveError as error:
            self._error = f"{error} The run stopped, so that no more is measured and lost."
            self._control.stop()


def _new_session(preset: Preset, cases: list[Case]) -> Session:
    return Session(
        name=preset.name,
        state="running",
        started_at=_now(),
        preset_folder=str(preset.folder),
        preset=preset.to_table(),
        environment=describe_environment(preset.folder),
        cases=[CaseResult(id=case.id, config=case.config) for case in cases],
    )


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")
