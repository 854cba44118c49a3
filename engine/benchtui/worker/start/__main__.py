"""Starts the worker package by its path, under any interpreter.

Python puts a script's folder first on `sys.path`. This one has a folder to itself, so that
none of our modules can shadow a library or a file of the user's.
"""

import importlib
import importlib.util
import sys
from pathlib import Path


def _import_package() -> None:
    """This copy of it, whether the interpreter has another or none."""
    init = Path(__file__).resolve().parents[2] / "__init__.py"
    spec = importlib.util.spec_from_file_location("benchtui", init)
    assert spec is not None and spec.loader is not None
    sys.modules["benchtui"] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)


if __name__ == "__main__":
    _import_package()
    from benchtui.worker.roles import play

    play(*sys.argv[1:])
