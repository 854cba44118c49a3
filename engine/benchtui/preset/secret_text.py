"""Finds the secrets inside a text: a URL, a command line, a connection string or a log."""

import re
from collections.abc import Callable, Iterator

from benchtui.preset.secret_names import is_path, is_secret_option, may_name_a_secret

_SHAPE = re.compile(
    r"\b(?:hf_|gh[pousr]_|sk-|[rs]k_live_|gsk_|npm_)[A-Za-z0-9]{20,}"
    r"|\b(?:github_pat_|glpat-|xox[abps]-|sk-proj-|sk-ant-|nvapi-|pypi-AgE|AIza|ya29\.)[\w-]{20,}"
    r"|\bA[KS]IA[A-Z0-9]{16}\b"
    r"|\beyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]+"  # a JSON web token
    r"|(?<=Bearer )[\w.~+/=-]{12,}"
    r"|(?:(?<=: Basic )|(?<=: Token )|(?<=: token ))(?=[a-z]*+[A-Z0-9])[\w+/=]{12,}"
    r"|(?<=hooks\.slack\.com/services/)[\w/]{20,}"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]+-----|\Z)"
    r"|(?<=://)(?:[^/\s:@]*:[^/\s]+|[^/\s:@]{16,})(?=@)"  # before a URL's host
)
_IN_QUERY = re.compile(
    r"(?:[?&](?:[\w.-]{0,40}(?:token|secret|password|signature|credential|api[_-]?key)"
    r"|key|sig|auth)=|(?:;|\b )(?:password|pwd)=)"  # or in a database's connection string
    r"([^&#\s\"'\[\]]+)",
    re.IGNORECASE,
)
# In prose, a word before a colon or a space is no setting's name.
_NAMED = re.compile(
    r"(?<![\w-])(?:(?P<flag>--[\w-]{1,80}+) +(?!-)"
    r"|(?P<header>[Xx]-[\w-]{1,80}+): *"
    r"""|(?P<key>[\w-]{1,80}+)(?:=(?!=)|["']: *(?=["'])))"""
)
_VALUE = re.compile(r""""((?:[^"\\\n]|\\.)*+)"|'([^'\n]*+)'|([^\s;&"'\[\]]++)""")
_NO_VALUE = re.compile(r"\[secret |\[redacted\]|\$[({]|\$[A-Z_]+$|(?:None|True|False)\W*$")


def secrets_within(text: str) -> list[str]:
    return [text[start:end] for start, end in _spans(text)]


def replace_secrets(text: str, stand_in: Callable[[str], str]) -> str:
    parts, done = [], 0
    for start, end in _spans(text):
        parts += [text[done:start], stand_in(text[start:end])]
        done = end
    return "".join([*parts, text[done:]])


def _spans(text: str) -> list[tuple[int, int]]:
    """In order, with those that overlap as one."""
    found = [match.span() for match in _SHAPE.finditer(text)]
    found += [match.span(1) for match in _IN_QUERY.finditer(text)]
    merged: list[tuple[int, int]] = []
    for start, end in sorted([*found, *_named_values(text)]):
        if merged and start < merged[-1][1]:
            start, earlier_end = merged.pop()
            end = max(end, earlier_end)
        merged.append((start, end))
    return merged


def _named_values(text: str) -> Iterator[tuple[int, int]]:
    done = 0
    for named in _NAMED.finditer(text):
        key = named["flag"] or named["header"] or named["key"]
        if named.start() < done or not may_name_a_secret(key):
            continue
        if value := _VALUE.match(text, named.end()):
            start, end = value.span(value.lastindex or 0)
            found = text[start:end]
            if is_secret_option(key, found) and not (_NO_VALUE.match(found) or is_path(found)):
                done = end
                yield start, end
