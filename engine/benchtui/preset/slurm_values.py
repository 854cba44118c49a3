"""The kinds of value in `[slurm]`. They end up in a job's script, so each has a narrow form."""

import datetime
import re
from dataclasses import dataclass

from benchtui.preset.values import Kind, Text

_NAME = re.compile(r"[\w.,+@:=/&|*()\[\]-]{0,1000}", re.ASCII)
_SLURM_TIME = re.compile(r"([0-9]{1,4}-)?[0-9]{1,7}(:[0-9]{1,2}){0,2}")
_WITH_UNIT = re.compile(r"([0-9]{1,4}) *(m|min|h|d)")
_MINUTES = {"m": 1, "min": 1, "h": 60, "d": 24 * 60}


@dataclass(frozen=True)
class SlurmName(Text):
    """`what` is an example. Empty leaves the choice to the cluster."""

    may_be_empty: bool = True

    def parse(self, value: object) -> str:
        name = super().parse(str(value) if type(value) is int else value)
        if not _NAME.fullmatch(name):
            raise self.refuse(value)
        return name

    def describe(self) -> str:
        return f'text such as "{self.what}", with no spaces or quotes in it'


@dataclass(frozen=True)
class TimeLimit(Kind):
    """Gives the text that `sbatch --time` takes, or none."""

    def parse(self, value: object) -> str:
        # TOML reads a bare 01:30:00 as a time of day.
        if type(value) not in (str, int, datetime.time):
            raise self.refuse(value)
        text = str(value).strip().lower()
        if match := _WITH_UNIT.fullmatch(text):
            text = str(int(match[1]) * _MINUTES[match[2]])
        # Slurm reads 0 as no limit.
        if text and not (_SLURM_TIME.fullmatch(text) and text.strip("0:-")):
            raise self.refuse(value)
        return text

    def describe(self) -> str:
        return 'minutes, or a time such as "2h", "1:30:00" or "2-00:00:00"'
