"""Writes TensorFlow's eager operations into a recording, each with what fed it."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import tensorflow as tf

from benchtui.worker.profiling.operations import INPUT, PER_ELEMENT, WEIGHT, Op, OpKind
from benchtui.worker.profiling.recording import Recording
from benchtui.worker.profiling.tensor_lifetimes import Value
from benchtui.worker.runtimes.tensorflow import tensorflow_internals
from benchtui.worker.runtimes.tensorflow.model import tensors_in
from benchtui.worker.runtimes.tensorflow.profiling import rules


class Recorder:
    def __init__(self, recording: Recording, inputs: Iterable[Any], *, decodes: bool) -> None:
        self._recording = recording
        self._ledger = recording.lifetimes
        self._decodes = decodes
        # The tape hands an operation's very tuple of attributes to its gradient function.
        self._by_attributes: dict[int, tuple[Any, Op]] = {}
        self._origin: Op | None = None
        self._ends: set[Op] = set()  # the flow is followed only through floating-point arrays
        self._uncropped: dict[Op, Fraction] = {}
        self.unused: set[Op] = set()
        for tensor in inputs:
            if self._ledger.find(tensor) is None:
                self._ledger.inherit(tensor, _bytes_of(tensor), INPUT, is_activation=True)

    def note(self, name: str, inputs: Any, attributes: Any, outputs: Any) -> None:
        operands = [] if name in rules.READS_NOTHING else _tensors(inputs)
        results = _tensors(outputs or ())
        op = Op(name, rules.kind_of(name))
        # With a tape on, a checkpoint is running its forward pass again.
        if self._recording.phase == "backward" and not tensorflow_internals.IS_TAPE_ON.get()():
            op.origin = self._origin
        elif self._recording.phase != "optimizer":
            self._by_attributes[id(attributes)] = attributes, op
        rules.cost(op, attributes or (), operands, results)
        for tensor in operands:
            self._link(op, tensor)
        if op.origin in self._uncropped:
            op.flops = int(op.flops * self._uncropped[op.origin])
        elif name == "BatchToSpaceND" and op.origin is None and op.sources:
            self._crop(op.sources[0], Fraction(rules.size(results[0]), op.sizes[0] or 1))
        if self._decodes:
            self._note_reads(op, operands, results)
        self._recording.add(op)

        if name == "ReadVariableOp":
            variable = self._value(operands[0]).block
            variable.size_bytes = _bytes_of(results[0])
            self._ledger.share(results[0], variable, op)
        elif name in rules.VIEWS:
            self._ledger.share(results[0], self._value(operands[0]).block, op)
        else:
            for tensor in results:
                self._ledger.allocate(tensor, _bytes_of(tensor), op)
        if name not in rules.READS_NOTHING and not any(map(_is_data, results)):
            self._ends.add(op)

    def differentiate(self, attributes: Any) -> None:
        """The operations from now on are the gradient of the one with these attributes."""
        if (found := self._by_attributes.get(id(attributes))) is not None:
            self._origin = found[1]
            self._origin.differentiated = True

    def fuse(self, kind: OpKind, parts: list[Op], result: Any) -> None:
        """Count these as one operation of this kind."""
        for op in parts:
            op.elementwise = 0
        if (value := self._ledger.find(result)) is not None and value.writer in parts:
            value.writer.elementwise = PER_ELEMENT[kind] * rules.size(result)

    def set_apart(self, tensors: Iterable[Any]) -> int:
        """Returns their bytes, which are then not among the activations."""
        blocks = set()
        for tensor in tensors:
            blocks.add(self._value(tensor).block)
            self._ledger.set_apart(tensor)
        return sum(block.size_bytes for block in blocks)

    def prune(self, ops: list[Op], results: Any) -> None:
        """Uncount those that lead to no result. Eager execution runs them, and a graph does not."""
        needed = {self._value(tensor).writer for tensor in tensors_in(results)}
        for op in reversed(ops):
            if op in needed or op in self._ends:
                needed.update(op.sources)
            else:
                op.flops = op.elementwise = 0
                self.unused.add(op)

    def _crop(self, op: Op, share: Fraction) -> None:
        """A dilated convolution runs as a plain one on padded tiles, and the excess is cut off."""
        while op.name in rules.VIEWS and op.sources:
            op = op.sources[0]
        if op.kind is OpKind.CONVOLUTION:
            op.flops = int(op.flops * share)
            self._uncropped[op] = share

    def _link(self, op: Op, tensor: Any) -> None:
        if rules.element(tensor).is_variable:
            op.parameters.append(id(tensor))
            op.sources.append(WEIGHT)
            op.sizes.append(0)
        elif op.kind is OpKind.PRODUCT or _is_data(tensor):
            op.sources.append(self._value(tensor).writer or INPUT)
            op.sizes.append(rules.size(tensor))

    def _note_reads(self, op: Op, operands: list[Any], results: list[Any]) -> None:
        if op.name in rules.VIEWS or op.kind is OpKind.LOOKUP:
            return
        for tensor in filter(_is_data, operands):
            size_bytes = _bytes_of(results[0] if op.name in rules.SLICES else tensor)
            block = self._value(tensor).block
            self._recording.reads.append((self._recording.laps, block, size_bytes))

    def _value(self, tensor: Any) -> Value:
        return self._ledger.find(tensor) or self._ledger.inherit(tensor, _bytes_of(tensor), WEIGHT)


def _tensors(values: Iterable[Any]) -> list[Any]:
    return [value for value in values if isinstance(value, tf.Tensor)]


def _is_data(tensor: Any) -> bool:
    return rules.element(tensor).is_inexact and bool(rules.shape(tensor))


def _bytes_of(tensor: Any) -> int:
    return rules.size(tensor) * rules.element(tensor).size_bytes
