"""Keeps tokens and passwords out of all that is saved or shown. Only a worker gets them."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any
from urllib.parse import quote

from benchtui.errors import InputError

_VARIABLE = "BENCHTUI_SECRET_"
_STAND_IN = re.compile(r"\[secret ([0-9]{1,6})\]")
_SHAPE = re.compile(
    r"\b(?:hf_|gh[pousr]_|sk-)[A-Za-z0-9]{20,}"
    r"|\b(?:github_pat_|glpat-|xox[abps]-|sk-proj-|sk-ant-)[\w-]{20,}"
    r"|\bA[KS]IA[A-Z0-9]{16}\b"
    r"|\beyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]+"  # a JSON web token
    r"|(?<=Bearer )[\w.~+/=-]{12,}"
    r"|(?<=://)(?:[^/\s:@]*:[^/\s]+|[^/\s:@]{16,})(?=@)"  # before a URL's host
)
_IN_QUERY = re.compile(
    r"([?&](?:[\w.-]{0,40}(?:token|secret|password|signature|credential|api[_-]?key)"
    r"|key|sig|auth)=|(?:;|\b )(?:password|pwd)=)"  # or in a database's connection string
    r"([^&#\s\"'\[\]]+)",
    re.IGNORECASE,
)
_KEY_END = (
    r"(token|auth|cookie|secret|passw(?:or)?d|passphrase|(?<![a-z])pwd|credentials?|authorization"
    r"|(?:api|access|secret|private|account|license|auth|openai|wandb)[_-]?key)(?:[_-]?[0-9]+)?"
)
_KEY = re.compile(f"{_KEY_END}$", re.IGNORECASE)
_LOOSE_KEY = re.compile(
    "TOKEN(?!I[SZ])|SECRET|PASSWORD|CREDENTIAL|API_?KEY|ACCESS_KEY", re.IGNORECASE
)
_VOCABULARY_KEY = re.compile(
    r"(?<![a-z])(?:[be]os|pad(?:ding)?|unk|sep|cls|class|mask|start|stop|end|special|first|last"
    r"|pool(?:ing)?|image|audio|video)[_-]?token$",
    re.IGNORECASE,
)
_TABLE_OF_SECRETS = re.compile("credentials?$", re.IGNORECASE)
_SETTING = re.compile(
    rf"(?<![\w-])(?P<key>[\w-]*?{_KEY_END})(?P<between>\"?\s*[=:]\s*)"
    r"""(?P<value>\\?"(?:[^"\\]|\\.)*+"?|'[^']*+'?|\[[^\]]*+\]?|[^\s,"}]+)""",
    re.IGNORECASE,
)
# Anything shorter would also match ordinary words and numbers.
_SHORTEST_IN_TEXT = 6
_SHORTEST_TOKEN = 8
_SHORTEST_IN_ENVIRONMENT = 16


class Secrets:
    """Those of one preset. Each has a number, so that cases which differ by one stay apart."""

    def __init__(self, preset: Mapping[str, Any]) -> None:
        given = _given_again()
        self._numbers: dict[str, int] = {}
        for secret in _secrets_in(preset):
            taken = [*self._numbers.values(), *given.values()]
            self._numbers.setdefault(secret, given.get(secret, max(taken, default=0) + 1))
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
            start = text.rfind(secret[:_SHORTEST_TOKEN], -len(secret))
            if start >= 0 and len(secret) > _SHORTEST_TOKEN and secret.startswith(text[start:]):
                text = f"{text[:start]}[redacted]"
        return redact(text)

    def _hidden(self, key: str, value: Any) -> Any:
        if _is_secret_option(key, value) and str(value) in self._numbers:
            return self._stand_in(str(value))
        if not isinstance(value, str):
            return value
        value = _replace_shapes(value, self._stand_in)
        for secret in self._longest_first:
            if len(secret) >= _SHORTEST_IN_ENVIRONMENT:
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
        for number in _STAND_IN.findall(value):
            if not os.environ.get(_VARIABLE + number):
                missing.setdefault(number, key)
        return _STAND_IN.sub(lambda match: os.environ.get(_VARIABLE + match[1], ""), value)

    table = _mapped(table, revealed)
    if missing:
        wanted = ", ".join(f"{_VARIABLE}{n} to the one in {key}" for n, key in missing.items())
        raise InputError(f"A session keeps no secret. In the environment, set {wanted}.")
    return table


def redact(text: str) -> str:
    """The text as it may be saved: valid Unicode, with no token or password in it."""
    for secret in _in_environment():
        text = text.replace(secret, "[redacted]")
    return _replace_shapes(text, lambda _: "[redacted]").encode(errors="replace").decode()


def redact_settings(text: str) -> str:
    """For a message that quotes a preset, where only its key shows a value to be a secret."""

    def hidden(found: re.Match[str]) -> str:
        is_secret = _is_secret_option(found["key"], found["value"].strip("\"'"))
        return f"{found['key']}{found['between']}[redacted]" if is_secret else found[0]

    return _SETTING.sub(hidden, text)


def _secrets_in(table: Mapping[str, Any]) -> Iterator[str]:
    exported = [
        value
        for name, value in os.environ.items()
        if _KEY.search(name)
        and len(value) >= _SHORTEST_IN_ENVIRONMENT
        and _is_secret_variable(name, value)
    ]
    values: list[tuple[str, Any]] = []
    _mapped(table, lambda key, value: values.append((key, value)))
    for key, value in values:
        if _is_secret_option(key, value):
            yield str(value)
        elif isinstance(value, str):
            yield from _SHAPE.findall(value)
            yield from (secret for _, secret in _IN_QUERY.findall(value))
            yield from (secret for secret in exported if secret in value)


def _is_secret_option(key: str, value: object) -> bool:
    if not (match := _KEY.search(key)) or type(value) not in (str, int) or value == "":
        return False
    if match[1].lower() not in ("token", "auth", "cookie"):
        return not _STAND_IN.fullmatch(str(value))
    # Most keys of these names hold a word of a vocabulary, its id, or a switch.
    if _VOCABULARY_KEY.search(key):
        return False
    return isinstance(value, str) and len(value) >= _SHORTEST_TOKEN and value[0] not in "<["


def _is_secret_variable(name: str, value: str) -> bool:
    """TOKENIZER, MAX_TOKENS and HF_TOKEN_PATH hold none, and a resume may need such a path."""
    is_named_so = _LOOSE_KEY.search(name) or (_KEY.search(name) and not value.isalpha())
    if not is_named_so or name == "PWD" or _VOCABULARY_KEY.search(name):
        return False
    is_count = "TOKEN" in name.upper() and value.isdecimal()
    # A key in base64 may start with a slash too, but has no dot.
    is_path = value.startswith("/") and ("." in value or os.path.exists(value))  # noqa: PTH110
    return not (is_count or is_path or name.upper().endswith(("_PATH", "_FILE", "_DIR")))


def _replace_shapes(text: str, stand_in: Callable[[str], str]) -> str:
    text = _IN_QUERY.sub(lambda match: match[1] + stand_in(match[2]), text)
    return _SHAPE.sub(lambda match: stand_in(match[0]), text)


def _mapped(value: Any, change: Callable[[str, Any], Any], key: str = "") -> Any:
    if isinstance(value, Mapping):
        shared = _TABLE_OF_SECRETS.search(key) and key
        return {name: _mapped(item, change, shared or name) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_mapped(item, change, key) for item in value]
    return change(key, value)


def _given_again() -> dict[str, int]:
    numbered = ((name.removeprefix(_VARIABLE), name) for name in os.environ)
    return {os.environ[name]: int(n) for n, name in numbered if n != name and n.isdecimal()}


@cache
def _in_environment() -> list[str]:
    found = (value for name, value in os.environ.items() if _is_secret_variable(name, value))
    return sorted((v for v in found if len(v) >= _SHORTEST_TOKEN), key=len, reverse=True)
