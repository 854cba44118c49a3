"""`generate` for a builder's model with a method of that name, which is not a library's own."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any

from benchtui.spec.axes import Config
from benchtui.spec.refusal import Refusal, Unsupported
from benchtui.spec.runtimes import RUNTIMES
from benchtui.worker.job import Job

_KEYWORDS = ("max_new_tokens", "new_tokens", "num_tokens", "max_tokens", "n_tokens", "steps")


def check_generates(job: Job, model: Any) -> None:
    if job.config.mode == "generate" and not callable(getattr(model, "generate", None)):
        raise Unsupported(
            "The builder's model has no generate method.",
            "Give it generate(ids, max_new_tokens), or use inference.",
        )


def length_argument(job: Job, model: Any) -> dict[str, int]:
    parameters = inspect.signature(model.generate).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    if not (names := [name for name in _KEYWORDS if name in parameters or takes_any]):
        raise Unsupported(
            "The model's generate method cannot be told how many tokens to make.",
            "Give it a parameter max_new_tokens.",
        )
    named = [name for name in names if name in parameters]
    return {(named or names)[0]: job.apply(Config.new_tokens)}


def leave_cache_to_the_model(job: Job) -> None:
    """The usual value is dropped. Nothing applies another, so that case is refused."""
    usual = RUNTIMES[job.config.framework].values("cache")[0]
    if "cache" not in job.findings.applied and job.config.cache == usual:
        job.drop(Config.cache)
        if job.config.is_auto(Config.max_cache_length):
            job.drop(Config.max_cache_length)


def check_token_count(new_tokens: int, prompt: Sequence[int], output: Sequence[int]) -> None:
    """Takes their shapes. The output is the new tokens, with or without the prompt before them."""
    length = prompt[-1] if prompt else 0
    if not output or output[-1] not in (new_tokens, length + new_tokens):
        raise Refusal(
            f"generate() was asked for {new_tokens} tokens after {length}, and gave an array of "
            f"the shape {tuple(output)}.",
            "Have it return the ids, and not stop early.",
        )
