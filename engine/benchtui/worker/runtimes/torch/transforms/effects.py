"""Sees whether a setting took effect. Libraries pass in silence over one that does not suit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch

from benchtui.spec.refusal import Unsupported
from benchtui.worker.drivers import training
from benchtui.worker.job import Job
from benchtui.worker.runtimes.torch import torch_internals
from benchtui.worker.runtimes.torch.taps import is_in_backward, unfused


def confirm_effects(job: Job, eager_step: Callable[[], object], *, is_own_step: bool) -> None:
    config = job.config
    is_last = config.memory_format == "channels_last"
    if not (is_own_step or (job.order.confirms_label and (config.checkpointing or is_last))):
        return
    seen: Counter[str] = Counter()

    def hear(_: Any, func: Any, __: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        result = func(*args, **kwargs)
        if is_in_backward():
            seen["recomputed" if torch.is_grad_enabled() else "gradients"] += 1
        if func is torch.ops.aten.convolution.default and result.dim() == 4:
            seen["last"] += not result.is_contiguous()
            seen["first"] += not result.is_contiguous(memory_format=torch.channels_last)
        return result

    with unfused(), torch_internals.dispatch_mode(hear):
        eager_step()
    if is_own_step and not seen["gradients"]:
        raise training.no_gradients()
    if config.checkpointing and not seen["recomputed"]:
        raise Unsupported(
            "The backward pass computed nothing again, so checkpointing had no effect.",
            "Leave checkpointing out, or have a builder take it and apply it.",
        )
    if is_last and seen["last"] <= seen["first"]:
        raise Unsupported(
            f"{seen['last']} of {seen['last'] + seen['first']} convolutions ran with their "
            "channels last, so memory_format had no effect.",
            "Leave memory_format out.",
        )
