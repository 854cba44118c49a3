"""What a user may ask. A question picks the fields to show, and the settings that answer it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchtui.preset.models import locate_model, own_framework
from benchtui.spec.axes import AXES
from benchtui.spec.runtimes import OF_THE_LOAD, RUNTIMES

COMPARED, BASELINE = "compare.axis", "compare.baseline"
LOADS = ("rate", "concurrency")
Values = Callable[[str], Any]  # by the key of a field


@dataclass(frozen=True)
class Question:
    text: str
    word: str  # for a narrow terminal
    keys: tuple[str, ...]
    switched_off: Mapping[str, Any] = field(default_factory=dict, compare=False)


_SIZES = ("batch_size", "sequence_length")
SPEED = Question(
    "How fast?",
    "Speed",
    (
        *("framework", "device", "mode", "precision", *_SIZES),
        *("threads", "weights", "data", "execution"),
    ),
)
COMPARE = Question(
    "Which is faster?",
    "Compare",
    (COMPARED, "execution", "framework", "precision", "quantization", *_SIZES, "revision"),
    {COMPARED: ""},
)
SHIP = Question(
    "What should I ship?",
    "Ship",
    (
        *("data", "tune.goal", "require.p99", "require.agreement", "require.memory"),
        *("tune.budget", "tune.save", "mode"),
    ),
    {"tune": False},
)
FIT = Question(
    "Will it fit?",
    "Fit",
    (
        *("mode", "precision", *_SIZES, "optimizer", "checkpointing", "adapter"),
        *("fit.memory", "fit.gpu"),
    ),
    {"fit": False},
)
LOAD = Question(
    "Under load?",
    "Load",
    ("rate", "concurrency", "require.p99", "replicas", *_SIZES, "data", "url", "framework"),
    {name: [AXES[name].default] for name in ("mode", *OF_THE_LOAD)},
)
PROFILE = Question(
    "Where is the time?",
    "Profile",
    ("mode", "device", *_SIZES, "profile.lines", "profile.trace", "framework"),
    {"profile.layers": False},
)
QUESTIONS = (SPEED, COMPARE, SHIP, FIT, LOAD, PROFILE)
SWITCHED_OFF = {key: off for one in QUESTIONS for key, off in one.switched_off.items()}


def asked_by(value: Values) -> Question:
    """The question that a preset answers."""
    signs = {
        FIT: value("fit"),
        SHIP: value("tune"),
        LOAD: value("mode") == ["serve"] or value("url") != [AXES["url"].default],
        COMPARE: value(COMPARED),
        PROFILE: value("profile.layers"),
    }
    return next((question for question, sign in signs.items() if sign), SPEED)


def _usual_sides(models: list[str], frameworks: list[str]) -> tuple[str, list[str]]:
    """A framework against its compiler, or a runtime for graphs against the model's own."""
    own = own_framework(locate_model(models[0], Path.cwd())) if models else "torch"
    chosen = next((name for name in frameworks if name in RUNTIMES), own)
    if not RUNTIMES[chosen].runs_graphs:
        usual, *more = RUNTIMES[chosen].values("execution")
        return "execution", [usual, "xla" if "xla" in more else "compile"]
    others = [name for name, runtime in RUNTIMES.items() if runtime.runs_graphs and name != own]
    return "framework", [own, others[0] if chosen == own else chosen]


def implied_by(
    question: Question, value: Values, is_set: Callable[[str], bool], swept: list[str]
) -> Iterator[tuple[str, Any]]:
    """What the question needs besides the user's own settings, to be answered with one key."""
    if question is COMPARE and not value(COMPARED):
        if swept:
            yield COMPARED, swept[0]
        else:
            axis, sides = _usual_sides(value("model"), value("framework"))
            if axis == "framework" or not is_set(axis):
                yield from ((COMPARED, axis), (axis, sides))
    elif question is LOAD:
        if "serve" not in value("mode"):
            yield "mode", ["serve"]
            if not any(map(is_set, LOADS)):
                yield "rate", ["max"]
    elif question is not COMPARE:
        yield from ((key, True) for key in question.switched_off if not value(key))
