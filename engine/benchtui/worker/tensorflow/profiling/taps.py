"""Hears of each eager operation, each layer and each gradient as it runs."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import keras
import tensorflow as tf
from tensorflow.python import pywrap_tfe
from tensorflow.python.eager import backprop
from tensorflow.python.framework import op_callbacks

from ...profiling.operations import Kind
from ...profiling.recording import Recording
from ...profiling.stopwatch import Stopwatch, Watch
from .recorder import Recorder

_NORMS = ("BatchNormalization", "GroupNormalization", "LayerNormalization", "RMSNormalization")


@contextlib.contextmanager
def eagerly() -> Iterator[None]:
    before = tf.config.functions_run_eagerly()
    tf.config.run_functions_eagerly(True)
    try:
        yield
    finally:
        tf.config.run_functions_eagerly(before)


@contextlib.contextmanager
def operation_tap(stopwatch: Stopwatch, recorder: Recorder | None) -> Iterator[None]:
    busy = False

    def heard(
        name: str, inputs: Any, attributes: Any, outputs: Any, *_: Any, graph: Any = None, **__: Any
    ) -> None:
        nonlocal busy
        if busy or graph is not None:
            return
        busy = True  # waiting for a device takes an operation too
        try:
            name = name.decode() if isinstance(name, bytes) else name
            stopwatch.stop(name)
            if recorder is not None:
                recorder.note(name, inputs, attributes, outputs)
        finally:
            busy = False
        stopwatch.resume()

    def announced(function: Callable[..., Any]) -> Callable[..., Any]:
        """Eagerly, it is a plain call and no operation."""

        def call(*args: Any, **kwargs: Any) -> Any:
            result = function(*args, **kwargs)
            heard("PyFunc", (), (), tf.nest.flatten(result))
            return result

        return call

    op_callbacks.add_op_callback(heard)
    try:
        with mock.patch.object(tf, "numpy_function", announced(tf.numpy_function)):
            yield
    finally:
        op_callbacks.remove_op_callback(heard)


@contextlib.contextmanager
def layer_tap(watch: Watch, modules: set[type]) -> Iterator[None]:
    """`modules` are the classes of tf.Module, which have no `__call__` in common."""

    def watched(original: Callable[..., Any]) -> Callable[..., Any]:
        def call(layer: Any, /, *args: Any, **kwargs: Any) -> Any:
            watch.enter(layer)
            try:
                return original(layer, *args, **kwargs)
            finally:
                watch.leave()

        return call

    with contextlib.ExitStack() as stack:
        for kind in (keras.Layer, *modules):
            original = vars(kind).get("__call__") or kind.__call__
            stack.enter_context(mock.patch.object(kind, "__call__", watched(_unbound(original))))
        yield


@contextlib.contextmanager
def gradient_tap(recorder: Recorder) -> Iterator[None]:
    def gradient(name: str, attributes: Any, *rest: Any) -> Any:
        recorder.differentiate(attributes)
        return backprop._gradient_function(name, attributes, *rest)

    pywrap_tfe.TFE_Py_RegisterGradientFunction(gradient)
    try:
        yield
    finally:
        pywrap_tfe.TFE_Py_RegisterGradientFunction(backprop._gradient_function)


@contextlib.contextmanager
def fusing(recorder: Recorder, recording: Recording) -> Iterator[None]:
    """Keras writes these out in many operations, and they count as one on every framework."""

    def fused(function: Callable[..., Any], kind: Kind) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            since = len(recording.ops)
            result = function(*args, **kwargs)
            recorder.fuse(since, kind, result)
            return result

        return call

    norms = [getattr(keras.layers, name) for name in _NORMS if hasattr(keras.layers, name)]
    targets = [(norm, "call", Kind.NORMALISATION) for norm in norms]
    targets += [(tf.nn, name, Kind.ACTIVATION) for name in ("gelu", "silu")]
    targets.append((keras.layers.Dropout, "call", Kind.MULTIPLICATION))
    with contextlib.ExitStack() as stack:
        for owner, name, kind in targets:
            stack.enter_context(mock.patch.object(owner, name, fused(getattr(owner, name), kind)))
        yield


def _unbound(method: Any) -> Callable[..., Any]:
    """A tf.function finds its instance only as a descriptor."""
    return lambda owner, /, *args, **kwargs: method.__get__(owner, type(owner))(*args, **kwargs)
