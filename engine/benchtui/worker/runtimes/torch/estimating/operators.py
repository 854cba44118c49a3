"""Runs an operator in earnest if it is small and its operands are real, and else sizes it."""

from __future__ import annotations

import contextlib
import functools
import math
import traceback
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import torch

from benchtui.spec.refusal import Unsupported
from benchtui.worker.process.model_code import model_path
from benchtui.worker.runtimes.replacing import replaced
from benchtui.worker.runtimes.torch import torch_internals
from benchtui.worker.runtimes.torch.estimating.ledger import Ledger
from benchtui.worker.runtimes.torch.estimating.void import Void
from benchtui.worker.runtimes.torch.tensor_parts import is_subclass

aten = torch.ops.aten

_MOST_REAL_FLOATS, _MOST_REAL_INDICES = 2**14, 2**22
_READERS = ("_local_scalar_dense", "equal", "allclose", "is_nonzero")
# The place of the indices among their results, and of the dimension among their arguments.
_CHOOSERS = {"topk": (1, 2), "sort": (1, 1), "max": (1, 1), "argmax": (0, 1)}
_MEASURE_HINT = "Measure it with `benchtui run`, with profile.max_batch."


class _Blank(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype

    @property
    def is_small(self) -> bool:
        most = _MOST_REAL_FLOATS if self.dtype.is_floating_point else _MOST_REAL_INDICES
        return math.prod(self.shape) <= most


class HollowOperators:
    def __init__(self, ledger: Ledger) -> None:
        self.guessed_at: str | None = None  # where Python last read a hollow tensor's value
        self._ledger, self._void = ledger, Void()
        self._results: dict[Hashable, Any] = {}  # each layer asks what the one before it did

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        storage, ledger = torch.UntypedStorage, self._ledger
        resize, numpy, tolist = storage.resize_, torch.Tensor.numpy, torch.Tensor.tolist

        is_finite = torch.isfinite

        def resized(own: Any, size_bytes: int) -> Any:
            ledger.resize(ledger.note(own), size_bytes)
            return own if self._void.holds(own) else resize(own, size_bytes)

        def as_numpy(tensor: torch.Tensor, **how: Any) -> Any:
            if self._is_hollow(tensor):
                raise _cannot("hands a tensor to NumPy, whose memory an estimate cannot follow")
            return numpy(tensor, **how)

        def as_list(tensor: torch.Tensor) -> Any:
            if not (is_subclass(type(tensor)) or tensor.is_meta) and self._is_hollow(tensor):
                self.guessed_at = _place()
            return tolist(tensor)

        def finite(tensor: torch.Tensor) -> torch.Tensor:
            """Or a guard against NaN would skip the step."""
            if is_subclass(type(tensor)) or not self._is_hollow(tensor):
                return is_finite(tensor)
            return torch.ones((), dtype=torch.bool).expand(tensor.shape)

        with (
            replaced(torch, "isfinite", finite),
            replaced(torch.Tensor, "isfinite", finite),
            replaced(storage, "resize_", resized),  # by which FSDP frees what it has gathered
            replaced(storage, "size", lambda own: ledger.note(own).size_bytes),
            replaced(torch.Tensor, "numpy", as_numpy),
            replaced(torch.Tensor, "tolist", as_list),
            torch_internals.dispatch_mode(self._run),
        ):
            yield

    def _run(self, _: Any, func: Any, types: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if torch_internals.ACTIVE_FAKE_MODE.get()():
            return func(*args, **kwargs)  # a sharded tensor is working out its results' shapes
        if any(map(is_subclass, types)):
            return NotImplemented  # it calls on us again, with the tensors inside it
        if _only_views(func):
            return func(*args, **kwargs)
        operands = list(_leaves((args, kwargs)))
        if any(one.is_meta for one in operands) or str(kwargs.get("device")) == "meta":
            return func(*args, **kwargs)
        if any(one.layout is not torch.strided or one.is_nested for one in operands):
            raise _cannot("has sparse or nested tensors, whose sizes depend on their values")
        storages = [one.untyped_storage() for one in operands]
        for storage in storages:
            self._ledger.note(storage)
        result = self._result(func, args, kwargs, any(map(self._void.holds, storages)))
        for tensor in _leaves((result,)):
            if tensor.layout is torch.strided:
                self._ledger.note(tensor.untyped_storage())
        return result

    def _result(self, func: Any, args: Any, kwargs: dict[str, Any], has_hollow: bool) -> Any:
        name = func.overloadpacket.__name__
        if func.namespace == "c10d":
            return func(*_mapped(_stand_in, args) if has_hollow else args, **kwargs)
        if name in _READERS and has_hollow:
            self.guessed_at = _place()
            return func(*args) if args[0].numel() == 1 else True
        if (written := _written(func, args, kwargs)) is not None:
            is_small = all(_blank(one).is_small for one in _leaves((args, kwargs)))
            return func(*args, **kwargs) if is_small and not has_hollow else written[0]
        if has_hollow and func is aten.index.Tensor:
            args = args[0], [part for one in args[1] for part in self._as_positions(one)]
        if has_hollow and name == "masked_select" and not self._is_hollow(args[1]):
            count = int(args[1].expand(args[0].shape).sum())
            return self._void.tensor((count,), (1,), args[0].dtype)
        blanks = self._blanks(func, args, kwargs)
        if isinstance(blanks, Exception):
            if not has_hollow:
                return func(*args, **kwargs)
            raise _explained(func, blanks)
        if not has_hollow and all(one.is_small for one in _leaves((blanks,), _Blank)):
            return func(*args, **kwargs)
        hollow = _mapped(lambda blank: self._void.tensor(*blank), blanks, _Blank)
        return _with_choices(name, args, kwargs, hollow)

    def _blanks(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """The shapes of its results, or the reason why only values could tell them."""
        key = func, _key(args), _key(tuple(kwargs.items()))
        if key not in self._results:
            is_grouped = func.overloadpacket.__name__ == "_grouped_mm"
            moved = {"device": "meta"} if "device" in kwargs else {}
            try:
                on_meta = _mapped(_as_bf16 if is_grouped else _on_meta, (args, kwargs))
                found = func(*on_meta[0], **on_meta[1] | moved)
                self._results[key] = _mapped(
                    _blank, found.to(args[0].dtype) if is_grouped else found
                )
            except (RuntimeError, NotImplementedError) as error:
                self._results[key] = error.with_traceback(None)
        return self._results[key]

    def _as_positions(self, index: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        if index is None or index.dtype is not torch.bool or self._is_hollow(index):
            return (index,)
        return tuple(index.nonzero().unbind(1))

    def _is_hollow(self, tensor: torch.Tensor) -> bool:
        return self._void.holds(tensor.untyped_storage())


@functools.cache
def _only_views(func: Any) -> bool:
    is_unmarked = func.overloadpacket.__name__.startswith(("_unsafe_view", "unsafe_"))
    return bool(func.is_view or is_unmarked or torch.Tag.inplace_view in func.tags)


def _written(func: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any] | None:
    """What it returns, if that is only what it was given to write into."""
    schema = torch_internals.OPERATOR_SCHEMA.of(func)
    if not schema.is_mutable or not all(one.alias_info for one in schema.returns):
        return None
    given = torch_internals.by_name(func, args, kwargs)
    targets = [given[one.name] for one in schema.arguments if one.is_write and one.name in given]
    if not schema.returns:
        return (None,)
    return (targets[0] if len(schema.returns) == 1 else tuple(targets[-len(schema.returns) :]),)


def _with_choices(name: str, args: Any, kwargs: dict[str, Any], result: Any) -> Any:
    """Real indices, spread evenly: a router's experts each get their share of the tokens."""
    if name not in _CHOOSERS or (name != "argmax" and isinstance(result, torch.Tensor)):
        return result
    place, dimension_at = _CHOOSERS[name]
    results = [result] if isinstance(result, torch.Tensor) else list(result)
    dimension = kwargs.get("dim", args[dimension_at] if len(args) > dimension_at else -1)
    most = _MOST_REAL_FLOATS if name == "max" else _MOST_REAL_INDICES  # whose indices few use
    if (indices := results[place]).numel() <= most and args[0].dim():
        choices = args[0].shape[-1 if dimension is None else dimension]
        results[place] = (torch.arange(indices.numel()) % max(1, choices)).view(indices.shape)
    return results[0] if isinstance(result, torch.Tensor) else tuple(results)


def _explained(func: Any, error: Exception) -> Exception:
    if {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output} & set(func.tags):
        return _cannot(f"takes a size from its tensors' values, in {func} at {_place()}")
    if isinstance(error, NotImplementedError):
        return _cannot(f"calls {func}, whose results' shapes torch cannot tell without running it")
    return error  # the model's own, as it would be in earnest


def _cannot(what: str) -> Unsupported:
    return Unsupported(f"This model cannot be estimated: it {what}.", _MEASURE_HINT)


def _place() -> str:
    """The innermost line of the model's code."""
    for frame, line in traceback.walk_stack(None):
        if path := model_path(frame.f_code.co_filename):
            return f"{path.rpartition('/')[2]}:{line}"
    return "its loss or its optimizer"


def _leaves(values: Any, kind: type = torch.Tensor) -> Iterator[Any]:
    for item in values.values() if isinstance(values, dict) else values:
        if isinstance(item, kind):
            yield item
        elif isinstance(item, tuple | list | dict):
            yield from _leaves(item, kind)


def _mapped(change: Any, value: Any, kind: type = torch.Tensor) -> Any:
    if isinstance(value, kind):
        return change(value)
    if isinstance(value, dict):
        return {name: _mapped(change, item, kind) for name, item in value.items()}
    if isinstance(value, tuple | list):
        items = [_mapped(change, item, kind) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value


def _key(value: Any) -> tuple[Any, ...]:
    if isinstance(value, torch.Tensor):
        return value.shape, value.stride(), value.dtype
    if isinstance(value, tuple | list):
        return tuple(map(_key, value))
    return type(value), value  # or 1 would pass for 1.0


def _blank(tensor: torch.Tensor) -> _Blank:
    return _Blank(tuple(tensor.shape), tensor.stride(), tensor.dtype)


def _on_meta(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def _as_bf16(tensor: torch.Tensor) -> torch.Tensor:
    """The one type for which torch can tell a grouped product's shape."""
    return _on_meta(tensor).bfloat16() if tensor.is_floating_point() else _on_meta(tensor)


def _stand_in(tensor: torch.Tensor) -> torch.Tensor:
    """The imagined ranks' exchange would write into a hollow tensor."""
    return torch.empty(0, dtype=tensor.dtype)
