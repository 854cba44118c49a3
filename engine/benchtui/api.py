"""What `import benchtui` offers. The command line is built on it."""

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import structs

from benchtui.errors import InputError, SaveError
from benchtui.measuring.control import Control
from benchtui.opening import open_preset
from benchtui.preset.cases import planned_cases
from benchtui.preset.gate_texts import gated_figures, required
from benchtui.preset.problems import Problems
from benchtui.preset.schema import Compare, Preset, Tune
from benchtui.preset.validation import check_excludes, validate, without_unknown_settings
from benchtui.preset.values import parse_argument
from benchtui.results.comparison.gates import gated_by, session_gate
from benchtui.results.comparison.matching import SessionComparison, compare_sessions
from benchtui.results.session import destination, store
from benchtui.results.session.model import Session
from benchtui.results.statistics.requirements import with_requirements
from benchtui.spec.kinds import Fraction
from benchtui.user_files import user_path

if TYPE_CHECKING:
    from benchtui.machine.conversion_cache import Entry
    from benchtui.measuring.events import Event, Listener
    from benchtui.results.importing.saving import Import
    from benchtui.results.selftest import SelfTest

PathName = str | os.PathLike[str]


def run(
    preset: PathName | Mapping[str, Any] | Preset,
    *,
    output: PathName | None = None,
    force: bool = False,
    on_event: "Listener | None" = None,
    control: Control | None = None,
) -> Session:
    """Measures a preset, and gives its session. A case that fails is a result, not an error.

    `preset` is a name, a file, a saved session to repeat, or a dict of a preset's tables. The
    session is saved as each case ends: to `output`, or else under ./benchtui-sessions.

    `on_event` is called in this thread. An error from it, or an interrupt, ends the workers and
    saves the session before it is raised. With `control`, signals are left to the caller, and
    its `stop()` makes this return the interrupted session.
    """
    from benchtui.measuring.runner import run_preset

    opened = _preset(preset)
    planned_cases(opened)  # so that a preset with no case leaves no file

    def start(listener: "Listener", control: Control) -> Session:
        path = None if output is None else _path(output)
        return run_preset(
            opened, destination.choose_path(path, opened.name, force=force), listener, control
        )

    return _follow(start, on_event, control)


def fit(
    preset: PathName | Mapping[str, Any] | Preset,
    *,
    memory: int | str | None = None,
    gpu: str | None = None,
    output: PathName | None = None,
    force: bool = False,
    on_event: "Listener | None" = None,
    control: Control | None = None,
) -> Session:
    """As `run`, but each case gets an `estimate` of its memory, and nothing is measured.

    It is held against `memory`, such as "24GiB", or the card that `gpu` names, or else the device
    at hand.
    """
    opened = _preset(preset)
    table = opened.to_table()
    given = {key: value for key, value in (("memory", memory), ("gpu", gpu)) if value is not None}
    asked = validate(table | {"fit": table.get("fit", {}) | given}, opened.folder, Problems())
    return run(asked, output=output, force=force, on_event=on_event, control=control)


def tune(
    preset: PathName | Mapping[str, Any] | Preset,
    *,
    goal: str | None = None,
    budget: str | None = None,
    save: PathName | None = None,
    output: PathName | None = None,
    force: bool = False,
    on_event: "Listener | None" = None,
    control: Control | None = None,
) -> Session:
    """As `run`, but the cases race, and the session's `tuning` names the one to ship.

    An axis that the preset leaves out gets a default space. `save` is a folder for the winner.
    """
    opened = _preset(preset)
    table = replace(opened, tune=opened.tune or Tune(), fit=None).to_table()
    given = {"goal": goal, "budget": budget, "save": save and str(_path(save).absolute())}
    table["tune"] |= {key: value for key, value in given.items() if value is not None}
    asked = validate(table, opened.folder, Problems())
    return run(asked, output=output, force=force, on_event=on_event, control=control)


def resume(
    path: PathName,
    *,
    retry: bool = False,
    on_event: "Listener | None" = None,
    control: Control | None = None,
) -> Session:
    """As `run`, for a saved session's cases with no result. `retry` adds those that went wrong."""
    from benchtui.measuring.runner import resume_session

    return _follow(partial(resume_session, _path(path), retry=retry), on_event, control)


def load(path: PathName) -> Session:
    """Opens a saved or imported session."""
    return store.load(_path(path))


def import_results(
    *files: PathName, output: PathName | None = None, force: bool = False, **stated: object
) -> "Import":
    """Saves a session of another tool's files. `stated` are the command's other flags."""
    from benchtui.results.importing.saving import import_to

    target = None if output is None else _path(output)
    return import_to(target, [*map(_path, files)], stated, force=force)


