"""An import from end to end: what its user stated, the files, and the saved session."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchtui.errors import InputError
from benchtui.preset.values import parse_argument
from benchtui.results.importing.imported_run import METRICS, STATED_AXES, Stated, hub_model
from benchtui.results.importing.reader import files_in, import_files
from benchtui.results.importing.sheets import DECIMAL_MARKS
from benchtui.results.session import destination, store
from benchtui.results.session.model import Session
from benchtui.spec.axes import AXES
from benchtui.spec.kinds import AUTO
from benchtui.spec.phrases import either, flag

_CHOICES = {"metric": METRICS, "decimal": tuple(DECIMAL_MARKS)}


class Import(NamedTuple):
    session: Session
    path: Path
    notes: list[str]  # what its user should be told


def import_to(
    output: Path | None, files: Sequence[Path], stated: Mapping[str, object], *, force: bool
) -> Import:
    if not files:
        raise InputError("Name the result files to import, or their folder.")
    values = {name: _value(name, given) for name, given in stated.items() if given is not None}
    metric, decimal = (values.pop(name, None) for name in _CHOICES)
    paths = files_in(files)
    session, notes = import_files(paths, Stated(values, metric, decimal))
    with contextlib.suppress(OSError):  # it is new, or choose_path says what is wrong with it
        if output and any(map(output.samefile, paths)):
            raise InputError(f"{output} is a file that is being imported. Choose another --output.")
    path = destination.choose_path(output, session.name, force=force)
    store.save(session, path)
    return Import(session, path, notes)


def _value(name: str, given: object) -> Any:
    if name in _CHOICES:
        if given not in _CHOICES[name]:
            raise InputError(f"{flag(name)}: Use {either(_CHOICES[name])}.")
        return given
    if name not in STATED_AXES:
        known = either([*map(flag, (*_CHOICES, *STATED_AXES))])
        raise InputError(f"An import takes no {flag(name)}. Use {known}.")
    try:
        value = parse_argument(flag(name), AXES[name].kind, given)
    except InputError:
        if name == "model" and isinstance(given, str) and given.strip():
            return hub_model(given.strip())  # it need not be one that benchtui could run
        raise
    if value == AUTO:
        raise InputError(f"{flag(name)}: Say what it was, or leave the flag out.")
    return value
