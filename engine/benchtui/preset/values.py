"""Reads each kind of value as people type it."""

import contextlib
import math
import re
import tomllib
from functools import singledispatch
from typing import Any
from urllib.parse import urlsplit

from benchtui.errors import InputError
from benchtui.preset.mistakes import BadValue, not_valid, quoted
from benchtui.preset.model_names import clean_model_name
from benchtui.spec.kinds import (
    AUTO,
    LARGEST,
    NONE,
    WORKING_TREE,
    Choice,
    ColumnNames,
    Count,
    DeviceName,
    Duration,
    Fraction,
    ImageSize,
    Kind,
    ModelName,
    Number,
    OrAuto,
    Rate,
    RevisionName,
    Seconds,
    Several,
    Share,
    Size,
    Switch,
    Table,
    Text,
    Url,
    image_size_of,
    seconds_of,
)
from benchtui.spec.load import KEY_VARIABLE
from benchtui.spec.phrases import suggestion

_DEEPEST_OPTION = 29  # with the three tables and lists around it in a preset, 32


@singledispatch
def parse(kind: Kind, value: object) -> Any:
    """The clean form of the value. Raises `BadValue`."""
    raise NotImplementedError(type(kind))


def parse_argument(name: str, kind: Kind, value: object) -> Any:
    """For a value from outside a preset. Raises `InputError`, which gives its `name`."""
    try:
        return parse(kind, value)
    except BadValue as error:
        raise InputError(f"{name}: {error}") from None


@parse.register
def _choice(kind: Choice, value: object) -> str:
    spellings = {_squeezed(name): name for name in kind.values}
    spellings.update({_squeezed(alias): name for alias, name in kind.aliases.items()})
    if isinstance(value, str) and _squeezed(value) in spellings:
        return spellings[_squeezed(value)]
    raise not_valid(kind, value, suggestion(quoted(value).strip('"').lower(), kind.values))


@parse.register
def _device(kind: DeviceName, value: object) -> str:
    if match := re.fullmatch(r"(?:cuda|gpu):([0-9]{1,4})", str(value).strip().lower()):
        return f"cuda:{int(match[1])}"
    return _choice(kind, value)


@parse.register
def _count(kind: Count, value: object) -> int:
    number = _number(value)
    if number is None or number != int(number) or not kind.admits(int(number)):
        raise not_valid(kind, value)
    return int(number)


@parse.register
def _image_size(kind: ImageSize, value: object) -> int | str:
    sides = re.split(r"\s*[xX\u00d7]\s*", value) if isinstance(value, str) else [value]
    with contextlib.suppress(BadValue):
        if len(sides) <= 2:
            return image_size_of(_count(Count(), sides[0]), _count(Count(), sides[-1]))
    raise not_valid(kind, value)


@parse.register
def _columns(kind: ColumnNames, value: object) -> str:
    names = value if isinstance(value, list) else [value]
    # A file without a header has its columns numbered.
    if not 0 < len(names) <= 2 or not all(type(n) in (str, int) and str(n).strip() for n in names):
        raise not_valid(kind, value)
    joined = ",".join(str(name).strip() for name in names)
    return AUTO if joined.lower() == AUTO else joined


@parse.register
def _seconds(kind: Seconds, value: object) -> float:
    number = _number(value.strip().removesuffix("s") if isinstance(value, str) else value)
    if number is None or not 0 < number <= LARGEST:
        raise not_valid(kind, value)
    return float(number)


@parse.register
def _duration(kind: Duration, value: object) -> str:
    text = re.sub(r"(?<=[0-9]m)in$", "", str(value).lower().replace(" ", ""))
    if not 0 < seconds_of(text) <= LARGEST:
        raise not_valid(kind, value)
    return text


@parse.register
def _amount(kind: Number, value: object) -> float:
    if (number := _number(value)) is None or not 0 <= number <= LARGEST:
        raise not_valid(kind, value)
    return float(number)


@parse.register
def _share(kind: Share | Fraction, value: object) -> float:
    percent = isinstance(value, str) and value.strip().endswith("%")
    number = _number(str(value).strip()[:-1] if percent else value)
    whole = 100 if percent else 1
    is_too_large = number == whole and isinstance(kind, Fraction)
    if number is None or not 0 <= number <= whole or is_too_large:
        raise not_valid(kind, value)
    return number / whole


@parse.register
def _several(kind: Several, value: object) -> tuple[str, ...]:
    given = value if isinstance(value, list | tuple) else re.findall(r"[^\s,]+", str(value))
    return tuple(dict.fromkeys(_choice(kind.kind, one) for one in given))


