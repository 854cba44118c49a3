"""Collects what is wrong with a preset, each with the place where it was typed."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from benchtui.errors import PresetError, Problem
from benchtui.preset.secrets import redact, redact_settings

# Such as ("matrix", "batch_size") or ("exclude", 0, "mode").
Place = tuple[str | int, ...]

MOST_PROBLEMS = 100
_LONGEST_KEY = 80
_HEADER = re.compile(r"(\[\[?)\s*([\w-]++)([\w.-]*+)\s*\]")
_KEY = re.compile(r"""["']?([\w .-]++)["']?\s*=""")


class Problems:
    def __init__(self, origin: str = "", text: str = "") -> None:
        self._origin = origin
        self._unread = _keys_in(text)  # read only as far as a problem needs
        self._lines: dict[Place, int] = {}
        self._found: dict[str, Problem] = {}

    def add(self, place: Place, message: str, line: int | None = None) -> None:
        """Raises once there are too many to read, as in a file that is no preset."""
        line, message = line or self._line_of(place), redact_settings(message)
        where = f"{self._origin}:{line}" if line else self._origin
        key = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{_shown(p)}" for p in place)
        problem = Problem(redact(message), key.lstrip("."), redact(where), place)
        self._found[str(problem)] = problem
        if len(self._found) >= MOST_PROBLEMS:
            more = Problem(f"Those are the first {MOST_PROBLEMS} problems.")
            raise PresetError([*self._found.values(), more])

    def any_at(self, *place: str) -> bool:
        return any(found.place[: len(place)] == place for found in self._found.values())

    def raise_any(self) -> None:
        if self._found:
            raise PresetError(list(self._found.values()))

    def _line_of(self, place: Place) -> int | None:
        """That of the key, or else of the nearest table around it."""
        wanted = tuple(part if isinstance(part, int) else _stem(part) for part in place)
        while wanted and wanted not in self._lines and (found := next(self._unread, None)):
            here, number = found
            # No place is deeper than a key of an [[exclude]].
            for length in (1, 2, 3):
                self._lines.setdefault(here[:length], number)
        around = (wanted[:length] for length in range(len(wanted), 0, -1))
        return next((self._lines[start] for start in around if start in self._lines), None)


def _keys_in(text: str) -> Iterator[tuple[Place, int]]:
    """tomllib keeps no positions, so look for each key under its table's header."""
    table: Place = ()
    seen: dict[str, int] = {}
    for number, line in enumerate(map(str.lstrip, text.split("\n")), 1):
        if header := _HEADER.match(line):
            name = _stem(header[2])
            if header[1] == "[[" and not header[3]:
                seen[name] = seen.get(name, -1) + 1
            table = (name, seen[name]) if name in seen else (name,)
            table = (*table, *map(_stem, header[3].split(".")[1:]))
            yield table, number
        elif key := _KEY.match(line):
            yield (*table, *map(_stem, key[1].split("."))), number


def known_key(key: str, known: Iterable[str]) -> str | None:
    """The known name that a key spells, in any case, with hyphens, or in the plural."""
    return next((name for name in known if _stem(name) == _stem(key)), None)


def _shown(key: str) -> str:
    key = redact(key)[:_LONGEST_KEY]
    return key if key.isprintable() else json.dumps(key)


@lru_cache(maxsize=1024)
def _stem(key: str) -> str:
    return re.sub(r"[-_ ]", "", key.lower()).removesuffix("s")
