"""Keeps the template's imports from standing in for the user's own copy of a library.

A builder in a checkout of timm must time that checkout. So the preloaded libraries are taken
out of `sys.modules`, and each is put back only if an import would find that very copy.
"""

from __future__ import annotations

import importlib.abc
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

_LIBRARIES = ("transformers", "timm", "torchvision", "keras_hub")


def set_aside() -> None:
    sys.meta_path.insert(0, _Shelf())


class _Shelf(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self) -> None:
        self._shelved: dict[str, dict[str, ModuleType]] = {}
        for name in list(sys.modules):
            if (library := name.partition(".")[0]) in _LIBRARIES:
                self._shelved.setdefault(library, {})[name] = sys.modules.pop(name)

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        if (modules := self._shelved.pop(name, None)) is None:
            return None
        spec = importlib.util.find_spec(name)  # not ours to answer while it is off the shelf
        self._shelved[name] = modules
        if spec is None or spec.origin != getattr(modules.get(name), "__file__", None):
            return None
        spec.loader = self
        return spec

    def exec_module(self, module: ModuleType) -> None:
        sys.modules.update(self._shelved.pop(module.__name__))