@parse.register
def _rate(kind: Rate, value: object) -> float | str:
    text = str(value).strip().lower().removesuffix("/s")
    number = _number(text)
    rate = text if number is None else int(number) if number == int(number) else number
    if not kind.admits(rate):
        raise not_valid(kind, value)
    return rate


@parse.register
def _url(kind: Url, value: object) -> str:
    text = str(value).strip().rstrip("/")
    if re.search("[@?#]", text):
        raise BadValue(f"A url takes no name, password or query. Put a key in {KEY_VARIABLE}.")
    with contextlib.suppress(ValueError):
        parts = urlsplit(text)
        is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        if text == NONE or (is_whole and text.isprintable() and " " not in text):
            return re.sub("/(chat/completions|completions|embeddings)$", "", text)
    raise not_valid(kind, value)


@parse.register
def _revision(kind: RevisionName, value: object) -> str:
    text = str(value).strip() if type(value) in (str, int) else ""  # a hash may be all digits
    if not text or text.startswith("-") or not text.isprintable():
        raise not_valid(kind, value)
    return WORKING_TREE if _squeezed(text) in (".", "workingtree", "worktree") else text


@parse.register
def _size(kind: Size, value: object) -> int:
    size = _number(value)
    if match := re.fullmatch(r"([0-9.]+) *([kmgt])(b|ib?|)", str(value).strip().lower()):
        unit = (1000 if match[3] == "b" else 1024) ** ("kmgt".index(match[2]) + 1)
        size = (_number(match[1]) or 0) * unit
    # A bare 8 was meant as gigabytes, not bytes.
    if size is None or not 2**20 <= size <= LARGEST:
        raise not_valid(kind, value)
    return int(size)


@parse.register
def _switch(kind: Switch, value: object) -> bool:
    answer = {"true": True, "yes": True, "false": False, "no": False}.get(str(value).lower())
    if answer is None:
        raise not_valid(kind, value)
    return answer


@parse.register
def _text(kind: Text, value: object) -> str:
    if not isinstance(value, str) or "\0" in value or not (value.strip() or kind.may_be_empty):
        raise not_valid(kind, value)
    return value.strip().lower() if kind.lower_case else value.strip()


@parse.register
def _table(kind: Table, value: object) -> dict[str, Any]:
    table = value
    if isinstance(value, str):
        table = toml_value(value if value.lstrip().startswith("{") else f"{{{value}}}")
    if isinstance(table, str) and re.fullmatch(r"\w+=[^=,]+(,\w+=[^=,]+)*", str(value)):
        pairs = [pair.split("=") for pair in str(value).split(",")]
        if len(dict(pairs)) == len(pairs):
            table = {name: typed_value(text) for name, text in pairs}
    if isinstance(table, str) and (name := _swept_option(str(value))):
        raise BadValue(f"{name} is given more than one value. {how_to_sweep(name)}")
    if not isinstance(table, dict):
        raise not_valid(kind, value)
    _check_option(table, _DEEPEST_OPTION)
    return table


@parse.register
def _model(kind: ModelName, value: object) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise not_valid(kind, value)
    return clean_model_name(value.strip())


@parse.register
def _or_auto(kind: OrAuto, value: object) -> Any:
    is_auto = isinstance(value, str) and value.strip().lower() == AUTO
    return AUTO if is_auto else parse(kind.kind, value)


def toml_value(text: str) -> Any:
    """The text as a TOML value, or as itself if it is not one."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return text


def typed_value(text: str) -> Any:
    """As `toml_value`, with Python's True and False too, which as text would both be true."""
    return toml_value(text.lower() if text.strip().lower() in ("true", "false") else text)


def check_unicode(value: object) -> None:
    """Python reads the stray bytes of an argument as lone surrogates, which no file can hold."""
    if isinstance(value, str) and re.search("[\ud800-\udfff]", value):
        raise BadValue(f"{quoted(value)} is not UTF-8 text.")


def how_to_sweep(option: str) -> str:
    return (
        f"Each table of options is one case, so write a sweep as --options {option}=1 "
        f"--options {option}=2, or as options = [{{{option} = 1}}, {{{option} = 2}}]."
    )


def _swept_option(text: str) -> str | None:
    """The n of `n=2,n=3` or `n=2,3`."""
    if re.search(r"""[\[{"']""", text := text.strip().removeprefix("{")):
        return None
    seen: dict[str, None] = {}
    for part in text.split(","):
        name, equals, _ = map(str.strip, part.partition("="))
        if name in seen:
            return name
        if equals:
            seen[name] = None
        elif name:
            return next(reversed(seen), None)
    return None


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
        if not -LARGEST - 1 <= value <= LARGEST:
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
