"""A TensorFlow workload's weights, inputs and output as NumPy arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from benchtui.worker.runtimes.tensorflow.layers import owner_of, variables_of
from benchtui.worker.runtimes.tensorflow.model import Inputs, tensors_in
from benchtui.worker.workload import WeightForm, named_tensors

# A library model's inputs under torch's names. Masks and segment ids are the same on every side.
_TOKENS = {
    "token_ids": "input_ids",
    "encoder_token_ids": "input_ids",
    "decoder_token_ids": "decoder_input_ids",
}
_IMAGES = "pixel_values"


class TensorFlowComparable:
    def __init__(
        self, model: Any, inputs: Inputs, bind: Callable[[Inputs], Any], *, is_builder: bool
    ) -> None:
        owner = owner_of(model)
        variables = [] if owner is None else list(variables_of(owner))
        # Keras numbers its names by the order of creation, so the position is what stays put.
        self._variables = {str(i): variable for i, variable in enumerate(variables)}
        self._inputs = inputs
        self._bind = bind
        # A sparse or ragged tensor is several plain ones.
        self._tensors = tf.nest.flatten(inputs.tensors(), expand_composites=True)
        self._positions = _own_names(self._tensors) if is_builder else _library_names(inputs)

    def weight_form(self) -> WeightForm:
        types = {tf.as_dtype(v.dtype) for v in self._variables.values() if len(v.shape) > 1}
        return "quantised" if types & {tf.int8, tf.uint8} else "plain"

    def weights(self) -> dict[str, Any]:
        return {name: to_numpy(variable) for name, variable in self._variables.items()}

    def inputs(self) -> dict[str, Any]:
        arrays = {name: to_numpy(self._tensors[at]) for name, at in self._positions.items()}
        return {k: np.moveaxis(v, -1, 1) if k == _IMAGES else v for k, v in arrays.items()}

    def assign_weights(self, arrays: dict[str, Any]) -> None:
        for name, variable in self._variables.items():
            variable.assign(tf.cast(arrays[name], variable.dtype))

    def assign_inputs(self, arrays: dict[str, Any]) -> None:
        for name, at in self._positions.items():
            array = np.moveaxis(arrays[name], 1, -1) if name == _IMAGES else arrays[name]
            self._tensors[at] = tf.cast(array, self._tensors[at].dtype)

    def outputs(self) -> dict[str, Any]:
        own = self._inputs.tensors()
        tensors = tf.nest.pack_sequence_as(own, self._tensors, expand_composites=True)
        step = self._bind(self._inputs.with_tensors(tuple(tensors)))
        return {name: to_numpy(t) for name, t in named_tensors(step(), tensors_in).items()}


def _own_names(tensors: list[Any]) -> dict[str, int]:
    return {str(at): at for at in range(len(tensors))}


def _library_names(inputs: Inputs) -> dict[str, int]:
    first = inputs.args[0]
    if isinstance(first, dict):
        named = {_TOKENS[key]: tensor for key, tensor in first.items() if key in _TOKENS}
    else:
        named = {_IMAGES if first.dtype.is_floating else "input_ids": first}
    positions = {id(tensor): at for at, tensor in enumerate(inputs.tensors())}
    return {name: positions[id(tensor)] for name, tensor in named.items()}


def to_numpy(value: Any) -> Any:
    tensor = tf.convert_to_tensor(value)
    # NumPy has no bf16.
    return (tf.cast(tensor, tf.float32) if tensor.dtype == tf.bfloat16 else tensor).numpy()
