"""How an ONNX graph becomes OpenVINO's own file, and how NNCF quantises that."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import openvino

from benchtui.spec.axes import QuantizationName
from benchtui.spec.conversion import Made
from benchtui.spec.refusal import unhandled
from benchtui.spec.runtimes import RUNTIMES
from benchtui.worker.conversion.onnx_graph import Graph
from benchtui.worker.conversion.program import is_product
from benchtui.worker.conversion.quantizing import Census
from benchtui.worker.conversion.samples import Samples
from benchtui.worker.job import Job
from benchtui.worker.runtimes.loader import require
from benchtui.worker.runtimes.openvino.compiled_model import ACTIVATION_GROUP, started_core

_WEIGHT_GROUP = 32
_PASSING = ("Convert", "Subtract", "Multiply", "Reshape", "Transpose", "FakeQuantize")


def make_file(job: Job, source: Path, samples: Samples, folder: Path) -> Made:
    graph, file = Graph(source), folder / "model.xml"
    with graph.without_links() as plain:
        model = started_core().read_model(plain)
    made = Made(file=file.name, recipe=f"openvino {openvino.__version__.partition('-')[0]}")
    made.inputs = graph.inputs
    if (quantization := job.config.quantization) != "none":
        require("nncf", RUNTIMES["openvino"].install_hint)
        model, recipe = _quantized(model, quantization, graph, samples)
        made.quantized = _census(model, graph.census(), quantization).judged(quantization, recipe)
    # By default it would round the weights to fp16.
    openvino.save_model(model, file, compress_to_fp16=False)
    made.weights_bytes = file.with_suffix(".bin").stat().st_size or None
    return made


def _quantized(
    model: Any, quantization: QuantizationName, graph: Graph, samples: Samples
) -> tuple[Any, str]:
    import nncf

    name, modes = f"nncf {nncf.__version__}", nncf.CompressWeightsMode
    match quantization:
        case "int8" | "int8-weights":
            recipe = f"{name} compress_weights: 8 bits for each channel"
            if quantization == "int8":
                recipe += f", and activations in groups of {ACTIVATION_GROUP}"
            return nncf.compress_weights(model, mode=modes.INT8_ASYM), recipe
        case "int4-weights":
            odd_widths = nncf.AdvancedCompressionParameters(
                group_size_fallback_mode=nncf.GroupSizeFallbackMode.IGNORE
            )
            model = nncf.compress_weights(
                model,
                mode=modes.INT4_ASYM,
                group_size=_WEIGHT_GROUP,
                advanced_parameters=odd_widths,
            )
            return model, (
                f"{name} compress_weights: 4 bits in groups of {_WEIGHT_GROUP}, and 8 for "
                "embeddings, convolutions and the last layer"
            )
        case "int8-static":
            names = set().union(*(one.names for one in model.inputs))
            batches = [{n: b[n] for n in b if n in names} for b in samples.for_calibration()]
            kind = nncf.ModelType.TRANSFORMER if graph.has_attention() else None
            model = nncf.quantize(
                model, nncf.Dataset(batches), subset_size=len(batches), model_type=kind
            )
            return model, f"{name} quantize: {'SmoothQuant' if kind else 'all operators'}"
        case "none":
            return model, ""
        case _:
            raise unhandled(quantization)


def _census(model: Any, before: Census, quantization: str) -> Census:
    """What stays in 8 bits is not int4, and only a linear layer takes activations as they come."""
    census = Census(before.total, multiplied=before.multiplied, convolved=before.convolved)
    bits, seen = 4 if quantization == "int4-weights" else 8, set()
    for node in model.get_ordered_ops():
        kind = node.get_type_name()
        if not (is_product(kind) or kind == "Gather"):
            continue
        for weight in filter(None, (_weight_of(one.get_node()) for one in node.input_values())):
            own_bits, values = weight.get_element_type().bitwidth, math.prod(weight.shape)
            if own_bits > 8 or weight.get_element_type().is_real():
                continue
            census.quantized += 0 if weight.friendly_name in seen else values
            seen.add(weight.friendly_name)
            is_reached = kind == "MatMul" if quantization == "int8" else kind != "Gather"
            census.multiplied_quantized += values if is_reached and own_bits == bits else 0
    census.quantized = min(census.quantized, census.total)
    census.multiplied_quantized = min(census.multiplied_quantized, census.multiplied)
    return census


def _weight_of(node: Any) -> Any:
    """The matrix that this node is an unpacked copy of, if any."""
    while node.get_type_name() in _PASSING:
        node = node.input_value(0).get_node()
    return node if node.get_type_name() == "Constant" and len(node.shape) > 1 else None
