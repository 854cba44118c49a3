"""Benchmarks deep-learning models on PyTorch and TensorFlow."""

import importlib
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from benchtui.api import compare, load, resume, run
    from benchtui.errors import BenchtuiError
    from benchtui.results.session import Session
    from benchtui.run.control import Control

__version__ = "0.1.0"
__all__ = ["BenchtuiError", "Control", "Session", "compare", "load", "resume", "run"]

_HOMES = {"BenchtuiError": "errors", "Control": "run.control", "Session": "results.session"}


def __getattr__(name: str) -> Any:
    """Each name is imported when it is first used, so that `import benchtui` costs nothing."""
    if name not in __all__:
        raise AttributeError(f"module 'benchtui' has no attribute '{name}'")
    return getattr(importlib.import_module(f"benchtui.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


class _RunIsTheFunction(ModuleType):
    """`run` is also a subpackage, which the import system would set in the function's place."""

    @property
    def run(self) -> Any:
        function = __getattr__("run")
        # Keeps dotted paths such as benchtui.run.runner working.
        function.__dict__ = vars(importlib.import_module("benchtui.run"))
        return function

    @run.setter
    def run(self, _: object) -> None:
        pass


sys.modules[__name__].__class__ = _RunIsTheFunction
