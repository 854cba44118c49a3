"""Finds and reads preset files."""

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchtui.errors import InputError, PresetError, Problem
from benchtui.preset.long_lists import refuse_long_lists
from benchtui.preset.problems import MOST_PROBLEMS, Problems, known_key
from benchtui.preset.schema import Preset
from benchtui.preset.secrets import redact
from benchtui.preset.validation import validate
from benchtui.spec.phrases import suggestion
from benchtui.user_files import read_text, user_path

MAX_BYTES = 2**20
MAX_NESTING = 32

_DEEP_KEY = re.compile(rf"(?m)(?:^|[{{,])[ \t\[]*+(?:[\w\"'-]++ *+\. *+){{{MAX_NESTING}}}")
_BARE_VALUE = re.compile(r"^([^=]*=\s*)([^\s\"'\[{#\\]+)")
_BARE_LIST = re.compile(r"^([^=]*=\s*)([^\[\]{}#,]+,[^\[\]{}#]*)$")
_STRAIGHT_QUOTES = str.maketrans("\u201c\u201d\u201e\u2018\u2019", '"""\'\'')
_QUICK_CHARACTERS = 2**17  # what tomllib can read, in all, before a refusal is slow


@dataclass(frozen=True)
class PresetFile:
    name: str
    path: Path
    origin: str  # "./presets", "saved" or "built-in"


def list_presets() -> list[PresetFile]:
    """The presets that a bare name finds. An earlier folder hides a later one's namesake."""
    import platformdirs

    folders = {
        "./presets": Path("presets").absolute(),
        "saved": platformdirs.user_config_path("benchtui") / "presets",
        "built-in": builtin_folder(),
    }
    found: dict[str, PresetFile] = {}
    for origin, folder in folders.items():
        if origin == "built-in" or folder != builtin_folder():
            for path in sorted(folder.glob("*.toml")):
                found.setdefault(path.stem, PresetFile(path.stem, path, origin))
    return list(found.values())


def builtin_folder() -> Path:
    package = Path(__file__).resolve().parents[1]
    packaged = package / "builtin_presets"
    return packaged if packaged.is_dir() else package.parents[1] / "presets"


def find_preset(name_or_path: str) -> Path:
    path = user_path(name_or_path)
    if os.path.exists(path) and not path.is_dir():  # noqa: PTH110 (never raises)
        return path
    known = {preset.name.lower(): preset.path for preset in list_presets()}
    name = name_or_path.lower().removesuffix(".toml")
    if name in known:
        return known[name]
    raise InputError(
        f"There is no preset file or name {redact(name_or_path)}. "
        f"{suggestion(Path(name).name, known)}`benchtui presets` lists the names."
    )


def read_preset(path: Path, *, check_paths: bool = True) -> Preset:
    """Reads and checks a preset. Runs none of the code that it names."""
    text = read_text(path, MAX_BYTES, "a preset")
    return preset_from_table(parse_toml(path, text), path, text, check_paths=check_paths)


def preset_from_table(
    table: Mapping[str, Any], path: Path, text: str, *, check_paths: bool = True
) -> Preset:
    return _checked(table, path, Problems(str(path), text), check_paths)


def _checked(table: Mapping[str, Any], path: Path, problems: Problems, check_paths: bool) -> Preset:
    if not any(known_key(key, ["name"]) for key in table):
        table = {"name": redact(path.stem), **table}
    folder = path.absolute().parent
    return validate(table, folder, problems, check_paths=check_paths, as_written=True)


def parse_toml(path: Path, text: str) -> dict[str, Any]:
    """Reads on past a line whose mistake is plain, so as to list the later problems with it."""
    too_deep = PresetError(
        [Problem(f"It is nested past the limit of {MAX_NESTING} levels.", where=str(path))]
    )
    # tomllib takes quadratic time over a long dotted key.
    if _DEEP_KEY.search(text):
        raise too_deep
    if len(text) > _QUICK_CHARACTERS:
        refuse_long_lists(text, Problems(str(path), text))
    slips: list[tuple[int, str]] = []
    table = None
    for _ in range(min(MOST_PROBLEMS, 1 + _QUICK_CHARACTERS // (len(text) + 1))):
        try:
            table = tomllib.loads(text)
            break
        except RecursionError:
            raise too_deep from None
        except ValueError as error:
            number, message, mended = _syntax_problem(text, str(error))
            if number not in dict(slips):
                slips.append((number, message))
            if mended == text:
                break
            text = mended
    if _is_deeper(table, MAX_NESTING):
        raise too_deep
    if slips:
        problems = Problems(str(path), text)
        for number, message in slips:
            problems.add((), message, number)
        if table is not None:
            _checked(table, path, problems, check_paths=True)
        problems.raise_any()
    assert table is not None
    return table


def _is_deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(child, levels - 1) for child in children)


def _syntax_problem(text: str, error: str) -> tuple[int, str, str]:
    """The line's number, what to say of it, and the text with that line as it was meant."""
    lines = text.split("\n")
    position = re.search(r" \(at (?:line (\d+), column \d+|end of document)\)$", error)
    number = int(position[1]) if position and position[1] else len(text.rstrip().split("\n"))
    line = lines[number - 1]
    if (mended := line.translate(_STRAIGHT_QUOTES)) != line:
        advice = 'Replace the curly quotes with straight ones (").'
    elif (mended := line.replace("\u00a0", " ")) != line:
        advice = "Replace the non-breaking space with a plain one."
    elif error.startswith("Invalid value"):
        advice = "Put text in quotes, and write true and false in lower case."
        mended = _BARE_VALUE.sub(r'\1"\2"', line, count=1)
    elif error.startswith("Expected newline") and _BARE_LIST.match(line):
        advice = "Put a list in brackets, such as [1, 8]."
        mended = _BARE_LIST.sub(r"\1[\2]", line)
    elif error.startswith(("Unescaped", "Invalid hex")):
        advice = "Write a path with /, or put text that has a backslash in single quotes."
    else:
        advice = f"The line is: {redact(line.strip())[:80]}"
    lines[number - 1] = mended
    cause = error[: position.start()] if position else error
    return number, f"This is not valid TOML: {cause}. {advice}", "\n".join(lines)
