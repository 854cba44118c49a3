"""Paths as users type them, and text files as their editors save them."""

from pathlib import Path

from benchtui.errors import InputError


def user_path(text: str) -> Path:
    try:
        return Path(text).expanduser()
    except RuntimeError:  # such as ~nobody
        return Path(text)


def read_text(path: Path, max_bytes: int, what: str) -> str:
    """A file's text, however an editor encoded it."""
    too_large = InputError(f"{path} is over {max_bytes >> 20} MiB, which is the limit for {what}.")
    try:
        if path.stat().st_size > max_bytes:
            raise too_large
        with path.open("rb") as file:
            # A pipe has no size to check.
            data = file.read() if path.is_file() else file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > max_bytes:
        raise too_large
    try:
        text = data.decode(unicode_encoding(data)).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: This is not UTF-8 text. Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def unicode_encoding(data: bytes) -> str:
    """By its byte-order mark, or else by the zeros in its first character, which is ASCII."""
    for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        starts = ("\ufeff", *map(chr, range(1, 128)))
        if data.startswith(tuple(start.encode(encoding) for start in starts)):
            return encoding
    return "utf-8"
