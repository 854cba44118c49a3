"""The kinds of value that a preset's keys take. Each reads a value as people type it."""

import json
import math
import re
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from benchtui.preset.secrets import redact
from benchtui.worker.refusal import suggestion

AUTO = "auto"
_LARGEST = 2**63 - 1  # TOML's largest integer
_LONGEST_SECRET = 2000
_DEEPEST_OPTION = 29  # with the three tables and lists around it in a preset, 32


class BadValue(ValueError):
    """Says what was wrong with a value, and what would do."""


class Kind(ABC):
    @abstractmethod
    def parse(self, value: object) -> Any:
        """The clean form of the value. Raises `BadValue`."""

    @abstractmethod
    def describe(self) -> str:
        """What is accepted, as it reads after "Use"."""

    def refuse(self, value: object, nearest: str = "") -> BadValue:
        return BadValue(f"{quoted(value)} is not valid. {nearest}Use {self.describe()}.")


@dataclass(frozen=True)
class Choice(Kind):
    values: tuple[str, ...]
    aliases: Mapping[str, str] = field(default_factory=dict)

    def parse(self, value: object) -> str:
        spellings = {_squeezed(name): name for name in self.values}
        spellings.update({_squeezed(alias): name for alias, name in self.aliases.items()})
        if isinstance(value, str) and _squeezed(value) in spellings:
            return spellings[_squeezed(value)]
        raise self.refuse(value, suggestion(quoted(value).strip('"').lower(), self.values))

    def describe(self) -> str:
        return either(self.values)


@dataclass(frozen=True)
class DeviceName(Choice):
    def parse(self, value: object) -> str:
        if match := re.fullmatch(r"(?:cuda|gpu):([0-9]{1,4})", str(value).strip().lower()):
            return f"cuda:{int(match[1])}"
        return super().parse(value)

    def describe(self) -> str:
        return either((*self.values, "cuda:N"))


@dataclass(frozen=True)
class Count(Kind):
    minimum: int = 1
    maximum: int = _LARGEST

    def parse(self, value: object) -> int:
        number = _number(value)
        if number is None or number != int(number) or not self.minimum <= number <= self.maximum:
            raise self.refuse(value)
        return int(number)

    def describe(self) -> str:
        top = "" if self.maximum == _LARGEST else f" to {self.maximum}"
        return f"a whole number from {self.minimum}{top}"


@dataclass(frozen=True)
class Seconds(Kind):
    def parse(self, value: object) -> float:
        number = _number(value.strip().removesuffix("s") if isinstance(value, str) else value)
        if number is None or not 0 < number <= _LARGEST:
            raise self.refuse(value)
        return float(number)

    def describe(self) -> str:
        return "a number of seconds above 0"


@dataclass(frozen=True)
class Share(Kind):
    def parse(self, value: object) -> float:
        percent = isinstance(value, str) and value.strip().endswith("%")
        number = _number(str(value).strip()[:-1] if percent else value)
        if number is None or not 0 <= number < (100 if percent else 1):
            raise self.refuse(value)
        return number / 100 if percent else float(number)

    def describe(self) -> str:
        return 'a share from 0 to below 1, such as 0.02 or "2%"'


@dataclass(frozen=True)
class Size(Kind):
    def parse(self, value: object) -> int:
        size = _number(value)
        if match := re.fullmatch(r"([0-9.]+) *([kmgt])(b|ib?|)", str(value).strip().lower()):
            unit = (1000 if match[3] == "b" else 1024) ** ("kmgt".index(match[2]) + 1)
            size = (_number(match[1]) or 0) * unit
        # A bare 8 was meant as gigabytes, not bytes.
        if size is None or not 2**20 <= size <= _LARGEST:
            raise self.refuse(value)
        return int(size)

    def describe(self) -> str:
        return 'a size such as "8GiB" or "500MB"'


@dataclass(frozen=True)
class Switch(Kind):
    def parse(self, value: object) -> bool:
        answer = {"true": True, "yes": True, "false": False, "no": False}.get(str(value).lower())
        if answer is None:
            raise self.refuse(value)
        return answer

    def describe(self) -> str:
        return "true or false"


@dataclass(frozen=True)
class Text(Kind):
    what: str = "text"
    lower_case: bool = False
    may_be_empty: bool = False

    def parse(self, value: object) -> str:
        if not isinstance(value, str) or "\0" in value or not (value.strip() or self.may_be_empty):
            raise self.refuse(value)
        return value.strip().lower() if self.lower_case else value.strip()

    def describe(self) -> str:
        return self.what


@dataclass(frozen=True)
class Table(Kind):
    def parse(self, value: object) -> dict[str, Any]:
        table = value
        if isinstance(value, str):
            table = toml_value(value if value.lstrip().startswith("{") else f"{{{value}}}")
        if isinstance(table, str) and re.fullmatch(r"\w+=[^=,]+(,\w+=[^=,]+)*", str(value)):
            pairs = (pair.split("=") for pair in str(value).split(","))
            table = {name: typed_value(text) for name, text in pairs}
        if not isinstance(table, dict):
            raise self.refuse(value)
        _check_option(table, _DEEPEST_OPTION)
        return table

    def describe(self) -> str:
        return "a table, such as { num_hidden_layers = 6 }"


@dataclass(frozen=True)
class OrAuto(Kind):
    """Also takes "auto", for a default that depends on the case."""

    kind: Kind

    def parse(self, value: object) -> Any:
        is_auto = isinstance(value, str) and value.strip().lower() == AUTO
        return AUTO if is_auto else self.kind.parse(value)

    def describe(self) -> str:
        return self.kind.describe()


def toml_value(text: str) -> Any:
    """The text as a TOML value, or as itself if it is not one."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return text


def typed_value(text: str) -> Any:
    """As `toml_value`, with Python's True and False too, which as text would both be true."""
    return toml_value(text.lower() if text.strip().lower() in ("true", "false") else text)


def quoted(value: object) -> str:
    try:
        text = redact(json.dumps(value, ensure_ascii=False, default=str)[:_LONGEST_SECRET])
    except (ValueError, RecursionError):  # an integer of thousands of digits, or endless brackets
        text = "The value"
    return text if len(text) <= 80 else f"{text[:77]}..."


def either(names: Iterable[str]) -> str:
    *rest, last = names
    return f"{', '.join(rest)} or {last}" if rest else last


def check_unicode(value: object) -> None:
    """Python reads the stray bytes of an argument as lone surrogates, which no file can hold."""
    if isinstance(value, str) and re.search("[\ud800-\udfff]", value):
        raise BadValue(f"{quoted(value)} is not UTF-8 text.")


def _check_option(value: object, levels: int) -> None:
    """Refuses what a worker could not be sent, or a session could not hold."""
    if isinstance(value, dict | list | tuple):
        if levels == 0:
            raise BadValue("It is nested past the limit of 32 levels.")
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            _check_option(item, levels - 1)
    elif isinstance(value, str):
        check_unicode(value)
    elif isinstance(value, int):
        if not -_LARGEST - 1 <= value <= _LARGEST:
            raise BadValue("A whole number past 64 bits cannot be an option. Put it in quotes.")
    elif not (value is None or (isinstance(value, float) and math.isfinite(value))):
        raise BadValue("Dates, nan and inf cannot be options. Put them in quotes.")


def _squeezed(name: str) -> str:
    return re.sub(r"[-_ ]", "", name.lower())


def _number(value: object) -> int | float | None:
    if isinstance(value, str):
        for convert in (int, float):
            try:
                return _number(convert(value))
            except ValueError:
                continue
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return value if isinstance(value, int) or math.isfinite(value) else None
