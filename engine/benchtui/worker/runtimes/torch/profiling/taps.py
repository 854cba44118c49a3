"""Hears of each operator and each module as it runs."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook

from benchtui.worker.profiling.operations import HEAVY
from benchtui.worker.profiling.stopwatch import Watch
from benchtui.worker.runtimes.replacing import replaced
from benchtui.worker.runtimes.torch import torch_internals
from benchtui.worker.runtimes.torch.profiling.recorder import Recorder
from benchtui.worker.runtimes.torch.profiling.rules import Rule, rule_for
from benchtui.worker.runtimes.torch.taps import replay_tap
from benchtui.worker.runtimes.torch.tensor_parts import is_subclass

# A tensor's ways out of torch. `numpy.asarray` calls the first.
_EXPORTS = ("numpy", "tolist", "data_ptr", "__dlpack__")


class OperatorTap:
    """Times and records each operator."""

    def __init__(self, watch: Watch, recorder: Recorder | None) -> None:
        self.mode = torch_internals.dispatch_mode(self._run)  # a context
        self._watch = watch
        self._recorder = recorder
        self._is_passing_on = False
        self._heard = self._heard_heavy = 0

    def _run(self, mode: Any, func: Any, types: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if self._watch.is_deaf:
            return func(*args, **kwargs)
        if self._is_passing_on:
            self._is_passing_on = False
            return NotImplemented
        rule = rule_for(func)
        if types and rule.is_operator and any(map(is_subclass, types)):
            return self._run_in_subclass(rule, func, args, kwargs)
        if rule.is_composite and not any(map(_has_own_kernels, args)):
            with mode:
                return func.decompose(*args, **kwargs)
        self._watch.stopwatch.start()
        return self._report(rule, func, args, kwargs, func(*args, **kwargs))

    def _run_in_subclass(self, rule: Rule, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """What a tensor subclass does for an operator is heard, unless it does that unseen."""
        if self._recorder is not None:
            self._watch.is_deaf = True
            for parameter in args:
                if isinstance(parameter, torch.nn.Parameter):
                    self._recorder.claim(parameter)
            self._watch.is_deaf = False
        heard, heard_heavy = self._heard, self._heard_heavy
        self._watch.stopwatch.start()
        self._is_passing_on = True
        with self.mode:
            result = func(*args, **kwargs)
        self._is_passing_on = False
        if heard == self._heard or (rule.kind in HEAVY and heard_heavy == self._heard_heavy):
            self._report(rule, func, args, kwargs, result)
        return result

    def _report(self, rule: Rule, func: Any, args: Any, kwargs: Any, result: Any) -> Any:
        watch = self._watch
        watch.stopwatch.stop(rule.name)
        self._heard += 1
        self._heard_heavy += rule.kind in HEAVY
        if self._recorder is not None:
            watch.is_deaf = True
            self._recorder.note(rule, func, args, kwargs, result)
            watch.is_deaf = False
        watch.stopwatch.resume()
        return result


def _has_own_kernels(value: Any) -> bool:
    """Such a tensor's operator may fail if it is taken apart as a plain one's is."""
    is_tensor = isinstance(value, torch.Tensor)
    return is_tensor and bool(value.is_nested or value.is_mkldnn or value.is_quantized)


@contextlib.contextmanager
def export_tap(watch: Watch, recorder: Recorder) -> Iterator[None]:
    def watched(name: str) -> Callable[..., Any]:
        method = getattr(torch.Tensor, name)

        @functools.wraps(method)
        def export(tensor: torch.Tensor, /, *args: Any, **kwargs: Any) -> Any:
            result = method(tensor, *args, **kwargs)
            if not (watch.is_deaf or watch.is_paused):
                watch.is_deaf = True
                recorder.note_export(name, tensor, result)
                watch.is_deaf = False
            return result

        return export

    with contextlib.ExitStack() as stack:
        stack.enter_context(replay_tap(recorder.note_hidden_work))
        for name in _EXPORTS:
            stack.enter_context(replaced(torch.Tensor, name, watched(name)))
        yield


@contextlib.contextmanager
def module_tap(enter: Callable[[Any], None], leave: Callable[[], None]) -> Iterator[None]:
    with (
        register_module_forward_pre_hook(lambda module, _: enter(module)),
        register_module_forward_hook(lambda *_: leave(), always_call=True),
    ):
        yield
