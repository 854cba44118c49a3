"""Collects what is wrong with a preset, each with the place where it was typed."""

import re
from collections.abc import Iterable

from benchtui.errors import PresetError
from benchtui.preset.secrets import redact

# Such as ("matrix", "batch_size") or ("exclude", 0, "mode").
Place = tuple[str | int, ...]


class Problems:
    def __init__(self, origin: str = "", text: str = "") -> None:
        self._origin = origin
        self._lines = text.splitlines()
        self._found: list[str] = []

    def add(self, place: Place, message: str) -> None:
        line = self._line_of(place)
        where = f"{self._origin}:{line}" if line else self._origin
        key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in place)
        self._found.append(redact(": ".join(filter(None, (where, key.lstrip("."), message)))))

    def raise_any(self) -> None:
        if self._found:
            raise PresetError(list(dict.fromkeys(self._found)))

    def _line_of(self, place: Place) -> int | None:
        """tomllib keeps no positions, so look for the key under its table's header."""
        wanted = tuple(part if isinstance(part, int) else _stem(part) for part in place)
        table: Place = ()
        seen: dict[str, int] = {}
        best, best_length = None, 0
        for number, line in enumerate(self._lines, 1):
            if header := re.match(r"\s*(\[\[?)\s*([\w-]+)([\w.-]*)\s*\]", line):
                name = _stem(header[2])
                if header[1] == "[[" and not header[3]:
                    seen[name] = seen.get(name, -1) + 1
                table = (name, seen[name]) if name in seen else (name,)
                here = table = (*table, *map(_stem, header[3].split(".")[1:]))
            elif key := re.match(r"""\s*["']?([\w .-]+?)["']?\s*=""", line):
                here = (*table, *map(_stem, key[1].split(".")))
            else:
                continue
            shared = min(len(here), len(wanted))
            if here[:shared] == wanted[:shared] and shared > best_length:
                best, best_length = number, shared
        return best


def known_key(key: str, known: Iterable[str]) -> str | None:
    """The known name that a key spells, in any case, with hyphens, or in the plural."""
    return next((name for name in known if _stem(name) == _stem(key)), None)


def _stem(key: str) -> str:
    return re.sub(r"[-_ ]", "", key.lower()).removesuffix("s")