def compare(
    base: Session | PathName,
    new: Session | PathName,
    *,
    threshold: float = Compare.threshold,
    gated: bool = False,
    fail_on: Collection[str] = (),
    require: Mapping[str, Any] | None = None,
) -> SessionComparison:
    """Matches the cases of two sessions. Each ratio is the new time over the base's.

    A change within `threshold` counts as the same. `gated` is `fail_on=["time"]`: the comparisons
    share one 5% error rate, and different hardware gets no verdict. `require` holds the new
    session to limits. With any of the three, the result has a `gate`.
    """
    share = parse_argument("threshold", Fraction(), threshold)
    figures, limits = gated_figures(fail_on), required(require or {}).limits
    figures += ("time",) if gated else ()
    before, after = (side if isinstance(side, Session) else load(side) for side in (base, new))
    found = compare_sessions(before, after, share, gated="time" in figures)
    if not (figures or limits):
        return found
    return gated_by(found, figures, limits, share, is_strict=bool(fail_on or limits))


def check(
    session: Session | PathName,
    *,
    fail_on: Collection[str] = (),
    require: Mapping[str, Any] | None = None,
) -> Session:
    """A copy of a saved session, whose `gate` and `requirements` are for these, and not its own."""
    saved = session if isinstance(session, Session) else load(session)
    figures, wanted = gated_figures(fail_on), required(require or {})
    preset = Preset({"revision": []}, Path())
    if saved.preset:
        table = without_unknown_settings(saved.preset)[0]
        preset = validate(table, Path(saved.preset_folder or "."), Problems(), check_paths=False)
    if figures and preset.compare is None:
        raise InputError("This session compared nothing. Set it against another with `compare`.")
    own = preset.compare and replace(preset.compare, fail_on=figures, fail_on_slower=False)
    checked = structs.replace(
        saved, cases=[with_requirements(c, wanted.limits) for c in saved.cases]
    )
    checked.gate = session_gate(checked, replace(preset, compare=own, require=wanted))
    return checked


def selftest(
    *,
    devices: Collection[str] = (),
    checks: Collection[str] = (),
    framework: str = "torch",
    control: Control | None = None,
) -> "SelfTest":
    """Sets benchtui's readings beside known answers: by default all, on every device.

    A miss is a result, not an error: see `passed`, and each of `readings`.
    """
    from benchtui.measuring.selftest.runner import run_selftest

    devices, checks = ([given] if isinstance(given, str) else given for given in (devices, checks))
    return run_selftest(framework, devices, checks, control=control)


def cached_models() -> "list[Entry]":
    """What is in the cache of converted models, the last used first."""
    from benchtui.machine.conversion_cache import list_entries

    return list_entries()


def clear_cache() -> "list[Entry]":
    """Removes the converted models that no run is using, and gives those that it removed."""
    from benchtui.machine.conversion_cache import clear

    return clear()[0]


def _follow(
    start: "Callable[[Listener, Control], Session]",
    on_event: "Listener | None",
    control: Control | None,
) -> Session:
    from benchtui.measuring.events import RunFinished, RunStarted

    path = error = None

    def listen(event: "Event") -> None:
        nonlocal path, error
        if isinstance(event, RunStarted):
            path = event.path
        elif isinstance(event, RunFinished):
            error = event.error
        if on_event:
            on_event(event)

    own = Control()
    with contextlib.nullcontext() if control else _stopping_on_interrupt(own):
        session = start(listen, control or own)
    if error:
        raise SaveError(error)
    if own.stopping:
        raise KeyboardInterrupt(f"The session is saved in {path}")
    return session


def _path(path: PathName) -> Path:
    return user_path(os.fspath(path))


def _preset(given: PathName | Mapping[str, Any] | Preset) -> Preset:
    if isinstance(given, Preset):
        return given
    if not isinstance(given, Mapping):
        return open_preset(os.fspath(given))
    preset = validate(_as_toml(given), Path.cwd(), Problems())
    check_excludes(preset, Problems())
    return preset


def _as_toml(value: Any) -> Any:
    """The sequences and paths that Python code has at hand, as a file would hold them."""
    if isinstance(value, Mapping):
        return {str(key): _as_toml(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_as_toml(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


@contextlib.contextmanager
def _stopping_on_interrupt(control: Control) -> Iterator[None]:
    """Ctrl+C asks the run to stop, and so cannot land inside a save.

    Under asyncio's own handler it would only cancel a task, which this call never yields to.
    """
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield
        return
    signal.signal(signal.SIGINT, lambda *_: control.stop())
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
