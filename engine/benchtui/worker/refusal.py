"""Reasons for a case to end without a number."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from .terms import FailureStatus


class Refusal(Exception):
    """A problem that we understand, so the user gets a reason and a hint but no traceback."""

    status: FailureStatus = "failed"

    def __init__(self, reason: str, hint: str) -> None:
        super().__init__(reason)
        self.reason = reason
        self.hint = hint


class Unsupported(Refusal):
    status = "unsupported"


class OutOfMemory(Refusal):
    status = "out_of_memory"

    def __init__(self, reason: str) -> None:
        super().__init__(reason, "Lower batch_size or the input size, or use a 16-bit precision.")


def causes(error: BaseException) -> Iterator[BaseException]:
    """The error and those it was raised from, since libraries wrap the telling one."""
    seen: set[int] = set()
    link: BaseException | None = error
    while link is not None and id(link) not in seen:
        seen.add(id(link))
        yield link
        link = link.__cause__


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence, with a trailing space, that offers the nearest known name. May be empty."""
    nearest = get_close_matches(name, list(known), n=1)
    return f"Did you mean {nearest[0]}? " if nearest else ""
