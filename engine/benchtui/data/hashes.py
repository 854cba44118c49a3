"""A hash of a file or a folder, which tells whether it is still the same data."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from benchtui.data.folders import KINDS, MOST_FILES, candidates
from benchtui.data.lines import STRETCH_BYTES, offsets
from benchtui.errors import InputError
from benchtui.spec.data import representative

_DIGITS = 12
_WHOLE_BYTES = 256 * 2**20


def hash_of_data(path: Path, *, only_media: bool = True) -> str:
    """That of a file of up to 256 MiB is the start of its SHA-256."""
    if path.exists() and not (path.is_dir() or path.is_file()):
        raise InputError(f"{path} is not a file that can be read twice. Save the data to one.")
    digest = hashlib.sha256()
    for part in _of_folder(path, only_media) if path.is_dir() else _of_file(path):
        digest.update(part)
    return digest.hexdigest()[:_DIGITS]


def _of_file(path: Path) -> Iterator[bytes]:
    size_bytes = path.stat().st_size
    with path.open("rb") as file:
        if size_bytes <= _WHOLE_BYTES:
            yield from iter(lambda: file.read(2**20), b"")
            return
        yield str(size_bytes).encode()
        for offset in offsets(size_bytes):
            file.seek(offset)
            yield file.read(STRETCH_BYTES + 4)


def _of_folder(folder: Path, only_media: bool) -> Iterator[bytes]:
    files, suffixes = candidates(folder, only_media=only_media)
    files = [file for file in files if file.is_file()]
    sizes = [file.stat().st_size for file in files]
    yield str(
        sum(n for suffix, n in suffixes.items() if suffix in KINDS or not only_media)
    ).encode()
    for file, size_bytes in zip(files, sizes, strict=True):
        yield os.fsencode(f"{file.relative_to(folder)}\0{size_bytes}\0")
    for place in representative(sizes, min(len(files), 2 * MOST_FILES)) if files else ():
        with files[place].open("rb") as opened:
            yield opened.read(_WHOLE_BYTES // (2 * MOST_FILES))
