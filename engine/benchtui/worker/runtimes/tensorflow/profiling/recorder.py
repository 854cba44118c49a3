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
        self._ends: set[Op] = set()  # the flow is followed only through data
        self._uncropped: dict[Op, Fraction] = {}
        self.unused: set[Op] = set()
        for tensor in inputs:
            if self._ledger.find(tensor) is None:
                self._ledger.inherit(tensor, _bytes_of(tensor), INPUT, is_activation=True)

    def note(self, name: str, inputs: Any, attributes: Any, outputs: Any) -> None:
        operands = [] if name in rules.READS_NOTHING else _tensors(inputs)
        if name == rules.SPARSE_PRODUCT:
            operands = operands[1::2]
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
        if results and self._recording.draws.concern(op):
            self._follow_draws(op, operands, results[0])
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
        if name not in rules.READS_NOTHING and not any(_is_data(t, op) for t in results):
            self._ends.add(op)

    def note_export(self, tensor: Any, array: Any) -> None:
        """The model has turned a tensor into an array. TensorFlow itself does so with shapes."""
        value, outside = self._ledger.find(tensor), self._recording.outside
        writer = None if value is None else value.writer
        if self._recording.draws.holds(writer):
            self._recording.draws.decide = True
        elif _is_data(tensor) and writer is not None:
            outside.is_possible = True
            outside.note_array(array)
        elif writer is INPUT:
            outside.is_possible = True

    def note_output(self, tensors: list[Any]) -> None:
        outside = self._recording.outside
        outside.is_possible |= not tensors or any(self._ledger.find(t) is None for t in tensors)
        outside.settle()

    def differentiate(self, attributes: Any) -> None:
        """The operations from now on are the gradient of the one with these attributes."""
        if (found := self._by_attributes.get(id(attributes))) is not None:
            self._origin = found[1]
            self._origin.differentiated = True

    def fuse(self, kind: OpKind, parts: list[Op], result: Any) -> None:
        """Count these as one operation of this kind."""
        for op in parts:
            op.elementwise = 0
            op.in_normalisation |= kind is OpKind.NORMALISATION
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

    def _follow_draws(self, op: Op, operands: list[Any], result: Any) -> None:
        if op.name.startswith("StatelessRandomGet"):  # a generator's key
            return
        draws = self._recording.draws
        draws.follow(op, (self._value(t).writer for t in operands), len(rules.shape(result)))
        # Nothing tells of an `if` on a tensor, so a single truth value or integer stands for one.
        if draws.holds(op) and rules.size(result) == 1 and not rules.element(result).is_inexact:
            draws.decide = True

    def _link(self, op: Op, tensor: Any) -> None:
        if rules.element(tensor).is_variable:
            op.parameters.append(id(tensor))
            op.sources.append(WEIGHT)
            op.sizes.append(0)
        elif op.kind is OpKind.PRODUCT or self._carries_data(tensor):
            op.sources.append(self._value(tensor).writer or INPUT)
            op.sizes.append(rules.size(tensor))

    def _carries_data(self, tensor: Any) -> bool:
        value = self._ledger.find(tensor)
        return _is_data(tensor, None if value is None else value.writer)

    def _note_reads(self, op: Op, operands: list[Any], results: list[Any]) -> None:
        if op.name in rules.VIEWS or op.kind is OpKind.LOOKUP:
            return
        for tensor in filter(_is_data, operands):
            size_bytes = _bytes_of(results[0] if op.name in rules.SLICES else tensor)
            block = self._value(tensor).block
            self._recording.reads.append((self._recording.laps, block, size_bytes))

    def _value(self, tensor: Any) -> Value:
        if (value := self._ledger.find(tensor)) is None:
            value = self._ledger.inherit(tensor, _bytes_of(tensor), WEIGHT)
            if _is_data(tensor) or rules.element(tensor).is_variable:
                self._recording.note_found(value)
        return value


def _tensors(values: Iterable[Any]) -> list[Any]:
    return [value for value in values if isinstance(value, tf.Tensor)]


def _is_data(tensor: Any, writer: Op | None = None) -> bool:
    """As against scalars, indices and masks. A quantised product gives wider integers."""
    is_product = writer is not None and writer.kind is OpKind.PRODUCT
    return (rules.element(tensor).is_data or is_product) and bool(rules.shape(tensor))


def _bytes_of(tensor: Any) -> int:
    return rules.size(tensor) * rules.element(tensor).size_bytes
