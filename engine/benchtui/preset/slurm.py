"""The kinds of value in `[slurm]`. They end up in a job's script, so each has a narrow form."""

import datetime
import re
from dataclasses import dataclass

from benchtui.preset.mistakes import not_valid
from benchtui.preset.values import parse
from benchtui.spec.kinds import Kind, Text

_NAME = re.compile(r"[\w.,+@:=/&|*()\[\]-]{0,1000}", re.ASCII)
_SLURM_TIME = re.compile(r"([0-9]{1,4}-)?[0-9]{1,7}(:[0-9]{1,2}){0,2}")
_WITH_UNIT = re.compile(r"([0-9]{1,4}) *(m|min|h|d)")
_MINUTES = {"m": 1, "min": 1, "h": 60, "d": 24 * 60}


@dataclass(frozen=True)
class SlurmName(Text):
    """`what` is an example. Empty leaves the choice to the cluster."""

    may_be_empty: bool = True

    def describe(self) -> str:
        return f'text such as "{self.what}", with no spaces or quotes in it'


class TimeLimit(Kind):
    """The text that `sbatch --time` takes, or none."""

    def describe(self) -> str:
        return 'minutes, or a time such as "2h", "1:30:00" or "2-00:00:00"'


@parse.register
def _name(kind: SlurmName, value: object) -> str:
    if type(value) not in (str, int) or not _NAME.fullmatch(name := str(value).strip()):
        raise not_valid(kind, value)
    return name


@parse.register
def _time_limit(kind: TimeLimit, value: object) -> str:
    # TOML reads a bare 01:30:00 as a time of day.
    if type(value) not in (str, int, datetime.time):
        raise not_valid(kind, value)
    text = str(value).strip().lower()
    if match := _WITH_UNIT.fullmatch(text):
        text = str(int(match[1]) * _MINUTES[match[2]])
    # Slurm reads 0 as no limit.
    if text and not (_SLURM_TIME.fullmatch(text) and text.strip("0:-")):
        raise not_valid(kind, value)
    return text
