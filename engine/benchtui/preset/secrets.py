"""Keeps tokens and passwords out of all that is saved or shown. Only a worker gets them."""

import itertools
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any
from urllib.parse import quote

from benchtui.errors import InputError
from benchtui.preset.secret_names import (
    SHORTEST_TOKEN,
    STAND_IN,
    is_secret_option,
    is_secret_variable,
    may_name_a_secret,
)
from benchtui.preset.secret_text import replace_secrets, secrets_within

_VARIABLE = "BENCHTUI_SECRET_"
_TABLE_OF_SECRETS = re.compile("(?:credentials?|creds|secrets|passwords|api_?keys)$", re.IGNORECASE)
_FLAG = re.compile(r"--[\w-]+")
_SETTING = re.compile(r"""(?<![\w-])([\w-]++)"?\s*+[=:]\s*+""")
_SETTING_VALUE = re.compile(r"""\\?"(?:[^"\\]|\\.)*+"?|'[^']*+'?|\[[^\]]*+\]?|[^\s,"}]+""")
# Anything shorter would also match ordinary words and numbers.
_SHORTEST_IN_TEXT = 6
_SHORTEST_INSIDE_A_VALUE = 16


class Secrets:
    """Those of one preset. Each has a number, so that cases which differ by one stay apart."""

    def __init__(self, preset: Mapping[str, Any]) -> None:
        given = _given_again()
        free = itertools.count(max(given.values(), default=0) + 1)
        self._exported = _exported()
        self._numbers = {
            secret: given[secret] if secret in given else next(free)
            for secret in dict.fromkeys(_secrets_in(preset, self._exported))
        }
        self._longest_first = sorted(self._numbers, key=len, reverse=True)

    def hide(self, table: Any) -> Any:
        """A preset's table or a case's config, with `[secret N]` in place of each."""
        return _mapped(table, self._hidden) if self._numbers else table

    def redact(self, text: str) -> str:
        """For a model's messages, which may repeat its options, or the start of one."""
        for secret in self._longest_first:
            escaped = repr(secret)[1:-1], json.dumps(secret)[1:-1], quote(secret, safe="")
            for part in (secret, *escaped, secret.partition(":")[2]):
                if len(part) >= _SHORTEST_IN_TEXT:
                    text = text.replace(part, "[redacted]")
            start = text.rfind(secret[:SHORTEST_TOKEN], -len(secret))
            if start >= 0 and len(secret) > SHORTEST_TOKEN and secret.startswith(text[start:]):
                text = f"{text[:start]}[redacted]"
        return redact(text)

    def _hidden(self, key: str, value: Any) -> Any:
        if str(value) in self._numbers and (
            is_secret_option(key, value) or value in self._exported
        ):
            return self._stand_in(str(value))
        if not isinstance(value, str):
            return value
        value = replace_secrets(value, self._stand_in)
        if len(value) >= _SHORTEST_INSIDE_A_VALUE:
            for secret in self._longest_first:
                if len(secret) >= _SHORTEST_INSIDE_A_VALUE:
                    value = value.replace(secret, self._stand_in(secret))
        return value

    def _stand_in(self, secret: str) -> str:
        return f"[secret {self._numbers[secret]}]" if secret in self._numbers else "[redacted]"


def reveal(table: Any) -> Any:
    """Undoes `Secrets.hide`, with the values that the environment gives."""
    missing: dict[str, str] = {}

    def revealed(key: str, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        for number in STAND_IN.findall(value):
            if not os.environ.get(_VARIABLE + number):
                missing.setdefault(number, key)
        return STAND_IN.sub(lambda match: os.environ.get(_VARIABLE + match[1], ""), value)

    table = _mapped(table, revealed)
    if missing:
        wanted = ", ".join(f"{_VARIABLE}{n} to the one in {key}" for n, key in missing.items())
        raise InputError(f"A session keeps no secret. In the environment, set {wanted}.")
    return table


def redact(text: str) -> str:
    """The text as it may be saved: valid Unicode, with no token or password in it."""
    for secret in _in_environment():
        text = text.replace(secret, "[redacted]")
    return replace_secrets(text, lambda _: "[redacted]").encode(errors="replace").decode()


def redact_settings(text: str) -> str:
    """For a message that quotes a preset, where only its key shows a value to be a secret."""
    parts, done = [], 0
    for setting in _SETTING.finditer(text):
        if setting.start() < done or not may_name_a_secret(setting[1]):
            continue
        if value := _SETTING_VALUE.match(text, setting.end()):
            items = [value[0].strip("\\\"'"), *re.findall(r"[^\[\]\s,\"'\\]+", value[0])]
            if any(is_secret_option(setting[1], item) for item in items):
                parts += [text[done : value.start()], "[redacted]"]
                done = value.end()
    return "".join([*parts, text[done:]])


def _secrets_in(table: Mapping[str, Any], exported: Sequence[str]) -> Iterator[str]:
    values: list[tuple[str, Any]] = []
    _mapped(table, lambda key, value: values.append((key, value)))
    long = [secret for secret in exported if len(secret) >= _SHORTEST_INSIDE_A_VALUE]
    for key, value in values:
        if is_secret_option(key, value) or value in exported:
            yield str(value)
        elif isinstance(value, str):
            yield from secrets_within(value)
            yield from (secret for secret in long if secret in value)


def _mapped(value: Any, change: Callable[[str, Any], Any], key: str = "") -> Any:
    if isinstance(value, Mapping):
        shared = _TABLE_OF_SECRETS.search(key) and key
        return {name: _mapped(item, change, shared or name) for name, item in value.items()}
    if isinstance(value, list | tuple):
        pairs = zip([None, *value], value, strict=False)
        return [_mapped(item, change, _flag_for(item, before) or key) for before, item in pairs]
    return change(key, value)


def _flag_for(item: object, before: object) -> str | None:
    """In a list of arguments, such as ["--password", "..."], the flag that the item belongs to."""
    if isinstance(before, str) and _FLAG.fullmatch(before) and may_name_a_secret(before):
        return None if str(item).startswith("--") else before
    return None


def _exported() -> list[str]:
    """The environment's secrets, for a preset into which a shell has put one."""
    return [
        value
        for name, value in os.environ.items()
        if len(value) >= SHORTEST_TOKEN
        and is_secret_option(name, value)
        and is_secret_variable(name, value)
        # A password of one word may be a model's name too, or an axis's value.
        and (len(value) >= _SHORTEST_INSIDE_A_VALUE or not value.isalpha())
    ]


def _given_again() -> dict[str, int]:
    numbered = ((name.removeprefix(_VARIABLE), name) for name in os.environ)
    return {os.environ[name]: int(n) for n, name in numbered if n != name and n.isdecimal()}


@cache
def _in_environment() -> list[str]:
    found = (value for name, value in os.environ.items() if is_secret_variable(name, value))
    return sorted((v for v in found if len(v) >= SHORTEST_TOKEN), key=len, reverse=True)
