"""What each value of `precision` means in PyTorch."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from ..backends import require
from ..refusal import Unsupported
from ..workload import Job
from .devices import TorchDevice

_DTYPES = {"fp16": torch.float16, "bf16": torch.bfloat16}
_AMPERE = (8, 0)


@dataclass(frozen=True)
class Precision:
    weights: torch.dtype
    autocast: torch.dtype | None
    device_type: str

    def wrap(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """The function under autocast, or itself, so that other precisions pay nothing."""
        if self.autocast is None:
            return function

        def mixed(*args: Any, **kwargs: Any) -> Any:
            with torch.autocast(self.device_type, self.autocast):
                return function(*args, **kwargs)

        return mixed


def choose_precision(job: Job, device: TorchDevice) -> Precision:
    name = job.config["precision"]
    _check_hardware(name, device)
    set_tf32(name == "tf32")
    if device.kind == "tpu":
        # Left alone, a TPU multiplies fp32 matrices in bf16.
        require("torch_xla.backends", "Upgrade torch_xla to 2.8 or later.")
        importlib.import_module("torch_xla.backends").set_mat_mul_precision("highest")
    if not name.startswith("amp-"):
        return Precision(_DTYPES.get(name, torch.float32), None, device.torch.type)

    precision = Precision(torch.float32, _DTYPES[name.removeprefix("amp-")], device.torch.type)
    # Where it cannot do the job, autocast only warns and switches itself off.
    if not precision.wrap(torch.is_autocast_enabled)(device.torch.type):
        raise Unsupported(
            f"torch cannot autocast to {name.removeprefix('amp-')} on {device.label}.",
            "Use another precision.",
        )
    return precision


def set_tf32(allowed: bool) -> bool:
    """Returns whether that changed anything."""
    # By default convolutions use TF32 and matrix products do not. The newer fp32_precision
    # flags cannot be mixed with these, which Inductor still reads.
    wanted = ("high" if allowed else "highest", allowed)
    try:
        found = (torch.get_float32_matmul_precision(), torch.backends.cudnn.allow_tf32)
    except RuntimeError:  # someone has used the newer flags
        found = None
    torch.set_float32_matmul_precision(wanted[0])
    torch.backends.cudnn.allow_tf32 = allowed
    return found != wanted


def _check_hardware(name: str, device: TorchDevice) -> None:
    if name == "tf32" and (device.kind != "cuda" or torch.version.hip):
        raise Unsupported(f"{device.label} has no TF32.", "Use fp32, or an NVIDIA GPU.")
    if device.kind != "cuda" or torch.version.hip:
        return
    if name.endswith(("tf32", "bf16")) and torch.cuda.get_device_capability() < _AMPERE:
        raise Unsupported(
            f"{torch.cuda.get_device_name()} has no {name.removeprefix('amp-')} hardware.",
            "It needs an Ampere GPU or later. Use fp16 or fp32 here.",
        )
