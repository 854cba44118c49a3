"""The images or the audio files of a folder, and of the folders in it."""

import hashlib
import heapq
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchtui.errors import InputError
from benchtui.spec.data import ItemKind, Items, representative

MOST_FILES = 128
_CANDIDATES = 4096  # whose sizes are looked at
_IMAGES = ".jpg .jpeg .jfif .png .bmp .gif .tif .tiff .webp .avif .ppm .pgm"
_AUDIO = ".wav .flac .ogg .oga .opus .mp3 .aif .aiff .au"
_OTHER_MEDIA = ".heic .heif .jxl .dcm .dng .m4a .aac .wma .webm .mp4 .mov .mkv .avi"
KINDS: dict[str, ItemKind] = {
    **dict.fromkeys(_IMAGES.split(), "image"),
    **dict.fromkeys(_AUDIO.split(), "audio"),
}


def candidates(folder: Path, *, only_media: bool = True) -> tuple[list[Path], Counter[str]]:
    """Some files, chosen by their names alone, and how many there are with each suffix."""
    suffixes: Counter[str] = Counter()

    def counted() -> Iterator[str]:
        for name in _names(folder):
            suffix = os.path.splitext(name)[1].lower()  # noqa: PTH122 (far quicker)
            suffixes[suffix] += 1
            if suffix in KINDS or not only_media:
                yield name

    chosen = heapq.nsmallest(_CANDIDATES, counted(), key=_lot)
    return [folder / name for name in sorted(chosen)], suffixes


def read_files(path: Path) -> Items:
    """Of a folder, or of one image or clip."""
    files, suffixes = (
        candidates(path) if path.is_dir() else ([path], Counter([path.suffix.lower()]))
    )
    kinds: Counter[ItemKind] = Counter()
    for suffix in suffixes.keys() & KINDS.keys():
        kinds[KINDS[suffix]] += suffixes[suffix]
    if not kinds:
        found = ", ".join(suffix or "no suffix" for suffix, _ in suffixes.most_common(5))
        raise InputError(
            f"{path} has no images or audio{f', only {found}' if found else ''}. For text, name "
            f"one file. Images are {_IMAGES}, and audio is {_AUDIO}."
        )
    unread = max(_OTHER_MEDIA.split(), key=suffixes.__getitem__)
    if suffixes[unread] > max(kinds.values()):
        raise InputError(
            f"benchtui cannot read the {unread} files in {path}. Save them as .jpg or .wav."
        )
    # Albums have their covers, and data sets a picture of their licence.
    ((kind, total),) = kinds.most_common(1)
    files = [file for file in files if KINDS.get(file.suffix.lower()) == kind]
    sizes = [file.stat().st_size for file in files]
    chosen = representative(sizes, min(len(files), MOST_FILES))
    return Items(kind, [[str(files[n])] for n in chosen], [sizes[n] for n in chosen], total)


def _names(folder: Path) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise error

    seen = set()
    for place, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(place)) in seen:  # a link may lead in a circle
            folders.clear()
            continue
        seen.add(real)
        # macOS leaves ._name.jpg beside each image.
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        inside = os.path.relpath(place, folder)
        yield from (f"{inside}/{name}" for name in files if not name.startswith("."))


def _lot(name: str) -> bytes:
    return hashlib.blake2b(os.fsencode(name), digest_size=8).digest()
