"""What every importer is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from benchtui.errors import InputError
from benchtui.preset.catalogue import catalogue
from benchtui.preset.mistakes import BadValue, quoted
from benchtui.preset.values import parse
from benchtui.results.session.case import CaseResult, Imported, Latency
from benchtui.results.session.environment import Environment
from benchtui.results.statistics.summary import summarise
from benchtui.spec.axes import AXES, axes_with
from benchtui.spec.config import Role
from benchtui.spec.kinds import AUTO
from benchtui.spec.phrases import flag

LARGEST = 1e15
# The sizes of a model's input, which any tool's files may give.
INPUT_SIZES = tuple(name for name in axes_with(Role.SIZE) if AXES[name].has(Role.OF_MODEL))
STATED_AXES = ("model", *axes_with(Role.DEFINING), *INPUT_SIZES)
METRICS = ("time", "memory")
Amount = Annotated[float, msgspec.Meta(ge=0, le=LARGEST)]
Shape = TypeVar("Shape")


@dataclass(frozen=True)
class Stated:
    """What the user's flags say of files that do not say it themselves."""

    axes: Mapping[str, Any] = field(default_factory=dict)
    metric: str | None = None
    decimal: str | None = None

    def config(self, path: Path, **found: Any) -> dict[str, Any]:
        """The axes that the file or a flag gives. The rest are unknown, and absent."""
        config = {axis: value for axis, value in found.items() if value not in (None, {})}
        for axis, value in self.axes.items():
            config[axis] = agreed(path, axis, config.get(axis), value)
        return {axis: config[axis] for axis in AXES if axis in config}


@dataclass(frozen=True)
class ImportedRun:
    """The cases of one run of another tool, and what its files say of that run."""

    cases: list[CaseResult]
    environment: Environment = field(default_factory=Environment)
    started_at: str | None = None
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class JsonFile:
    path: Path
    table: dict[str, Any]

    def as_shape(self, shape: type[Shape], tool: str) -> Shape:
        try:
            return msgspec.convert(self.table, shape)
        except msgspec.ValidationError as error:
            raise InputError(f"{self.path} is not as {tool} writes it: {error}.") from None


def agreed(path: Path, name: str, found: Any, stated: Any) -> Any:
    is_narrower = name == "device" and str(stated).startswith(f"{found}:")
    if None not in (found, stated) and found != stated and not is_narrower:
        raise InputError(
            f"{path} says that {name} is {quoted(found)}, and {flag(name)} says {quoted(stated)}. "
            "Leave the flag out, or import this file apart."
        )
    return found if stated is None else stated


def our_spelling(axis: str, value: object) -> Any:
    """benchtui's word for a value, such as fp16 for float16. One that has none stays as it is."""
    try:
        parsed = None if value is None else parse(AXES[axis].kind, value)
    except BadValue:
        return str(value)
    return None if parsed == AUTO else parsed


def hub_model(name: str) -> str:
    return name if name in catalogue() or ":" in name else f"hf:{name}"


def latency_of(samples: Sequence[object], count: int | None) -> Latency | None:
    """The latency of one process's samples, if the file has them all."""
    times = [float(s) for s in samples if isinstance(s, int | float) and 0 < s < LARGEST]
    is_whole = times and len(times) == len(samples) and count in (None, len(times))
    return summarise([times], "imported") if is_whole else None


def imported_case(
    config: dict[str, Any], imported: Imported, missing: str = "holds no result", **parts: Any
) -> CaseResult:
    """A case, ok if it has a time or some memory. `missing` says what the file has instead."""
    if imported.time_s or imported.memory_bytes or parts.get("latency") or parts.get("memory"):
        return CaseResult(id="", config=config, status="ok", imported=imported, **parts)
    return CaseResult(
        id="",
        config=config,
        status="failed",
        reason=f"The file {missing} for this case.",
        hint="Measure it with `benchtui run`, which says why a case has no number.",
        imported=imported,
        **parts,
    )
