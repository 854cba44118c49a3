"""What is typed after `--fail-on` and `--require`."""

import re
from collections.abc import Iterable

from benchtui.errors import InputError


def figures_in(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\s,]+", ",".join(texts)))


def limits_in(texts: Iterable[str]) -> dict[str, str]:
    limits = {}
    for text in (part for given in texts for part in re.split(r",(?=\s*\w+=)", given)):
        key, equals, limit = map(str.strip, text.partition("="))
        if not (equals and re.fullmatch(r"[\w-]+", key)):
            raise InputError(f"--require {text}: Write it as key=limit, such as p99=50ms.")
        limits[key] = limit
    return limits
