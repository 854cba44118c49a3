"""Errors that reach the user as a message, with no traceback."""

from collections.abc import Sequence
from typing import NamedTuple


class BenchtuiError(Exception):
    """Its text names the cause and the fix."""


class InputError(BenchtuiError):
    """Bad usage or a bad file. Nothing ran."""


class Problem(NamedTuple):
    message: str
    key: str = ""  # such as matrix.batch_size or exclude[2].mode
    where: str = ""  # a file, with its line
    place: tuple[str | int, ...] = ()  # the key's parts

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.where, self.key, self.message)))


class PresetError(InputError):
    """Everything that is wrong with a preset, so that one edit can fix it all."""

    def __init__(self, found: Sequence[Problem]) -> None:
        self.found = tuple(found)
        self.problems = tuple(map(str, found))
        super().__init__("\n".join(self.problems))


class SaveError(BenchtuiError):
    """A session could not be written."""
