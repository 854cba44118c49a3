"""Starts the worker package by its path, under any interpreter.

Python puts a script's folder first on `sys.path`. This one has a folder to itself, so that
none of our modules can shadow a library or a file of the user's.
"""

import importlib
import importlib.util
import json
import os
import socket
import sys
from pathlib import Path
from types import ModuleType

PACKAGE = "benchtui_worker"


def _module(name: str) -> ModuleType:
    if PACKAGE not in sys.modules:
        init = Path(__file__).resolve().parents[1] / "__init__.py"
        spec = importlib.util.spec_from_file_location(PACKAGE, init)
        assert spec is not None
        sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    return importlib.import_module(f"{PACKAGE}.{name}")


def main(role: str, *arguments: str) -> None:
    # A builder that calls parse_args() must not see our arguments.
    del sys.argv[1:]
    if role == "template":
        _module("template").Template(socket.socket(fileno=int(arguments[0]))).serve()
    elif role == "worker":
        _module("serving").serve(*map(int, arguments))
    elif role == "node":
        _module("ranks.remote").serve(int(arguments[0]))
    elif role == "probe":
        backends = _module("backends")
        devices = backends.load(arguments[0]).devices()
        with os.fdopen(int(arguments[1]), "w") as answer:
            json.dump({"devices": devices, "versions": backends.versions()}, answer)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
