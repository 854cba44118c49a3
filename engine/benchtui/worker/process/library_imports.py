"""Tells the import of a library from that of the user's own code."""

from __future__ import annotations

import importlib.abc
import sys
import sysconfig
from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib.machinery import ExtensionFileLoader, ModuleSpec, SourceFileLoader
from pathlib import Path
from typing import Any

from benchtui.spec.runtimes import LIBRARIES

_INSTALLED = {"site-packages", "dist-packages"}
_NOT_THE_USERS = (Path(sysconfig.get_path("stdlib")), Path(__file__).parents[2])


def is_installed(file: Path) -> bool:
    """Part of Python, of benchtui or of an installed package."""
    return not _INSTALLED.isdisjoint(file.parts) or any(map(file.is_relative_to, _NOT_THE_USERS))


class LibraryImports(importlib.abc.MetaPathFinder):
    """Within its block, each library is loaded inside the context that `around` gives."""

    def __init__(self, around: Callable[[], AbstractContextManager[None]]) -> None:
        self.own_package: str | None = None  # the builder's, which may be installed too
        self._around = around
        self._is_loading = False

    def __enter__(self) -> None:
        sys.meta_path.insert(0, self)

    def __exit__(self, *_: object) -> None:
        sys.meta_path.remove(self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if self._is_loading:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        found = (one.find_spec(name, path, target) for one in later if hasattr(one, "find_spec"))
        spec = next(filter(None, found), None)
        if spec is not None and self._is_library(spec):
            self._wrap(spec.loader, "create_module")
            self._wrap(spec.loader, "exec_module")
        return spec

    def _is_library(self, spec: ModuleSpec) -> bool:
        package = spec.name.partition(".")[0]
        # Only these loaders serve one module each, and so can be changed for it.
        if package == self.own_package or not isinstance(
            spec.loader, SourceFileLoader | ExtensionFileLoader
        ):
            return False
        return package in LIBRARIES or is_installed(Path(spec.loader.path))

    def _wrap(self, loader: object, name: str) -> None:
        method = getattr(loader, name)

        def once(argument: object) -> object:
            delattr(loader, name)
            # A lazy loader may get here during another import, or during the timed steps.
            if self._is_loading or self not in sys.meta_path:
                return method(argument)
            self._is_loading = True
            try:
                with self._around():
                    return method(argument)
            finally:
                self._is_loading = False

        setattr(loader, name, once)
