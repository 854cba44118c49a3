"""The parts of a session that tell what a case's steps took in. They hold none of its content."""

from msgspec import Struct

from benchtui.spec.data import LengthUnit


class LengthBand(Struct, frozen=True, kw_only=True):
    """The timed steps whose batches were padded to a length in this range."""

    shortest: float
    longest: float
    steps: int
    mean_s: float
    padding_share: float


class Data(Struct, frozen=True, kw_only=True):
    hash: str | None = None  # of the file or the folder
    wait_s: float | None = None  # for a builder's loader, in the mean step
    items: int | None = None  # that were made into batches
    total_items: int | None = None  # unknown for a file so large that only parts were read
    batches: int | None = None
    timed_batches: int | None = None  # the same ones in each process
    prepare_s: float | None = None  # in the tokenizer or the processor, for all items
    unit: LengthUnit | None = None  # of each length here
    shortest: float | None = None
    median_length: float | None = None
    longest: float | None = None
    truncated: int | None = None  # items
    padding_share: float | None = None
    by_length: list[LengthBand] = []


class Audio(Struct, frozen=True, kw_only=True):
    duration_s: float  # of the mean sample, without its padding
    real_time_factor: float  # the time taken, over that of the audio
