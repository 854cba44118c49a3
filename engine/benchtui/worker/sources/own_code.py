"""Loads the user's own files by their content, and notes a hash of each as it is loaded.

Python trusts cached bytecode whose source has the same size and the same whole second, and so can
miss a quick edit. Every route to a source file ends in `SourceFileLoader.get_code`.
"""

from __future__ import annotations

import contextlib
import importlib.util
import marshal
import os
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType

from benchtui.spec.code_hashes import hash_of
from benchtui.spec.models import Model
from benchtui.worker.process.library_imports import is_installed

_GENERATED = "__autograph_generated"  # TensorFlow's, in the temporary folder
_CHECKED_BY_HASH = (0b11).to_bytes(4, "little")  # the flags of such bytecode, from PEP 552


def note_loads(model: Model, hashes: dict[str, str]) -> None:
    """From now on, in this process, `hashes` gets each of the user's files that is loaded."""
    own, usual = _OwnFiles(model), SourceFileLoader.get_code

    def get_code(self: SourceFileLoader, fullname: str) -> CodeType | None:
        path = _absolute(self.path)
        if not own.includes(path, is_imported=fullname in sys.modules):
            return usual(self, fullname)
        source = path.read_bytes()
        hashes[own.name_of(path)] = hash_of(source)
        # A subclass, such as a type checker's hook, makes code that is not for the usual cache.
        if path == own.builder or type(self) is not SourceFileLoader:
            return self.source_to_code(source, self.path)
        return _cached_code(self, source)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]


class _OwnFiles:
    def __init__(self, model: Model) -> None:
        source = model.source
        self.builder = Path(source["file"]) if "file" in source else None
        self._folder = Path(source["folder"]) if "folder" in source else None
        self._folder_as_typed = Path()
        if self.builder:
            self._folder = self.builder.parent
            self._folder_as_typed = Path(model.name.rpartition(":")[0]).parent

    def includes(self, path: Path, *, is_imported: bool) -> bool:
        """Compilers load what they generate by its path, so far from the builder that is theirs."""
        if path == self.builder:
            return True
        if is_installed(path):
            return False
        is_near = self._folder in path.parents and not path.name.startswith(_GENERATED)
        return is_imported or is_near

    def name_of(self, path: Path) -> str:
        if self._folder:
            path = self._folder_as_typed / os.path.relpath(path, self._folder)
        return os.path.normpath(path).encode(errors="replace").decode()


def _cached_code(loader: SourceFileLoader, source: bytes) -> CodeType:
    """Compiling a whole checkout for each process would be slow, and count as the model's build."""
    cache = importlib.util.cache_from_source(loader.path)
    header = importlib.util.MAGIC_NUMBER + _CHECKED_BY_HASH + importlib.util.source_hash(source)
    with contextlib.suppress(OSError, ValueError, EOFError, TypeError):
        if (saved := loader.get_data(cache)).startswith(header):
            code = marshal.loads(saved[len(header) :])
            if isinstance(code, CodeType) and code.co_filename == loader.path:
                return code
    code = loader.source_to_code(source, loader.path)
    if not sys.dont_write_bytecode:
        mode = Path(loader.path).stat().st_mode | 0o200  # no more readable than its source
        loader.set_data(cache, header + marshal.dumps(code), _mode=mode)
    return code


def _absolute(path: str) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (links stay, as in the preset's paths)
