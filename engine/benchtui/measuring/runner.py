"""Runs a preset from start to end, or a session from where it stopped."""

from contextlib import nullcontext
from pathlib import Path

from benchtui.errors import InputError
from benchtui.measuring.context import RunContext, memory_limit_bytes
from benchtui.measuring.control import Control
from benchtui.measuring.environment import describe_environment
from benchtui.measuring.events import Listener, RunWarning
from benchtui.measuring.pace import Pace
from benchtui.measuring.recorder import Recorder, now
from benchtui.measuring.resuming import Earlier, Remainder, changes_since, find_remainder
from benchtui.measuring.scheduler import Scheduler
from benchtui.measuring.slurm.commands import lack_of_slurm
from benchtui.measuring.slurm.hardware import without_hardware
from benchtui.measuring.slurm.scheduler import SlurmScheduler
from benchtui.measuring.templates import Templates
from benchtui.preset.cases import Case
from benchtui.preset.placement import placed_cases
from benchtui.preset.schema import Preset
from benchtui.preset.secrets import Secrets, redact
from benchtui.results import store
from benchtui.results.session import CaseResult, Environment, Notice, Session, State
from benchtui.results.writer import Writer


def run_preset(
    preset: Preset,
    output: Path | None = None,
    on_event: Listener = lambda _: None,
    control: Control | None = None,
    templates: Templates | None = None,
) -> Session:
    """Measures the preset's cases. `output` comes from `store.claim`; without it nothing is saved.

    Pass `templates` to share their imports between runs. If the output cannot be written at the
    start, or another run has it, this raises `InputError`. A session that can no longer be saved
    ends the run, with the cause in `RunFinished.error`.
    """
    control = control or Control()
    with Writer(output) if output else nullcontext() as writer:
        _check_cluster(preset, output)
        cases, secrets = placed_cases(preset), Secrets(preset.to_table())
        session = _new_session(preset, cases, secrets)
        recorder = Recorder(session, writer, on_event, control, secrets)
        recorder.start()
        _measure(preset, cases, recorder, control, templates)
    return session


def resume_session(
    path: Path,
    on_event: Listener = lambda _: None,
    control: Control | None = None,
    *,
    retry: bool = False,
    templates: Templates | None = None,
) -> Session:
    """Runs the cases with no result, and the comparisons not yet made, into the same file.

    `retry` adds the cases that went wrong. A session that cannot be resumed raises `InputError`,
    and is left as it was.
    """
    control = control or Control()
    if not path.is_file():
        store.load(path)  # says why better than the journal could
    with Writer(path) as writer:
        session = store.load(path)
        remainder = find_remainder(session, path, retry=retry)
        preset, cases = remainder.preset, remainder.cases
        if cases:
            _check_cluster(preset, path)
        secrets = Secrets(preset.to_table())
        _reopen(session, remainder, secrets)
        recorder = Recorder(session, writer, on_event, control, secrets)
        recorder.start()
        if cases:
            _warn_of_changes(recorder, remainder)
        _measure(preset, cases, recorder, control, templates, remainder.earlier)
    return session


def _measure(
    preset: Preset,
    cases: list[Case],
    recorder: Recorder,
    control: Control,
    templates: Templates | None,
    earlier: Earlier | None = None,
) -> None:
    state: State = "interrupted"
    try:
        with nullcontext(templates) if templates else Templates() as running:
            context = RunContext(
                preset,
                recorder.emit,
                control,
                running,
                Pace(len(cases)),
                memory_limit_bytes(preset),
                recorder.output,
                at_once=recorder.at_once,
                earlier=earlier,
            )
            (SlurmScheduler if preset.slurm else Scheduler)(context, cases).run()
        if not control.stopping:
            state = "complete"
    finally:
        recorder.finish(state)


def _check_cluster(preset: Preset, output: Path | None) -> None:
    if preset.slurm and (lack := lack_of_slurm()):
        raise InputError(lack)
    if preset.slurm and output is None:
        raise InputError("Slurm jobs report through files beside the session. Give an output.")


def _environment(preset: Preset) -> Environment:
    """A login machine's hardware measures nothing, and each result names its own node's."""
    here = describe_environment(preset.folder)
    return without_hardware(here) if preset.slurm else here


def _new_session(preset: Preset, cases: list[Case], secrets: Secrets) -> Session:
    name, description = secrets.redact(preset.name), secrets.redact(preset.description)
    return Session(
        name=name,
        state="running",
        started_at=now(),
        preset_folder=redact(str(preset.folder)),
        preset=secrets.hide(preset.to_table() | {"name": name, "description": description}),
        environment=_environment(preset),
        cases=[CaseResult(id=case.id, config=secrets.hide(case.config)) for case in cases],
    )


def _reopen(session: Session, remainder: Remainder, secrets: Secrets) -> None:
    """A complete session with nothing left to do stays as it is."""
    if remainder.cases or remainder.merged or session.state != "complete":
        again = {
            case.id: CaseResult(id=case.id, config=secrets.hide(case.config))
            for case in remainder.cases
            if case.id not in remainder.earlier.results
        }
        merged = set(remainder.merged)
        session.cases = [again.get(c.id, c) for c in session.cases if c.id not in merged]
        session.state, session.finished_at = "running", None
        if remainder.preset.slurm:
            session.environment = without_hardware(session.environment)


def _warn_of_changes(recorder: Recorder, remainder: Remainder) -> None:
    if keys := ", ".join(remainder.ignored_keys):
        recorder.emit(RunWarning(f"This benchtui does not know {keys}, and runs without."))
    environment = _environment(remainder.preset)
    if changes := "; ".join(changes_since(recorder.session, environment, remainder.cases)):
        message = (
            f"The environment has changed since the session began: {changes}. "
            "For numbers that all compare, run the whole preset again."
        )
        recorder.emit(RunWarning(message))
        recorder.notices.append(Notice("environment_changed", message))
