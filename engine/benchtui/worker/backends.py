"""Finds the backend of a framework."""

from __future__ import annotations

import importlib
import importlib.util
import platform
import sys
from types import ModuleType
from typing import TYPE_CHECKING, cast

from .refusal import Unsupported

if TYPE_CHECKING:
    from .workload import Backend

_PACKAGES = {"torch": "pytorch", "tensorflow": "tensorflow"}

INSTALL_HINTS = {
    "torch": "Install it there: pip install torch transformers timm",
    "tensorflow": "Install the extra from benchtui's folder: pip install '.[tensorflow]'",
}

# Their versions go on each result, and a template may import their modules ahead of a worker.
LIBRARIES = (
    "torch",
    "torchvision",
    "torch_xla",
    "transformers",
    "timm",
    "tensorflow",
    "keras",
    "keras_hub",
    "numpy",
)


def load(framework: str) -> Backend:
    require(framework, INSTALL_HINTS[framework])
    return cast("Backend", module(framework, "backend"))


def module(framework: str, name: str) -> ModuleType:
    return importlib.import_module(f".{_PACKAGES[framework]}.{name}", __package__)


def require(library: str, hint: str | None = None) -> None:
    if importlib.util.find_spec(library) is None:
        raise Unsupported(
            f"{library} is not installed for {sys.executable}.",
            hint or f"Install it there: pip install {library.replace('_', '-')}",
        )


def imported_since(known: set[str]) -> list[str]:
    """The libraries' modules that are not among these."""
    return [n for n in list(sys.modules) if n not in known and n.partition(".")[0] in LIBRARIES]


def versions() -> dict[str, str]:
    loaded = (sys.modules[name] for name in LIBRARIES if name in sys.modules)
    found = {module.__name__: str(getattr(module, "__version__", "")) for module in loaded}
    return {"python": platform.python_version(), **{k: v for k, v in found.items() if v}}
