"""What each value of `precision` means in PyTorch."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from benchtui.spec.axes import Config, PrecisionName
from benchtui.spec.refusal import Unsupported, unhandled
from benchtui.worker.job import Job
from benchtui.worker.runtimes.loader import require
from benchtui.worker.runtimes.torch.devices import TorchDevice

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
    name = job.apply(Config.precision)
    _check_hardware(name, device)
    set_tf32(name == "tf32")
    if device.kind == "tpu":
        # Left alone, a TPU multiplies fp32 matrices in bf16.
        require("torch_xla.backends", "Upgrade torch_xla to 2.8 or later.")
        importlib.import_module("torch_xla.backends").set_mat_mul_precision("highest")
    precision = Precision(*_dtypes(name), device.torch.type)
    # Where it cannot do the job, autocast only warns and switches itself off.
    if precision.autocast and not precision.wrap(torch.is_autocast_enabled)(device.torch.type):
        raise Unsupported(
            f"torch cannot autocast to {name.removeprefix('amp-')} on {device.label}.",
            "Use another precision.",
        )
    return precision


def _dtypes(name: PrecisionName) -> tuple[torch.dtype, torch.dtype | None]:
    """That of the weights, and that of autocast."""
    match name:
        case "fp32" | "tf32":
            return torch.float32, None
        case "fp16":
            return torch.float16, None
        case "bf16":
            return torch.bfloat16, None
        case "amp-fp16":
            return torch.float32, torch.float16
        case "amp-bf16":
            return torch.float32, torch.bfloat16
        case _:
            raise unhandled(name)


def set_tf32(allowed: bool) -> None:
    # By default convolutions use TF32 and matrix products do not. The newer fp32_precision
    # flags cannot be mixed with these, which Inductor still reads, and would outlast them.
    for inherited_from in (torch.backends, torch.backends.cudnn):
        if getattr(inherited_from, "fp32_precision", "none") != "none":
            inherited_from.fp32_precision = "none"
    torch.set_float32_matmul_precision("high" if allowed else "highest")
    torch.backends.cudnn.allow_tf32 = allowed


def read_tf32() -> bool | None:
    """None unless it is as `set_tf32` leaves it."""
    try:
        found = torch.get_float32_matmul_precision(), torch.backends.cudnn.allow_tf32
    except RuntimeError:  # someone has used the newer flags
        return None
    return {("high", True): True, ("highest", False): False}.get(found)


def _check_hardware(name: str, device: TorchDevice) -> None:
    if name == "tf32" and torch.version.hip:
        raise Unsupported(f"{device.label} has no TF32.", "Use fp32, or an NVIDIA GPU.")
    if device.kind != "cuda" or torch.version.hip:
        return
    if name.endswith(("tf32", "bf16")) and torch.cuda.get_device_capability() < _AMPERE:
        raise Unsupported(
            f"{torch.cuda.get_device_name()} has no {name.removeprefix('amp-')} hardware.",
            "It needs an Ampere GPU or later. Use fp16 or fp32 here.",
        )
