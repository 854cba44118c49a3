"""A PyTorch workload's weights, inputs and output as NumPy arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from benchtui.spec.refusal import Unsupported
from benchtui.worker.runtimes.torch import torch_internals
from benchtui.worker.runtimes.torch.model import Inputs, module_of, tensors_in


class TorchComparable:
    def __init__(self, model: Any, inputs: Inputs, run: Callable[[], object]) -> None:
        module = module_of(model)
        state = {} if module is None else module.state_dict()
        self._weights = {name: t for name, t in state.items() if isinstance(t, torch.Tensor)}
        named = {**{str(i): arg for i, arg in enumerate(inputs.args)}, **inputs.kwargs}
        self._inputs = {
            name + "".join(map(str, path)): leaf
            for name, value in named.items()
            for path, leaf in torch_internals.TREE_WITH_PATHS.get()(value)[0]
            if isinstance(leaf, torch.Tensor)
        }
        self._refresh = inputs.refresh
        self._run = run

    def weights(self) -> dict[str, Any]:
        return {name: _to_numpy(tensor) for name, tensor in self._weights.items()}

    def inputs(self) -> dict[str, Any]:
        return {name: _to_numpy(tensor) for name, tensor in self._inputs.items()}

    def assign_weights(self, arrays: dict[str, Any]) -> None:
        _assign(self._weights, arrays)

    def assign_inputs(self, arrays: dict[str, Any]) -> None:
        _assign(self._inputs, arrays)
        self._refresh()

    def output(self) -> Any:
        first = next(tensors_in(self._run()), None)
        if first is None:
            raise Unsupported("The model returns no tensor.", "Return its result.")
        return _to_numpy(first)


def _assign(tensors: dict[str, torch.Tensor], arrays: dict[str, Any]) -> None:
    for name, tensor in tensors.items():
        tensor.copy_(torch.as_tensor(arrays[name]))


def _to_numpy(tensor: torch.Tensor) -> Any:
    # NumPy has no bf16.
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).detach().cpu().numpy()
