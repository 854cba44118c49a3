"""What makes a training step the same on every framework."""

from __future__ import annotations

import math
from collections.abc import Callable, Container
from statistics import fmean
from typing import Any, TypeVar

from benchtui.spec.axes import Config
from benchtui.spec.records import Trained
from benchtui.spec.refusal import Refusal, Unsupported
from benchtui.spec.warnings import Warn
from benchtui.worker.inputs.feeder import Feeder
from benchtui.worker.job import Job
from benchtui.worker.sources.model_source import BaseModelSource

# Small enough that thousands of steps on one batch leave the weights as they were. A model that
# overfits gets vanishing gradients, and denormal numbers change a CPU's speed.
LEARNING_RATE = 1e-6

T = TypeVar("T")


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


def draw_batches(feeder: Feeder, count: int, in_use: Callable[[], T]) -> list[T]:
    """Those of one step with accumulation. The feeder then speaks for all of them."""
    batches, amounts, lead_s = [], [], 0.0
    for _ in range(count):
        feeder.advance()
        batches.append(in_use())
        amounts.append(feeder.amounts)
        lead_s += feeder.lead_s
    names = (name for name in feeder.amounts if all(name in one for one in amounts))
    feeder.amounts = {name: fmean(one[name] for one in amounts) for name in names}
    feeder.lead_s = lead_s
    return batches


def adds_lora(job: Job, builder_applies: Container[str]) -> bool:
    """Whether that is left to benchtui."""
    if job.apply(Config.adapter) == "none":
        return False
    if "adapter" in builder_applies and job.config.adapter_rank == Config.adapter_rank.implied:
        job.drop(*(axis for axis in [Config.adapter_rank] if axis.name not in builder_applies))
    return "adapter" not in builder_applies


def record_trained(
    job: Job, source: BaseModelSource[Any], parameters: int | None, optimizer: Any
) -> None:
    """After the model's own size. `optimizer` is the one that ran."""
    is_own = optimizer is not None and bool(source.own_step or source.own_optimizer is not None)
    job.findings.training = Trained(
        parameters=parameters,
        optimizer=type(optimizer).__name__ if is_own else None,
        has_own_step=source.own_step is not None,
    )
    if job.config.adapter == "lora" and parameters and parameters == job.findings.parameters:
        raise Unsupported(
            "Every parameter gets a gradient, so this was not LoRA.",
            "Have the builder apply `adapter`, or remove that from its signature.",
        )


def no_gradients() -> Unsupported:
    return Unsupported(
        "The builder's step computed no gradient, so it is not training.",
        "Have it run the backward pass, or use inference.",
    )


def no_linear_layers() -> Unsupported:
    return Unsupported(
        "LoRA adapts linear layers, and this model has none but its head.", "Leave adapter out."
    )
