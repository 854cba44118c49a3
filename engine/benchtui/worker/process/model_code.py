"""Tells the frames of a model's code from those of Python, benchtui and the frameworks."""

from __future__ import annotations

import functools
import sys
import sysconfig
from pathlib import Path

_WORKER = Path(__file__).resolve().parents[1]
_OWN_MODELS = (
    "runtimes/tensorflow/families/",
    "runtimes/tensorflow/sources/deformer.py",
    "runtimes/torch/sources/deformer.py",
)
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()
# Building blocks. What happens in them is charged to the line that called them.
_INTERNALS = (
    "torch/",
    "tensorflow/",
    "keras/",
    "tf_keras/",
    "numpy/",
    "optree/",
    "wrapt/",
    "einops/",
    "transformers/activations.py",
    "transformers/pytorch_utils.py",
    "transformers/utils/",
)


@functools.cache
def model_path(filename: str) -> str:
    """From site-packages or the builder's folder. Empty for a file that is not a model's code."""
    if filename.startswith("<"):
        return ""
    path = Path(filename).resolve()
    if path.is_relative_to(_WORKER):
        inside = path.relative_to(_WORKER).as_posix()
        return f"benchtui/worker/{inside}" if inside.startswith(_OWN_MODELS) else ""
    roots = [root for root in (Path(entry).resolve() for entry in sys.path) if root in path.parents]
    root = max(roots, key=lambda root: len(root.parts), default=path.parent)
    name = path.relative_to(root).as_posix()
    return "" if root == _STANDARD_LIBRARY or name.startswith(_INTERNALS) else name
