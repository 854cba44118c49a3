"""A built Keras or TensorFlow model, for its conversion to ONNX."""

from __future__ import annotations

import traceback
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import tensorflow as tf

from benchtui.spec.conversion import Made, Target
from benchtui.spec.kinds import LARGEST
from benchtui.spec.refusal import Unsupported
from benchtui.spec.runtimes import RUNTIMES
from benchtui.worker.conversion.subject import (
    GRAPH_FILE,
    Arrays,
    Dynamic,
    Subject,
    as_answers,
    unique_names,
)
from benchtui.worker.runtimes.loader import require, version_of
from benchtui.worker.runtimes.tensorflow.comparable import to_numpy
from benchtui.worker.runtimes.tensorflow.layers import owner_of, variables_of
from benchtui.worker.runtimes.tensorflow.model import Inputs, tensors_in
from benchtui.worker.runtimes.tensorflow.modes import ModelWorkload
from benchtui.worker.workload import named_tensors

_OPSET = 18


class TensorFlowSubject(Subject):
    def __init__(self, workload: ModelWorkload) -> None:
        self._workload = workload

    def use_batch(self, batch: Any) -> None:
        self._workload.use_batch(batch)

    def inputs(self) -> Arrays:
        tensors = self._unlabelled().tensors()
        if not all(isinstance(one, tf.Tensor) for one in tensors):
            raise Unsupported(
                "Only plain tensors can be given to a converted model.",
                "Make the sparse or ragged input inside the model.",
            )
        names = unique_names([""] * len(tensors), "input")
        return dict(zip(names, map(to_numpy, tensors), strict=True))

    def use_arrays(self, inputs: Arrays) -> None:
        workload, like = self._workload, self._unlabelled()
        with workload.device.scope():
            given = zip(inputs.values(), like.tensors(), strict=True)
            workload.inputs = like.with_tensors(tuple(tf.cast(a, one.dtype) for a, one in given))
        workload.bind_step()

    def answers(self, inputs: Arrays, expected: Arrays | None = None) -> Arrays:
        output = self._forward(*map(tf.constant, inputs.values()))
        found = as_answers(named_tensors(output, tensors_in))
        return {name: to_numpy(tensor) for name, tensor in found.items()}

    def save(self, folder: Path, example: Arrays) -> str:
        workload, saved = self._workload, tf.Module()
        signature = list(map(tf.TensorSpec.from_tensor, self._unlabelled().tensors()))
        saved.run = tf.function(
            lambda *tensors: list(tensors_in(self._forward(*tensors))),
            input_signature=signature,
            jit_compile=workload.job.config.execution == "xla",
        )
        saved.weights = list(saved.run.get_concrete_function().variables)
        tf.saved_model.save(saved, str(folder / "model"))
        return f"""
            import tensorflow as tf

            tf.config.threading.set_intra_op_parallelism_threads({workload.job.config.threads})
            model = tf.saved_model.load(str(HERE / "model"))
            types = {[one.dtype.name for one in signature]!r}
            return lambda x: [one.numpy() for one in model.run(*map(tf.cast, x.values(), types))]
        """

    def content(self, target: Target) -> Iterator[object]:
        yield Path(__file__)
        yield from map(version_of, ("tf2onnx", "onnx"))
        if (owner := owner_of(self._workload.model)) is not None:
            yield from map(to_numpy, variables_of(owner))

    def export(self, target: Target, folder: Path, example: Arrays, dynamic: Dynamic) -> Made:
        require("tf2onnx", RUNTIMES["onnxruntime"].install_hint)
        import tf2onnx

        from benchtui.worker.conversion.onnx_graph import Graph

        shapes = [
            [None if n in free else size for n, size in enumerate(array.shape)]
            for array, free in zip(example.values(), dynamic, strict=True)
        ]
        signature = [
            tf.TensorSpec(shape, array.dtype, name)
            for shape, (name, array) in zip(shapes, example.items(), strict=True)
        ]
        function = tf.function(lambda *tensors: list(tensors_in(self._forward(*tensors))))
        file = folder / GRAPH_FILE
        try:
            model, _ = tf2onnx.convert.from_function(function, signature, _OPSET)
        except (ValueError, TypeError, RuntimeError, tf.errors.OpError) as error:
            traceback.print_exc()
            said = f"{type(error).__name__}: {error}".splitlines()[0]
            raise Unsupported(
                f"tf2onnx cannot translate this model. {said}",
                "It still runs on tensorflow. The case's log has the traceback.",
            ) from None
        _save(model, file)
        extents = [[[size or 1, size or LARGEST] for size in shape] for shape in shapes]
        return Graph(file).as_made(f"tf2onnx {tf2onnx.__version__}", extents)

    def _unlabelled(self) -> Inputs:
        return replace(self._workload.inputs, labels=())

    def _forward(self, *tensors: Any) -> Any:
        workload, inputs = self._workload, self._unlabelled().with_tensors(tensors)
        return workload.source.forward_pass(workload.model, inputs, training=False)()


def _save(model: Any, file: Path) -> None:
    """tf2onnx leaves in what it cannot translate, such as the Erfc of Keras's GELU."""
    import onnx

    make, nodes = onnx.helper.make_node, model.graph.node
    for place, node in reversed([*enumerate(nodes)]):
        if node.op_type == "Erfc":
            (result,), name = node.output, node.name
            node.op_type, node.output[0] = "Erf", f"{name}_erf"
            nodes.insert(place + 1, make("Constant", [], [f"{name}_one"], value_float=1.0))
            nodes.insert(
                place + 2, make("Sub", [f"{name}_one", f"{name}_erf"], [result], f"{name}_sub")
            )
    if unknown := sorted({n.op_type for n in nodes if not onnx.defs.has(n.op_type, n.domain)}):
        raise Unsupported(
            f"tf2onnx cannot translate {', '.join(unknown)}.", "It still runs on tensorflow."
        )
    onnx.save(model, file)
