"""What each value of `precision` means in TensorFlow."""

from __future__ import annotations

from dataclasses import dataclass

import keras
import tensorflow as tf

from benchtui.spec.axes import Config, PrecisionName
from benchtui.spec.refusal import Unsupported
from benchtui.worker.job import Job
from benchtui.worker.runtimes.tensorflow.devices import TensorFlowDevice

_POLICIES: dict[PrecisionName, str] = {
    "fp32": "float32",
    "tf32": "float32",
    "fp16": "float16",
    "bf16": "bfloat16",
    "amp-fp16": "mixed_float16",
    "amp-bf16": "mixed_bfloat16",
}
_AMPERE = (8, 0)


@dataclass(frozen=True)
class Precision:
    name: str
    weights: str  # the names of two dtypes
    compute: str

    @property
    def is_mixed(self) -> bool:
        return self.weights != self.compute

    @property
    def scales_loss(self) -> bool:
        return self.is_mixed and self.compute == "float16"


def choose_precision(job: Job, device: TensorFlowDevice) -> Precision:
    """Sets Keras's global policy, which each layer reads when it is made."""
    name = job.apply(Config.precision)
    _check_hardware(name, device)
    # It is on by default, which would make fp32 mean something else than it does in PyTorch.
    tf.config.experimental.enable_tensor_float_32_execution(name == "tf32")
    policy = keras.DTypePolicy(_POLICIES[name])
    keras.config.set_dtype_policy(policy)
    return Precision(name, policy.variable_dtype, policy.compute_dtype)


def _check_hardware(name: str, device: TensorFlowDevice) -> None:
    capability = device.compute_capability()
    if name == "tf32" and capability is None:
        raise Unsupported(f"{device.label} has no TF32.", "Use fp32, or an NVIDIA GPU.")
    if name.endswith(("tf32", "bf16")) and capability is not None and capability < _AMPERE:
        raise Unsupported(
            f"{device.names()[device.index]} has no {name.removeprefix('amp-')} hardware.",
            "It needs an Ampere GPU or later. Use fp16 or fp32 here.",
        )
