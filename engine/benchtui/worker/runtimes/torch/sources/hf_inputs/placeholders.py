"""Weaves images and audio into a text, as a model's own processor would."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch

from benchtui.worker.runtimes.replacing import replaced
from benchtui.worker.runtimes.torch.model import tensors_in
from benchtui.worker.runtimes.torch.sources.hf_inputs.declared import Batch, Declared
from benchtui.worker.runtimes.torch.sources.hf_inputs.medium import Medium

_UNCHECKED = "TRANSFORMERS_DISABLE_TORCH_CHECK"
_TYPE_IDS = {"image": 1, "video": 2, "audio": 3}
_FILLS = ("masked_scatter", "masked_scatter_", "index_put", "index_put_", "__setitem__")
_TRIED = 2  # some models take a lone one for a text that they must expand themselves


@dataclass(frozen=True)
class Span:
    """The tokens that stand for one image or clip."""

    medium: str
    token: int
    count: int
    before: tuple[int, ...] = ()
    after: tuple[int, ...] = ()
    runs: int = 1  # among which the count is shared, each between those edges

    def __len__(self) -> int:
        return self.count + self.runs * (len(self.before) + len(self.after))


def weave(declared: Declared, spans: list[Span], ids: torch.Tensor) -> Batch:
    """The spans take the place of the first tokens."""
    ids, types, start = ids.clone(), torch.zeros_like(ids), 0
    for span in spans:
        run = (*span.before, *[span.token] * (span.count // span.runs), *span.after)
        ids[:, start : start + len(span)] = tokens = torch.tensor(run * span.runs)
        types[:, start : start + len(span)] = (tokens == span.token) * _TYPE_IDS[span.medium]
        start += len(span)
    batch = {"input_ids": ids}
    batch.update((name, types) for name in declared.accepted if name.endswith("mm_token_type_ids"))
    if "image_embeds_position_mask" in declared.accepted:
        batch["image_embeds_position_mask"] = (types == _TYPE_IDS["image"]).long()
    if "token_type_ids" in declared.accepted and not declared.setting("type_vocab_size"):
        batch["token_type_ids"] = (types == _TYPE_IDS["image"]).long()
    return batch


def span_of(declared: Declared, medium: Medium, model: Any, run: Callable[[Span], object]) -> Span:
    """Each model has its own sum for the count, so it is run until it has its features.

    `run` calls it on one sample, with this medium and that span.
    """
    assert medium.placeholder is not None
    before, after = (_edge(declared, medium.name, side) for side in ("start", "end"))
    counter = _Counter()
    with contextlib.ExitStack() as stack:
        stack.callback(os.environ.__setitem__, _UNCHECKED, os.environ.get(_UNCHECKED, "0"))
        os.environ[_UNCHECKED] = "1"
        for module in model.modules():
            if (method := getattr(module, name := f"get_{medium.name}_features", None)) is not None:
                stack.enter_context(replaced(module, name, counter.noting(method)))
        try:
            with torch.no_grad(), counter:
                run(Span(medium.name, medium.placeholder, _TRIED, before, after))
        except _Counted:
            pass
        except (ValueError, RuntimeError, IndexError) as error:
            if counter.count is None or isinstance(error, torch.OutOfMemoryError):
                raise
        else:
            counter.count = 1  # it attends to the features, and does not weave them in
    assert counter.count is not None
    span = Span(medium.name, medium.placeholder, counter.count, before, after)
    return _by_frame_if_needed(span, medium, run) if medium.name == "video" else span


def _edge(declared: Declared, medium: str, side: str) -> tuple[int, ...]:
    kinds = (medium,) if medium == "audio" else (medium, "vision")
    token = declared.setting(*(f"{kind}_{side}_token_id" for kind in kinds))
    return (token,) if isinstance(token, int) else ()


def _by_frame_if_needed(span: Span, medium: Medium, run: Callable[[Span], object]) -> Span:
    """Some models want a time between a video's frames, and declare that nowhere."""
    if (grid := medium.random(1).get("video_grid_thw")) is None:
        return span
    try:
        with torch.no_grad():
            run(span)
    except (ValueError, RuntimeError, StopIteration):
        return replace(span, runs=int(grid[0, 0]))
    return span


class _Counted(BaseException):
    pass


class _Counter(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    count: int | None = None
    _depth = 0  # of the calls that are making features

    def noting(self, method: Callable[..., Any]) -> Callable[..., Any]:
        def noted(*args: Any, **kwargs: Any) -> Any:
            self._depth += 1
            try:
                output = method(*args, **kwargs)
            finally:
                self._depth -= 1
            features = tensors_in(getattr(output, "pooler_output", output))
            self.count = sum(one.numel() // one.shape[-1] for one in features) or None
            return output

        return noted

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        given = (*args, *(kwargs or {}).values())
        if not self._depth and getattr(func, "__name__", "") in _FILLS and len(given) >= 3:
            embeddings, where, features = given[:3]
            places = next(tensors_in(where), None)
            if _is_weaving(embeddings, places, features):
                self.count = features.numel() // embeddings.shape[-1]
                raise _Counted
        return func(*args, **kwargs or {})


def _is_weaving(embeddings: torch.Tensor, places: torch.Tensor | None, features: object) -> bool:
    if places is None or not isinstance(features, torch.Tensor) or features.dim() < 2:
        return False
    if embeddings.dim() < 2 or features.shape[-1] != embeddings.shape[-1]:
        return False
    if places.dtype != torch.bool:
        return bool(places.numel() == _TRIED)
    return int(places.sum()) in (_TRIED, _TRIED * embeddings.shape[-1])
