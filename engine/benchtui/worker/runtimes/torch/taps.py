"""Ways to watch a step, which checks, estimates and the profile share."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from benchtui.worker.runtimes.replacing import replaced
from benchtui.worker.runtimes.torch import torch_internals


def replay_tap(on_replay: Callable[[], None]) -> contextlib.AbstractContextManager[None]:
    """A CUDA graph of the model's own runs kernels, and no operator."""
    replay = torch.cuda.CUDAGraph.replay

    def heard(graph: Any) -> None:
        on_replay()
        replay(graph)

    return replaced(torch.cuda.CUDAGraph, "replay", heard)


def is_in_backward() -> bool:
    return torch_internals.RUNNING_NODE.get()() is not None


@contextlib.contextmanager
def training_tap(
    around_backward: Callable[[list[torch.Tensor]], contextlib.AbstractContextManager[None]],
    on_update: Callable[[Any], None],
) -> Iterator[None]:
    """Finds the parts of any training step. They get its losses, and its optimizer."""
    backward = torch.autograd.backward

    def heard(tensors: Any, *args: Any, **kwargs: Any) -> None:
        losses = [tensors] if isinstance(tensors, torch.Tensor) else list(tensors)
        # A reentrant checkpoint starts a backward pass of its own.
        with contextlib.nullcontext() if is_in_backward() else around_backward(losses):
            backward(tensors, *args, **kwargs)

    with (
        replaced(torch.autograd, "backward", heard),
        register_optimizer_step_pre_hook(lambda optimizer, *_: on_update(optimizer)),
    ):
        yield


@contextlib.contextmanager
def unfused() -> Iterator[None]:
    """Runs compiled code as it was written, and torch.nn's transformer layers part by part."""
    with contextlib.ExitStack() as stack:
        if torch_internals.is_compiler_loaded():  # asking for the stance would load it
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        mha = torch.backends.mha
        stack.callback(mha.set_fastpath_enabled, mha.get_fastpath_enabled())
        mha.set_fastpath_enabled(False)
        yield
