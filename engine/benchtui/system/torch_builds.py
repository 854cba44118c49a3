"""Which build of torch suits an NVIDIA card and its driver, and how to install it."""

from __future__ import annotations

import shlex
import sys

# uv's names for torch's builds, by the oldest driver for which each is the best choice.
_BUILDS = {(13, 0): "cu130", (12, 8): "cu128", (12, 0): "cu126"}
_TURING = (7, 5)


def install_advice(driver: tuple[int, int], capability: tuple[int, int]) -> str:
    if capability < _TURING:
        driver = min(driver, (12, 6))  # later builds have no kernels for such a card
    build = next((name for oldest, name in _BUILDS.items() if driver >= oldest), None)
    if build is None:
        return "Upgrade the driver: torch 2.11 and later need one for CUDA 12 at least."
    return (
        f"Install the build that fits. In a clone: make install TORCH_BACKEND={build}. Or: "
        f"uv pip install --python {shlex.quote(sys.executable)} --torch-backend={build} "
        "--reinstall-package torch --reinstall-package torchvision torch torchvision"
    )
