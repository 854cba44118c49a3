"""Writes torch's operators into a recording, each with what fed it."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from typing import Any

import torch

from benchtui.worker.profiling.operations import INPUT, PER_ELEMENT, WEIGHT, Op, OpKind
from benchtui.worker.profiling.recording import Recording
from benchtui.worker.profiling.tensor_lifetimes import Value
from benchtui.worker.runtimes.torch import torch_internals
from benchtui.worker.runtimes.torch.profiling import rules
from benchtui.worker.runtimes.torch.profiling.rules import Rule


class Recorder:
    def __init__(
        self, recording: Recording, inputs: Iterable[Any], buffers: Iterable[Any], *, decodes: bool
    ) -> None:
        self._recording = recording
        self._ledger = recording.lifetimes
        self._decodes = decodes
        # Autograd numbers its nodes as it makes them, which ties a gradient to its operation.
        self._node_numbers: list[int] = []
        self._node_parts: list[list[Op]] = []
        self._gradient_flops: dict[Op, int] = {}
        self._last_origins: list[Op] = []
        for tensor in inputs:
            holder, size_bytes = _memory_of(tensor)
            if self._ledger.find(holder) is None:
                self._ledger.inherit(holder, size_bytes, INPUT, is_activation=True)
        self._buffers = {id(buffer) for buffer in buffers}

    def note(self, rule: Rule, func: Any, args: Any, kwargs: Any, result: Any) -> None:
        operands = _tensors((*args, *kwargs.values())) if rule.reads else []
        results = _tensors(result if isinstance(result, tuple | list) else (result,))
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
        self._recording.add(*parts)
        if rule.is_view and origins:
            return  # a checkpoint detaches what it recomputes, which must not break that flow
        for tensor in results:
            self._write(tensor, parts[-1])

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
        memory = {id(holder): (holder, size) for holder, size in map(_memory_of, tensors)}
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
        if rule.kind in (OpKind.PRODUCT, OpKind.CONVOLUTION) and not all(map(_is_dense, operands)):
            op.kind, op.uncounted = OpKind.OPAQUE, True
        elif rule.is_attention:
            return self._attention(rule.name, operands)
        elif rule.kind is OpKind.PRODUCT:
            first = rules.PRODUCTS[rule.name.removesuffix("_")]
            bias = operands[2:] if rule.name == "linear" else []
            factors, operands = operands[first : first + 2], operands[:first] + bias
            self._link(op, factors, always=True)
            left, right = factors
            rules.cost_product(op, left, right, results[0], has_addend=bool(operands))
            if rule.name == "linear":
                self._gradient_flops[op] = sum(op.flops for f in factors if f.requires_grad)
        elif rule.kind is OpKind.CONVOLUTION:
            rules.cost_convolution(op, rules.by_name(func, args, kwargs), result)
        elif rule.kind is OpKind.RECURRENCE:
            self._gradient_flops[op] = rules.cost_recurrence(op, rules.by_name(func, args, kwargs))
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

    def _link(self, op: Op, operands: list[Any], *, always: bool = False) -> None:
        for tensor in operands:
            writer = self._value(tensor).writer
            if isinstance(tensor, torch.nn.Parameter):
                op.parameters.append(id(tensor))
                tree = self._recording.tree
                tree.claim(tree.root, id(tensor), tensor.numel())
                if tree.root.layer is None:
                    self._recording.weights[id(tensor)] = tensor.numel() * tensor.element_size()
            if always or (writer is not None and tensor.dim() and tensor.is_floating_point()):
                op.sources.append(writer or INPUT)
                op.sizes.append(tensor.numel())

    def _value(self, tensor: torch.Tensor) -> Value:
        holder, size_bytes = _memory_of(tensor)
        return self._ledger.find(holder) or self._ledger.inherit(
            holder, size_bytes, None if id(tensor) in self._buffers else WEIGHT
        )

    def _write(self, tensor: torch.Tensor, op: Op) -> None:
        holder, size_bytes = _memory_of(tensor)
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
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, tuple | list):
            found += [item for item in value if isinstance(item, torch.Tensor)]
    return found


def _is_dense(tensor: torch.Tensor) -> bool:
    return bool(tensor.layout == torch.strided and not tensor.is_nested)


def _memory_of(tensor: torch.Tensor) -> tuple[Any, int]:
    """The object that holds its memory, and the size of that."""
    if tensor.layout == torch.strided:
        storage = tensor.untyped_storage()
        return storage, storage.nbytes()
    if tensor.is_sparse:
        parts = torch_internals.SPARSE_VALUES, torch_internals.SPARSE_INDICES
        return tensor, sum(part.of(tensor)().nbytes for part in parts)
    return tensor, 0
