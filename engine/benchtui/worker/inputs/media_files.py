"""Opens the user's images and audio, and names a file that will not open."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchtui.spec.refusal import Refusal

_HINT = "Remove it, or save it again."


def open_image(path: str, channels: int = 3) -> Any:
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as image:
            return ImageOps.exif_transpose(image).convert("L" if channels == 1 else "RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = str(error).replace(repr(path), "").strip()
        raise Refusal(f"{path} cannot be read as an image: {cause}.", _HINT) from None


def fitted(image: Any, sides: Sequence[int]) -> Any:
    """Scaled and cropped to a height and a width."""
    from PIL import ImageOps

    return ImageOps.fit(image, (sides[1], sides[0]))


def open_audio(path: str, rate: int, longest_s: float | None) -> tuple[Any, bool]:
    """Its samples in one channel, and whether there were more."""
    import soundfile
    from scipy.signal import resample_poly

    try:
        with Path(path).open("rb") as raw, soundfile.SoundFile(raw) as file:
            most = round(longest_s * file.samplerate) if longest_s else -1
            samples, own_rate = file.read(most, "float32", always_2d=True), file.samplerate
            is_cut = bool(len(file.read(1)))
    except (OSError, soundfile.LibsndfileError) as error:
        cause = getattr(error, "error_string", None) or error
        raise Refusal(f"{path} cannot be read as audio: {cause}", _HINT) from None
    if not len(samples):
        raise Refusal(f"{path} holds no sound.", _HINT)
    return resample_poly(samples.mean(axis=1), rate, own_rate).astype("float32"), is_cut
