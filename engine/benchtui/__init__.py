"""Benchmarks deep-learning models on PyTorch and TensorFlow."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from benchtui.api import (
        cached_models,
        check,
        clear_cache,
        compare,
        fit,
        import_results,
        load,
        resume,
        run,
        selftest,
        tune,
    )
    from benchtui.errors import BenchtuiError
    from benchtui.measuring.control import Control
    from benchtui.results.session.model import Session

__version__ = "0.2.0"
__all__ = [
    "BenchtuiError",
    "Control",
    "Session",
    "cached_models",
    "check",
    "clear_cache",
    "compare",
    "fit",
    "import_results",
    "load",
    "resume",
    "run",
    "selftest",
    "tune",
]

_HOMES = {
    "BenchtuiError": "errors",
    "Control": "measuring.control",
    "Session": "results.session.model",
}


def __getattr__(name: str) -> Any:
    """Each name is imported when it is first used, so that `import benchtui` costs nothing."""
    if name not in __all__:
        raise AttributeError(f"module 'benchtui' has no attribute '{name}'")
    return getattr(importlib.import_module(f"benchtui.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
