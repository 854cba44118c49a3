"""Stands in for a library's function or class, where the library offers no hook."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def replaced(owner: object, name: str, stand_in: object) -> Iterator[None]:
    """What the owner only inherited, it inherits again afterwards."""
    own = dict(vars(owner))
    setattr(owner, name, stand_in)
    try:
        yield
    finally:
        if name in own:
            setattr(owner, name, own[name])
        else:
            delattr(owner, name)
