"""Guards for a library's private parts, which any release of it may move.

Each library has one `*_internals.py`, the only module that names them. They are looked up when
they are used, so one that has moved costs only the feature that needs it.
"""

from __future__ import annotations

import functools
import importlib
from dataclasses import dataclass
from typing import Any

from benchtui.spec.refusal import Unsupported


@dataclass(frozen=True)
class Library:
    module: str
    tested: str  # a release that has every part

    def moved(self, name: str, feature: str) -> Unsupported:
        version = importlib.import_module(self.module).__version__
        package = self.module.replace("_", "-")
        return Unsupported(
            f"{package} {version} has no {name}, which benchtui needs for {feature}.",
            f"Upgrade benchtui, or go back: pip install '{package}=={self.tested}.*'",
        )


@dataclass(frozen=True)
class Private:
    """A private module, or something that is reached from a module."""

    library: Library
    path: str  # `module`, or `module:name.name`
    feature: str

    def get(self) -> Any:
        return self._found

    @functools.cached_property
    def _found(self) -> Any:
        module, _, names = self.path.partition(":")
        try:
            found = importlib.import_module(module)
            for name in filter(None, names.split(".")):
                found = getattr(found, name)
        except (ImportError, AttributeError) as error:
            raise self.library.moved(self.path.replace(":", "."), self.feature) from error
        return found


@dataclass(frozen=True)
class Attribute:
    """A private attribute of some of the library's objects."""

    library: Library
    name: str
    feature: str

    def of(self, owner: object) -> Any:
        try:
            return getattr(owner, self.name)
        except AttributeError as error:
            kind = getattr(owner, "__name__", type(owner).__name__)
            raise self.library.moved(f"{kind}.{self.name}", self.feature) from error

    def set(self, owner: object, value: object) -> None:
        self.of(owner)  # or a setting that has moved would be set, and never read
        setattr(owner, self.name, value)
