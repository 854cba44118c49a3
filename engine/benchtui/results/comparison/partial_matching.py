"""Matches cases when a side is imported, and so knows only some of its axes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from benchtui.preset.catalogue import catalogue
from benchtui.results.session.case import CaseResult
from benchtui.spec.axes import AXES, Config, axes_with
from benchtui.spec.config import AxisTable, Role
from benchtui.spec.identity import value_of

Pair = tuple[CaseResult, CaseResult]

# One side's silence is a difference here: an unknown shape is never taken for the other's.
_STRICT = axes_with(Role.NEVER_ASSUMED)
# The hub moved its first models, which had no owner, to these.
_FIRST_OWNERS = (
    "albert",
    "distilbert",
    "facebookai",
    "google-bert",
    "google-t5",
    "openai-community",
    "xlnet",
)


def namesakes(base: Sequence[CaseResult], new: Sequence[CaseResult]) -> Iterator[Pair]:
    """Every pair of cases of one model."""
    by_model = defaultdict(list)
    for case in base:
        by_model[_model(case.config)].append(case)
    return ((other, case) for case in new for other in by_model[_model(case.config)])


def fitting(
    base: Sequence[CaseResult], new: Sequence[CaseResult], ignoring: Sequence[str]
) -> list[Pair]:
    return [pair for pair in namesakes(base, new) if disagreements(*pair) <= {*ignoring}]


def unambiguous(pairs: Sequence[Pair]) -> list[Pair]:
    uses = Counter(a.id for a, _ in pairs), Counter(b.id for _, b in pairs)
    return [(a, b) for a, b in pairs if uses[0][a.id] == uses[1][b.id] == 1]


def disagreements(base: CaseResult, new: CaseResult) -> set[str]:
    def differs(axis: str) -> bool:
        a, b = _value(base, axis), _value(new, axis)
        if axis == "device" and "cuda" in (a, b):  # other tools do not say which card
            a, b = (device and str(device).partition(":")[0] for device in (a, b))
        if axis in AXES and any(map(AXES[axis].is_unresolved, (a, b))):
            return False  # a case that failed before it resolved this
        return a != b and (axis in _STRICT or None not in (a, b))

    return set(filter(differs, (base.config.keys() | new.config.keys()) - {"model"}))


def unchecked(pairs: Sequence[Pair]) -> list[str]:
    """The axes that only one side of some pair knows."""
    return [
        axis
        for axis in AXES
        if any((_value(a, axis) is None) != (_value(b, axis) is None) for a, b in pairs)
    ]


def _value(case: CaseResult, axis: str) -> Any:
    # An imported case names no interpreter, and that does not mean ours.
    return case.config.get(axis) if axis == Config.python.name else value_of(case.config, axis)


def _model(config: AxisTable) -> str:
    """The same for a catalogue name, the hub id behind it, and that id's older form."""
    name = str(config.get("model"))
    if entry := catalogue().get(name):
        known = {"timm": f"timm:{entry.name}", "transformers": entry.repo and f"hf:{entry.repo}"}
        name = known.get(entry.kind) or name
    owner, _, rest = name.lower().partition("/")
    if name.startswith("hf:"):
        return f"hf:{rest}" if owner.removeprefix("hf:") in _FIRST_OWNERS else name.lower()
    return name
