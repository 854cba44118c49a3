"""Hears of each operator and each module as it runs."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook

from benchtui.worker.profiling.stopwatch import PYTHON, Lap, Stopwatch
from benchtui.worker.runtimes.torch import torch_internals
from benchtui.worker.runtimes.torch.profiling.recorder import Recorder
from benchtui.worker.runtimes.torch.profiling.rules import rule_for


def operator_tap(stopwatch: Stopwatch, recorder: Recorder | None) -> Any:
    """A context in which each operator is timed and recorded."""

    def run(mode: Any, func: Any, types: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        rule = rule_for(func)
        if rule.is_composite and not types:
            with mode:
                return func.decompose(*args, **kwargs)
        stopwatch.start()
        result = func(*args, **kwargs)
        stopwatch.stop(rule.name)
        if recorder is not None:
            recorder.note(rule, func, args, kwargs, result)
        stopwatch.resume()
        return result

    return torch_internals.dispatch_mode(run)


class EventStopwatch(Stopwatch):
    """On a GPU's own clock. The time in which it waits for the host is in no lap."""

    def __init__(self, make_event: Callable[[], Any]) -> None:
        super().__init__()
        self._make_event = make_event

    @property
    def method(self) -> str:
        return ", on the device's clock"

    def resume(self) -> None:
        pass

    def start(self) -> None:
        self._started = self._now()

    def stop(self, name: str) -> None:
        self._readings.append((name, None, self._started, self._now()))

    def pass_edge(self) -> None:
        self._readings.append((PYTHON, None, None, None))

    def laps(self) -> list[Lap]:
        return [
            Lap(name, 0.0, 0.0 if started is None else started.elapsed_time(stopped) / 1000)
            for name, _, started, stopped in self._readings
        ]

    def _now(self) -> Any:
        event = self._make_event()
        event.record()
        return event


@contextlib.contextmanager
def module_tap(enter: Callable[[Any], None], leave: Callable[[], None]) -> Iterator[None]:
    with (
        register_module_forward_pre_hook(lambda module, _: enter(module)),
        register_module_forward_hook(lambda *_: leave(), always_call=True),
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
