"""Runs a preset from start to end, or a session from where it stopped."""

from contextlib import closing, nullcontext
from pathlib import Path

from benchtui.machine.conversion_cache import checked_limit_bytes
from benchtui.machine.environment import describe_environment
from benchtui.measuring.code_changes import edited_since
from benchtui.measuring.context import Machine, RunContext
from benchtui.measuring.control import Control
from benchtui.measuring.data_store import DataStore, changed_data, checked_data
from benchtui.measuring.events import Listener, RunWarning
from benchtui.measuring.plans.standing import Standing
from benchtui.measuring.processes.local_machine import LocalMachine
from benchtui.measuring.recorder import Recorder, now, without_secrets
from benchtui.measuring.resuming import Resumption, changes_since, replay
from benchtui.measuring.scenarios.tuning.saving import checked_folder
from benchtui.measuring.scheduler import Scheduler
from benchtui.measuring.slurm import cluster
from benchtui.preset.cases import Case
from benchtui.preset.schema import Preset
from benchtui.preset.secrets import Secrets, redact
from benchtui.results.session import store
from benchtui.results.session.case import CaseResult
from benchtui.results.session.environment import Environment
from benchtui.results.session.model import Session, State
from benchtui.results.session.nodes import without_hardware
from benchtui.results.session.writer import Writer
from benchtui.spec.code_hashes import named
from benchtui.spec.warnings import Warn


def run_preset(
    preset: Preset,
    output: Path | None = None,
    on_event: Listener = lambda _: None,
    control: Control | None = None,
    machine: Machine | None = None,
) -> Session:
    """Measures the preset's cases. Without an `output`, nothing is saved.

    If the output cannot be written at the start, or another run has it, this raises `InputError`.
    A session that can no longer be saved ends the run, with the cause in `RunFinished.error`.
    """
    control = control or Control()
    checked_limit_bytes()
    checked_folder(preset)
    with Writer(output) if output else nullcontext() as writer:
        if not preset.runs_here:
            cluster.check(output)
        standing, secrets = Standing.at_start(preset), Secrets(preset.to_table())
        data = checked_data(standing)
        session = _new_session(standing, secrets)
        recorder = Recorder(session, writer, on_event, control, secrets)
        recorder.start()
        _measure(standing, data, recorder, control, machine)
    return session


def resume_session(
    path: Path,
    on_event: Listener = lambda _: None,
    control: Control | None = None,
    *,
    retry: bool = False,
    machine: Machine | None = None,
) -> Session:
    """Runs the cases with no result, and the comparisons not yet made, into the same file.

    `retry` adds the cases that went wrong. A session that cannot be resumed raises `InputError`,
    and is left as it was.
    """
    control = control or Control()
    checked_limit_bytes()
    if not path.is_file():
        store.load(path)  # says why better than the journal could
    with Writer(path) as writer:
        session = store.load(path)
        resumption = replay(session, path, retry=retry)
        standing = resumption.standing
        has_work = bool(standing.remaining())
        if has_work and not standing.preset.runs_here:
            cluster.check(path)
        secrets, data = Secrets(standing.preset.to_table()), checked_data(standing)
        # A complete session with nothing left to do stays as it is.
        if has_work or resumption.merged or session.state != "complete":
            _reopen(session, resumption, secrets)
        recorder = Recorder(session, writer, on_event, control, secrets)
        recorder.start()
        if has_work:
            _warn_of_changes(recorder, resumption, data)
        _measure(standing, data, recorder, control, machine, is_resumed=True, retry=retry)
    return session


def _measure(
    standing: Standing,
    data: DataStore,
    recorder: Recorder,
    control: Control,
    machine: Machine | None,
    *,
    is_resumed: bool = False,
    retry: bool = False,
) -> None:
    state: State = "interrupted"
    try:
        with nullcontext(machine) if machine else LocalMachine() as running, closing(data):
            context = RunContext(
                standing.preset,
                recorder.emit,
                control,
                running,
                data,
                recorder.output,
                recorder.at_once,
            )
            if standing.preset.runs_here:
                Scheduler(context, standing).run()
            else:
                cluster.run(context, standing, is_resumed=is_resumed, retry=retry)
        if not control.stopping:
            state = "complete"
    finally:
        recorder.finish(state, standing.preset)


def _environment(preset: Preset) -> Environment:
    """A login machine's hardware measures nothing, and each result names its own node's."""
    here = describe_environment(preset.folder)
    return here if preset.runs_here else without_hardware(here)


def _pending(case: Case, secrets: Secrets) -> CaseResult:
    return CaseResult(id=case.id, config=secrets.hide(case.config.table))


def _new_session(standing: Standing, secrets: Secrets) -> Session:
    preset = standing.preset
    name, description = secrets.redact(preset.name), secrets.redact(preset.description)
    return Session(
        name=name,
        state="running",
        started_at=now(),
        preset_folder=redact(str(preset.folder)),
        preset=secrets.hide(preset.to_table() | {"name": name, "description": description}),
        environment=_environment(preset),
        cases=[_pending(case, secrets) for case in standing.cases.values()],
    )


def _reopen(session: Session, resumption: Resumption, secrets: Secrets) -> None:
    standing = resumption.standing
    # An earlier release may have saved in clear what this one hides in the new cases.
    session.preset = secrets.hide(session.preset)
    session.cases = [
        _pending(standing.cases[case.id], secrets)
        if standing.is_pending(case.id)
        else without_secrets(case, secrets)
        for case in session.cases
        if case.id not in standing.twins
    ]
    session.state, session.finished_at, session.gate = "running", None, None
    if not standing.preset.runs_here:
        session.environment = without_hardware(session.environment)


def _warn_of_changes(recorder: Recorder, resumption: Resumption, data: DataStore) -> None:
    if keys := ", ".join(resumption.ignored_keys):
        recorder.emit(RunWarning(f"This benchtui does not know {keys}, and runs without."))
    standing = resumption.standing
    changes = changes_since(recorder.session, _environment(standing.preset))
    if edited := edited_since(standing, recorder.session.started_at):
        changes.append(f"{named(edited)} {'was' if len(edited) == 1 else 'were'} edited")
        recorder.code_versions.announced.update(edited)
    changes += (f"{name} is not the data that it was" for name in changed_data(standing, data))
    if changes:
        notice = Warn.ENVIRONMENT_CHANGED.notice(changes="; ".join(changes))
        recorder.emit(RunWarning(notice.message))
        recorder.notices.append(notice)
