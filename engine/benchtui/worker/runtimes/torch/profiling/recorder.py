"""Writes torch's operators into a recording, each with what fed it."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from typing import Any

import torch

from benchtui.worker.profiling.operations import INPUT, PER_ELEMENT, WEIGHT, Op, OpKind
from benchtui.worker.profiling.recording import Recording
from benchtui.worker.profiling.tensor_lifetimes import Value
from benchtui.worker.profiling.weights import Weight
from benchtui.worker.runtimes.torch import torch_internals, weights
from benchtui.worker.runtimes.torch.profiling import rules
from benchtui.worker.runtimes.torch.profiling.rules import Rule
from benchtui.worker.runtimes.torch.tensor_parts import has_storage, memory_of, parts_of

_SIMPLE = frozenset((int, float, bool, type(None), torch.dtype))
_COMPARISONS = ("lt", "le", "gt", "ge")


class Recorder:
    def __init__(self, recording: Recording, inputs: Iterable[Any], *, decodes: bool) -> None:
        self._recording = recording
        self._ledger = recording.lifetimes
        self._decodes = decodes
        # Autograd numbers its nodes as it makes them, which ties a gradient to its operation.
        self._node_numbers: list[int] = []
        self._node_parts: list[list[Op]] = []
        self._gradient_flops: dict[Op, int] = {}
        self._last_origins: list[Op] = []
        self._unpacked: dict[int, tuple[Weight, list[Any]]] = {}
        for tensor in inputs:
            for holder, size_bytes in _memory_of(tensor):
                if self._ledger.find(holder) is None:
                    self._ledger.inherit(holder, size_bytes, INPUT, is_activation=True)

    def note(self, rule: Rule, func: Any, args: Any, kwargs: Any, result: Any) -> None:
        operands = _tensors((*args, *kwargs.values())) if rule.reads else []
        results = [result] if type(result) is torch.Tensor else _tensors((result,))
        origins = self._origins()
        if rule.is_fused_gradient and origins and origins[0] in self._gradient_flops:
            parts = [
                Op(rule.name, origin.kind, flops=self._gradient_flops[origin], origin=origin)
                for origin in origins
            ]
        else:
            parts = self._describe(rule, func, args, kwargs, operands, result, results)
            for op in parts:
                op.origin = origins[0] if origins else None
        if not origins:
            self._number(parts)
        for origin in origins:
            if origin.phase == "backward":  # a reentrant checkpoint's graph is not the loss's
                origin.differentiated = True
        if self._decodes and not rule.is_view and rule.kind is not OpKind.LOOKUP:
            lap = self._recording.laps
            self._recording.reads += [
                (lap, self._value(tensor).block, tensor.numel() * tensor.element_size())
                for tensor in operands
            ]
        if self._recording.draws.concern(parts[-1]):
            self._follow_draws(parts[-1], args, operands, results)
        self._recording.add(*parts)
        if rule.is_view and origins:
            return  # a checkpoint detaches what it recomputes, which must not break that flow
        for tensor in results:
            self._write(tensor, parts[-1])

    def note_export(self, method: str, tensor: torch.Tensor, result: Any) -> None:
        """The model has taken a tensor's contents out of torch, by this method of it."""
        value, outside = self._find(tensor), self._recording.outside
        writer = None if value is None else value.writer
        if self._recording.draws.holds(writer):
            self._recording.draws.decide = True
            return
        outside.is_possible = True
        if method == "data_ptr":
            # Libraries also check alignment so. But a blank tensor is there for a kernel to fill.
            is_new = value is not None and value.block.maker is writer
            outside.is_seen |= is_new and writer is not None and "empty" in writer.name
        elif method != "tolist" and _is_data(tensor):
            if method == "numpy":
                outside.note_array(result)
            else:
                outside.is_seen = True

    def note_hidden_work(self) -> None:
        self._recording.outside.is_seen = True

    def note_output(self, tensors: list[torch.Tensor]) -> None:
        outside = self._recording.outside
        outside.is_possible |= not tensors or any(self._find(t) is None for t in tensors)
        outside.settle()

    def claim(self, parameter: torch.Tensor) -> None:
        """One that the model uses, whether or not it lists it."""
        tree = self._recording.tree
        if id(parameter) not in tree.weights:
            tree.claim(tree.root, weights.parameter_weight(parameter))

    def mark_differentiated(self, loss: torch.Tensor) -> None:
        numbers, seen, pending = set(), set(), [loss.grad_fn]
        for node in pending:
            if node is not None and node not in seen:
                seen.add(node)
                numbers.add(torch_internals.NODE_NUMBER.of(node)())
                pending += (following for following, _ in node.next_functions)
        for number, parts in zip(self._node_numbers, self._node_parts, strict=True):
            for op in parts:
                op.differentiated |= number in numbers

    def set_apart(self, tensors: Iterable[torch.Tensor]) -> int:
        """Returns their bytes, which are then not among the activations."""
        memory = {id(holder): (holder, size) for t in tensors for holder, size in _memory_of(t)}
        for holder, _ in memory.values():
            self._ledger.set_apart(holder)
        return sum(size for _, size in memory.values())

    def _describe(
        self,
        rule: Rule,
        func: Any,
        args: Any,
        kwargs: Any,
        operands: list[Any],
        result: Any,
        results: list[Any],
    ) -> list[Op]:
        op = Op(rule.name, rule.kind)
        if rule.is_packed:
            operands = self._packed(op, args, operands, results[0])
        elif rule.is_attention:
            return self._attention(rule.name, operands)
        elif rule.kind is OpKind.PRODUCT:
            first = rules.PRODUCTS[rule.name.removesuffix("_")]
            bias = operands[2:] if rule.name.endswith("linear") else []
            factors, operands = operands[first : first + 2], operands[:first] + bias
            self._link(op, factors, always=True)
            left, right = factors
            rules.cost_product(op, left, right, results[0], has_addend=bool(operands))
            if rule.name in ("linear", "matmul"):
                self._gradient_flops[op] = sum(op.flops for f in factors if f.requires_grad)
        elif rule.kind is OpKind.CONVOLUTION:
            rules.cost_convolution(op, torch_internals.by_name(func, args, kwargs), result)
        elif rule.kind is OpKind.FFT:
            rules.cost_fft(op, args[0], args[1], result)
        elif rule.kind is OpKind.RECURRENCE:
            self._gradient_flops[op] = rules.cost_recurrence(
                op, torch_internals.by_name(func, args, kwargs)
            )
        elif rule.kind is OpKind.OPAQUE:
            rules.cost_by_registry(op, func, args, kwargs, result)
        elif rule.kind in PER_ELEMENT:
            rules.cost_elements(op, operands, results)
        self._link(op, operands)
        return [op]

    def _attention(self, name: str, operands: list[Any]) -> list[Op]:
        """A fused kernel is written down as the operations that it stands for."""
        query, key, value, *masks = operands
        scores = Op(name, OpKind.PRODUCT)
        softmax = Op(name, OpKind.SOFTMAX, [scores])
        context = Op(name, OpKind.PRODUCT, [softmax])
        self._link(scores, [query, key], always=True)
        self._link(softmax, masks)
        self._link(context, [value], always=True)
        parts = [scores, softmax, context]
        gradients = rules.cost_attention(parts, query, key, value)
        self._gradient_flops.update(zip(parts, gradients, strict=True))
        return parts

    def _packed(self, op: Op, args: Any, operands: list[Any], result: Any) -> list[Any]:
        """Returns the operands that are still to be linked."""
        tree, shapes = self._recording.tree, []
        for packed in weights.instances(torch.ScriptObject, args):
            if hash(packed) not in self._unpacked:
                tensors = weights.unpack(packed)
                weight = weights.packed_weight(packed, tensors)
                self._unpacked[hash(packed)] = weight, [tensor.shape for tensor in tensors]
            weight, own_shapes = self._unpacked[hash(packed)]
            tree.claim(tree.root, weight)
            op.parameters.append(weight.key)
            shapes += own_shapes
        rules.cost_packed(op, shapes, operands[0], result)
        self._link(op, operands[:1], always=op.kind is not OpKind.LOOKUP)
        op.sources.append(WEIGHT)
        op.sizes.append(0)
        return operands[1:]

    def _follow_draws(self, op: Op, args: Any, operands: list[Any], results: list[Any]) -> None:
        draws = self._recording.draws
        writers = [self._value(tensor).writer for tensor in operands]
        if op.name == "_local_scalar_dense":
            draws.decide |= draws.holds(writers[0])
        elif results and not _is_foregone(op, args, writers):
            draws.follow(op, writers, results[0].dim())

    def _link(self, op: Op, operands: list[Any], *, always: bool = False) -> None:
        listed = self._recording.tree.weights
        for tensor in operands:
            writer, key = self._value(tensor).writer, id(tensor)
            if key in listed:
                op.parameters.append(key)
            elif type(tensor) is not torch.Tensor and isinstance(tensor, torch.nn.Parameter):
                self.claim(tensor)
                op.parameters.append(key)
            if always or (writer is not None and _is_data(tensor, writer)):
                op.sources.append(writer or INPUT)
                op.sizes.append(tensor.numel())

    def _find(self, tensor: torch.Tensor) -> Value | None:
        return self._ledger.find(_holder_of(tensor))

    def _value(self, tensor: torch.Tensor) -> Value:
        """That of its values, if it has indices too."""
        return self._find(tensor) or self._inherit(tensor)

    def _inherit(self, tensor: torch.Tensor) -> Value:
        listed = self._recording.tree.weights.get(id(tensor))
        is_statistic = listed is not None and listed.values is None and tensor.dim() < 2
        writer = None if is_statistic else WEIGHT
        values = [
            self._ledger.find(holder) or self._ledger.inherit(holder, size_bytes, writer)
            for holder, size_bytes in _memory_of(tensor)
        ]
        if listed is None and tensor.dim():
            self._recording.note_found(*values)
        return values[0]

    def _write(self, tensor: torch.Tensor, op: Op) -> None:
        for holder, size_bytes in _memory_of(tensor):
            value = self._ledger.find(holder)
            if value is None or size_bytes > value.block.size_bytes:
                self._ledger.allocate(holder, size_bytes, op)
            else:
                value.writer = op

    def _number(self, parts: list[Op]) -> None:
        number = torch_internals.NEXT_NODE_NUMBER.get()() - 1
        if not self._node_numbers or number > self._node_numbers[-1]:
            self._node_numbers.append(number)
            self._node_parts.append(parts)

    def _origins(self) -> list[Op]:
        """The forward operation whose gradient is being computed, if one is."""
        node = torch_internals.RUNNING_NODE.get()()
        # With autograd on, a checkpoint is running its forward pass again.
        if node is None or torch.is_grad_enabled():
            return []
        if not hasattr(node, "variable"):  # one that stores a gradient has no number
            index = bisect_right(self._node_numbers, torch_internals.NODE_NUMBER.of(node)())
            self._last_origins = self._node_parts[index - 1] if index else []
        return self._last_origins


