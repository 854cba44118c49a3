"""Errors that reach the user as a message, with no traceback."""

from collections.abc import Sequence


class BenchtuiError(Exception):
    """Its text names the cause and the fix."""


class InputError(BenchtuiError):
    """Bad usage or a bad file. Nothing ran."""


class PresetError(InputError):
    """Everything that is wrong with a preset, so that one edit can fix it all."""

    def __init__(self, problems: Sequence[str]) -> None:
        super().__init__("\n".join(problems))
        self.problems = tuple(problems)


class SaveError(BenchtuiError):
    """A session could not be written."""
