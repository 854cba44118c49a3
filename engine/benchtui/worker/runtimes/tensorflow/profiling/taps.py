"""Hears of each eager operation, each layer and each gradient as it runs."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

import keras
import tensorflow as tf

from benchtui.worker.profiling.operations import PER_ELEMENT, Op, OpKind
from benchtui.worker.profiling.stopwatch import Watch
from benchtui.worker.runtimes.replacing import replaced
from benchtui.worker.runtimes.tensorflow import tensorflow_internals
from benchtui.worker.runtimes.tensorflow.profiling.recorder import Recorder

_FUNCTION = re.compile(r"__[a-z]+_(.*)_\d+")  # such as one from a SavedModel
_NORMS = ("BatchNormalization", "GroupNormalization", "LayerNormalization", "RMSNormalization")


@contextlib.contextmanager
def eagerly() -> Iterator[None]:
    before = tf.config.functions_run_eagerly()
    tf.config.run_functions_eagerly(True)
    try:
        yield
    finally:
        tf.config.run_functions_eagerly(before)


class OperationTap:
    def __init__(self, watch: Watch, recorder: Recorder | None) -> None:
        self._watch = watch
        self._recorder = recorder

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        # Eagerly, this is a plain call and no operation.
        numpy_function = functools.partial(self.as_one, "PyFunc", tf.numpy_function)
        remove = tensorflow_internals.REMOVE_OP_CALLBACK.get()
        tensorflow_internals.ADD_OP_CALLBACK.get()(self._hear)
        try:
            with replaced(tf, "numpy_function", numpy_function):
                yield
        finally:
            remove(self._hear)

    def as_one(self, name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call the function, and report all that it does as one operation."""
        self._watch.is_deaf = True
        try:
            result = function(*args, **kwargs)
        finally:
            self._watch.is_deaf = False
        self._hear(name, args, (), tf.nest.flatten(result))
        return result

    def _hear(
        self,
        name: str | bytes,
        inputs: Any,
        attributes: Any,
        outputs: Any,
        op_name: str | None = None,
        graph: Any = None,
    ) -> None:
        if self._watch.is_deaf or graph is not None:
            return
        name = name.decode() if isinstance(name, bytes) else name
        if name.startswith("__"):
            name = _FUNCTION.sub(r"graph of \1", name)
        self._watch.is_deaf = True  # waiting for a device takes an operation too
        self._watch.stopwatch.stop(name)
        if self._recorder is not None:
            self._recorder.note(name, inputs, attributes, outputs)
        self._watch.is_deaf = False
        self._watch.stopwatch.resume()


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
            stack.enter_context(replaced(kind, "__call__", watched(_unbound(original))))
        yield


@contextlib.contextmanager
def export_tap(watch: Watch, recorder: Recorder) -> Iterator[None]:
    """`numpy.asarray` reads a tensor's buffer, which cannot be heard."""
    eager_tensor: Any = type(tf.constant(0))
    method = eager_tensor.numpy

    def numpy(tensor: Any) -> Any:
        array = method(tensor)
        if not watch.is_deaf:
            recorder.note_export(tensor, array)
        return array

    with replaced(eager_tensor, "numpy", numpy):
        yield


@contextlib.contextmanager
def gradient_tap(recorder: Recorder) -> Iterator[None]:
    original = tensorflow_internals.GRADIENT_FUNCTION.get()
    register = tensorflow_internals.SET_GRADIENT_FUNCTION.get()

    def gradient(name: str, attributes: Any, *rest: Any) -> Any:
        recorder.differentiate(attributes)
        return original(name, attributes, *rest)

    register(gradient)
    try:
        yield
    finally:
        register(original)


@contextlib.contextmanager
def corrections(recorder: Recorder, ops: list[Op]) -> Iterator[None]:
    """Makes some of Keras's functions count as they do on PyTorch."""

    def followed_by(correct: Callable[[list[Op], Any], None], owner: Any, name: str) -> Any:
        function = getattr(owner, name)

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            since = len(ops)
            result = function(*args, **kwargs)
            correct(ops[since:], result)
            return result

        return replaced(owner, name, call)

    norms = [getattr(keras.layers, name) for name in _NORMS if hasattr(keras.layers, name)]
    fused = [(norm, "call", OpKind.NORMALISATION) for norm in norms]
    fused += [(tf.nn, name, OpKind.ACTIVATION) for name in ("gelu", "silu")]
    fused.append((keras.layers.Dropout, "call", OpKind.MULTIPLICATION))
    with contextlib.ExitStack() as stack:
        for owner, name, kind in fused:
            stack.enter_context(followed_by(functools.partial(recorder.fuse, kind), owner, name))
        stack.enter_context(followed_by(_name_softmax, keras.layers.Softmax, "call"))
        # It takes one step more, to learn the shape of its output.
        stack.enter_context(followed_by(recorder.prune, keras.layers.RNN, "call"))
        yield


def _name_softmax(parts: list[Op], _: Any) -> None:
    """Over several axes, as in attention on an image, Keras writes it as exp(x - logsumexp(x))."""
    if exponentials := [op for op in parts if op.name == "Exp"]:
        softmax = exponentials[-1]
        elementwise = PER_ELEMENT[OpKind.SOFTMAX] * softmax.elementwise
        for op in parts:
            op.elementwise = 0
        softmax.kind, softmax.elementwise = OpKind.SOFTMAX, elementwise


def _unbound(method: Any) -> Callable[..., Any]:
    """A tf.function finds its instance only as a descriptor."""
    return lambda owner, /, *args, **kwargs: method.__get__(owner, type(owner))(*args, **kwargs)