def _tensors(values: Iterable[Any]) -> list[Any]:
    found = []
    for value in values:
        if type(value) in _SIMPLE:  # asking whether something is a tensor is slow
            continue
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, tuple | list):
            found += _tensors(value)
    return found


def _is_data(tensor: torch.Tensor, writer: Op | None = None) -> bool:
    """As against scalars, indices and masks. A quantised product gives wider integers."""
    if not tensor.dim():
        return False
    dtype = tensor.dtype
    if dtype.is_floating_point or dtype.is_complex or dtype is torch.int8 or tensor.is_quantized:
        return True
    return writer is not None and writer.kind is OpKind.PRODUCT


def _is_foregone(op: Op, args: Any, writers: list[Op | None]) -> bool:
    """transformers draws a number for each layer even where LayerDrop's probability is 0."""
    if op.name not in _COMPARISONS or len(writers) != 1 or writers[0] is None:
        return False
    return writers[0].name == "rand" and not 0 < args[1] < 1


def _memory_of(tensor: torch.Tensor) -> list[tuple[Any, int]]:
    if has_storage(tensor):
        storage = tensor.untyped_storage()
        return [(storage, storage.nbytes())]
    return [memory_of(part) for part in parts_of(tensor)]


def _holder_of(tensor: torch.Tensor) -> Any:
    return tensor.untyped_storage() if has_storage(tensor) else _memory_of(tensor)[0][0]
