"""What makes a training step the same on every framework."""

from __future__ import annotations

import math

from benchtui.spec.refusal import Refusal
from benchtui.spec.warnings import Warn
from benchtui.worker.job import Job

# Small enough that thousands of steps on one batch leave the weights as they were. A model that
# overfits gets vanishing gradients, and denormal numbers change a CPU's speed.
LEARNING_RATE = 1e-6


def adam_epsilon(job: Job) -> float:
    # The usual one is zero in fp16, which turns the first update into NaN.
    return 1e-4 if job.config.precision == "fp16" else 1e-8


def loss_not_scalar() -> Refusal:
    return Refusal("The loss is not a single number.", "Make loss_fn return a scalar tensor.")


def check_averaged(totals: list[float]) -> None:
    """Takes a sum over each rank's gradients, or its weights, after a step."""
    if all(map(math.isfinite, totals)) and not math.isclose(min(totals), max(totals), rel_tol=1e-6):
        raise Refusal(
            "The ranks disagree after a step, so their gradients were not averaged.",
            'Try execution = "eager", and let nothing but the backward pass change gradients.',
        )


def warn_of_non_finite(job: Job) -> None:
    what = "loss" if job.config.mode == "train" else "output"
    is_narrow = "fp16" in job.config.precision
    advice = "Try bf16 or fp32." if is_narrow else "Check the model's inputs and weights."
    job.warn(Warn.NON_FINITE, what=what, advice=advice)
