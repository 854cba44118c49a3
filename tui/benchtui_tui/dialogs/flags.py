"""The dialogs that take a command's own flags: for an import, and for judging saved sessions."""

import glob
import shlex
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from benchtui import api
from benchtui.errors import InputError
from benchtui.preset.gate_texts import figures_in, gated_figures, limits_in, required
from benchtui.preset.schema import Compare
from benchtui.preset.values import parse_argument
from benchtui.results.comparison.matching import SessionComparison
from benchtui.results.importing.saving import Import, import_to
from benchtui.results.session.model import Session
from benchtui.spec.kinds import Fraction
from benchtui.spec.phrases import flag
from benchtui.user_files import user_path
from benchtui_tui.dialogs.typed import TypedDialog


@dataclass(frozen=True)
class Judging:
    typed: str = ""
    threshold: float = Compare.threshold
    fail_on: tuple[str, ...] = ()
    require: dict[str, str] = field(default_factory=dict)

    def compared(self, base: Session | Path, new: Session | Path) -> SessionComparison:
        return api.compare(
            base, new, threshold=self.threshold, fail_on=self.fail_on, require=self.require
        )

    def checked(self, session: Session) -> Session:
        """The threshold is only for two sessions, and so is `fail_on` unless this one compared."""
        if self.threshold != Compare.threshold or (self.fail_on and not session.comparisons):
            raise InputError("These flags judge two sessions. Mark them with a and b, or press g.")
        if not (self.fail_on or self.require):
            return session
        return api.check(session, fail_on=self.fail_on, require=self.require)


def judging_dialog(now: Judging) -> TypedDialog[Judging]:
    def read(typed: str, _: bool) -> Judging:
        words, flags = _split(typed)
        if strange := [*words, *map(flag, flags.keys() - {"threshold", "fail_on", "require"})]:
            raise InputError(f"{strange[0]} is none of --threshold, --fail-on and --require.")
        share = parse_argument(
            "--threshold", Fraction(), [Compare.threshold, *flags["threshold"]][-1]
        )
        limits = limits_in(flags["require"])
        required(limits)  # or a mistake would show only once the dialog is gone
        return Judging(typed, share, gated_figures(figures_in(flags["fail_on"])), limits)

    advice = "Such as --threshold 5% --fail-on time,memory --require p99=50ms. Nothing clears them."
    return TypedDialog("Judge the sessions by", advice, now.typed, read)


def import_dialog() -> TypedDialog[Import]:
    def save(typed: str, _: bool) -> Import:
        files, flags = _split(typed)
        stated = {name: values[-1] for name, values in flags.items()}
        return import_to(
            None, [path for name in files for path in _expanded(name)], stated, force=False
        )

    advice = "Another tool's result files, and flags for what they omit, such as --device cuda."
    return TypedDialog("Import", advice, "", save)


def _expanded(name: str) -> list[Path]:
    """As a shell would."""
    path = user_path(name)
    found = [] if path.exists() else sorted(glob.glob(str(path)))  # noqa: PTH207 (may be absolute)
    return [*map(Path, found)] or [path]


def _split(typed: str) -> tuple[list[str], dict[str, list[str]]]:
    """The arguments, and each flag's values by its name. Raises `ValueError` at an open quote."""
    arguments, flags = [], defaultdict(list)
    for word in (words := iter(shlex.split(typed))):
        if not word.startswith("--"):
            arguments.append(word)
            continue
        name, _, value = word[2:].partition("=")
        if not (value := value or next(words, "")):
            raise InputError(f"{word} needs a value.")
        flags[name.replace("-", "_")].append(value)
    return arguments, flags
