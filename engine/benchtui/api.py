"""What `import benchtui` offers. The command line is built on it."""

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchtui.errors import InputError, SaveError
from benchtui.preset.cases import planned_cases
from benchtui.preset.files import user_path
from benchtui.preset.problems import Problems
from benchtui.preset.schema import Compare, Preset
from benchtui.preset.validation import check_excludes, validate
from benchtui.preset.values import BadValue, Share
from benchtui.results import store
from benchtui.results.matching import SessionComparison, compare_sessions
from benchtui.results.session import Session
from benchtui.results.sources import open_preset
from benchtui.run.control import Control

if TYPE_CHECKING:
    from benchtui.run.events import Event

PathName = str | os.PathLike[str]


def run(
    preset: PathName | Mapping[str, Any] | Preset,
    *,
    output: PathName | None = None,
    force: bool = False,
    on_event: "Callable[[Event], None] | None" = None,
) -> Session:
    """Measures a preset, and gives its session. A case that fails is a result, not an error.

    `preset` is a name, a file, a saved session to repeat, or a dict of a preset's tables. The
    session is saved as each case ends: to `output`, or else under ./benchtui-sessions.

    `on_event` is called in this thread. An error from it, or an interrupt, ends the workers and
    saves the session before it is raised.
    """
    from benchtui.run.events import RunFinished
    from benchtui.run.runner import run_preset

    opened, control, errors = _preset(preset), Control(), []
    planned_cases(opened)  # a preset with no case must not leave an empty file

    def listen(event: "Event") -> None:
        if isinstance(event, RunFinished) and event.error:
            errors.append(event.error)
        if on_event:
            on_event(event)

    with _deferring_interrupts(control) as interrupts:
        path = store.claim(None if output is None else _path(output), opened.name, force=force)
        session = run_preset(opened, path, listen, control)
    if errors:
        raise SaveError(errors[0])
    if interrupts:
        raise KeyboardInterrupt(f"The session is saved in {path}")
    return session


def load(path: PathName) -> Session:
    """Opens a saved or imported session."""
    return store.load(_path(path))


def compare(
    base: Session | PathName,
    new: Session | PathName,
    *,
    threshold: float = Compare.threshold,
    gated: bool = False,
) -> SessionComparison:
    """Matches the cases of two sessions. Each ratio is the new time over the base's.

    A change within `threshold` counts as the same. `gated` judges as `--fail-on-slower` does:
    the comparisons share one 5% error rate, and different hardware gets no verdict.
    """
    try:
        share = Share().parse(threshold)
    except BadValue as error:
        raise InputError(f"threshold: {error}") from None
    before, after = (side if isinstance(side, Session) else load(side) for side in (base, new))
    return compare_sessions(before, after, share, gated=gated)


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
def _deferring_interrupts(control: Control) -> Iterator[list[int]]:
    """Ctrl+C asks the run to stop, and so cannot land inside a save.

    Under asyncio's own handler it would only cancel a task, which this call never yields to.
    """
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        control.stop()

    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield received
        return
    signal.signal(signal.SIGINT, stop)
    try:
        yield received
    finally:
        signal.signal(signal.SIGINT, previous)
