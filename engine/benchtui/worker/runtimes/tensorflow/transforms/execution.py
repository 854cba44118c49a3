"""How a step runs: eagerly, as a graph, or compiled by XLA."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, cast

import tensorflow as tf

from benchtui.spec.axes import Config
from benchtui.spec.refusal import Unsupported
from benchtui.worker.job import Job
from benchtui.worker.runtimes.tensorflow.devices import TensorFlowDevice

_EAGER_AND_XLA = {"eager": (True, False), "graph": (False, False), "xla": (False, True)}


class Execution:
    """Makes the functions of one workload, and keeps count of their traces."""

    def __init__(self, job: Job, device: TensorFlowDevice, *, shapes_vary: bool) -> None:
        self._setup = job.findings.setup
        self._name = job.apply(Config.execution)
        self.is_eager, self._is_xla = _EAGER_AND_XLA[self._name]
        self.rehearsals = int(not self.is_eager)
        self._device = device
        # A graph then gets dimensions of any length. XLA makes a program for each shape.
        self._relaxes = shapes_vary and not self._is_xla
        self._functions: list[Any] = []
        self._traces_when_warm = 0
        self._cached_programs = _cached_programs()
        job.findings.is_compiled = not self.is_eager

    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Tensors must come as arguments: small captured ones are constants, and get folded."""
        if self.is_eager:
            return function
        if tf.config.functions_run_eagerly():
            raise Unsupported(
                f"The model's code called run_functions_eagerly(), which rules out {self._name}.",
                'Remove that call, or use execution = "eager".',
            )
        traced: Callable[..., Any] = self._device.trace(
            function, xla=self._is_xla, relaxes=self._relaxes
        )
        self._functions.append(traced)
        return traced

    def compile_for_any_length(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """For a function whose first argument is a batch of token ids that keeps growing."""
        compiled = self.compile(function)
        # XLA needs every shape, so it makes a program for each length.
        if self._name != "graph":
            return compiled
        graph: Any = None

        def call(ids: Any, *rest: Any) -> Any:
            nonlocal graph
            if tf.config.functions_run_eagerly():  # as they do while a step is profiled
                return compiled(ids, *rest)
            if graph is None:
                any_length = tf.TensorSpec([ids.shape[0], None], ids.dtype)
                graph = cast(Any, compiled).get_concrete_function(any_length, *rest)
            return graph(ids, *rest)

        return call

    def first_step_done(self) -> None:
        self._traces_when_warm = self.compilations()
        if not self.is_eager:
            # XLA writes each program that it had to compile.
            before = self._cached_programs
            reused = self._is_xla and before and before == _cached_programs()
            self._setup.compile_cache = "warm" if reused else "cold"

    def finish(self) -> None:
        if not self.is_eager:
            self._setup.recompiles = self.compilations() - self._traces_when_warm

    def compiling(self) -> AbstractContextManager[object]:
        return nullcontext()

    def compilations(self) -> int:
        return sum(function.experimental_get_tracing_count() for function in self._functions)


def check_execution(job: Job) -> None:
    """Refuse a case that would run in another way than its label says."""
    if not job.config.has(Config.execution):
        return
    name = job.config.execution
    if name == "graph" and _xla_flag("tf_xla_auto_jit") not in (None, "0", "-1"):
        raise Unsupported(
            "TF_XLA_FLAGS has --tf_xla_auto_jit, which would compile parts of the graph with XLA.",
            'Remove that flag, or use execution = "xla".',
        )
    # This reaches a tf.function inside the model. Keras makes one on each call of a grouped
    # convolution, so an eager step would otherwise be mostly compilation.
    tf.config.run_functions_eagerly(name == "eager")


def _xla_flag(name: str) -> str | None:
    found = re.search(rf"--{name}=(\S+)", os.environ.get("TF_XLA_FLAGS", ""))
    return found[1].strip("'\"") if found else None


def _cached_programs() -> set[Path]:
    folder = _xla_flag("tf_xla_persistent_cache_directory")
    return set(Path(folder).glob("*")) if folder else set()
