"""Finds the family of a model that is described by a transformers or timm config."""

from __future__ import annotations

from benchtui.spec.refusal import Unsupported
from benchtui.worker.job import Job
from benchtui.worker.runtimes.tensorflow.families import bart, convnets, decoders, encoders, t5, vit
from benchtui.worker.runtimes.tensorflow.families.family import Family
from benchtui.worker.runtimes.tensorflow.model import ModelSource, Placement
from benchtui.worker.sources import hub

# By a config's `model_type`.
_FAMILIES: dict[str, type[Family]] = {
    "bart": bart.Bart,
    "bert": encoders.Bert,
    "distilbert": encoders.DistilBert,
    "gpt2": decoders.Gpt2,
    "llama": decoders.Llama,
    "qwen2": decoders.Qwen2,
    "qwen3": decoders.Qwen3,
    "roberta": encoders.Roberta,
    "t5": t5.T5,
    "vit": vit.Vit,
    "xlm-roberta": encoders.Roberta,
}
# By the start of a timm config's `architecture`.
_TIMM_FAMILIES: dict[str, type[Family]] = {
    "densenet": convnets.DenseNet,
    "mobilenetv3": convnets.MobileNet,
    "resnet": convnets.ResNet,
}


def choose_source(job: Job, placement: Placement) -> ModelSource:
    source = job.source
    config = {"architecture": source["name"]} if source["kind"] == "timm" else hub.read_config(job)
    name = str(config.get("model_type") or config.get("architecture"))
    family = _FAMILIES.get(name)
    if "model_type" not in config:
        family = next((f for start, f in _TIMM_FAMILIES.items() if name.startswith(start)), None)
    if family is None:
        raise Unsupported(
            f"There is no TensorFlow recipe for {name} models.",
            f'Use framework = "torch", or write a builder. There are recipes for '
            f"{', '.join(_FAMILIES)}, and timm's {', '.join(_TIMM_FAMILIES)}.",
        )
    return family(job, placement, config)
