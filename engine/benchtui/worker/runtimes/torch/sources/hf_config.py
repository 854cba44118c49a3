"""From a case to a transformers config, and the class that goes with it."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import transformers
from transformers.models.auto import modeling_auto

from benchtui.spec.axes import Config
from benchtui.spec.phrases import suggestion
from benchtui.spec.refusal import Refusal, Unsupported
from benchtui.worker.job import Job
from benchtui.worker.sources import hub
from benchtui.worker.sources.choices import keeps_head

# Tried in this order for a config that names no architecture. BERT has a causal head too, and
# BART a masked one, so the order matters.
_DEFAULT_HEADS = (
    "IMAGE_TEXT_TO_TEXT",
    "SEQ_TO_SEQ_CAUSAL_LM",
    "SPEECH_SEQ_2_SEQ",
    "MASKED_LM",
    "CAUSAL_LM",
    "IMAGE_CLASSIFICATION",
    "CTC",
    "AUDIO_CLASSIFICATION",
)
_TASK_HEADS = {
    "span": "QUESTION_ANSWERING",
    "classes": "SEQUENCE_CLASSIFICATION",
    "choices": "MULTIPLE_CHOICE",
}
_REMOTE_HEADS = (
    "AutoModelForSeq2SeqLM",
    "AutoModelForMaskedLM",
    "AutoModelForCausalLM",
    "AutoModelForImageClassification",
    "AutoModel",
)


def load_config(job: Job) -> tuple[Any, dict[str, Any]]:
    """The config with the case's options applied, and the options that are not config keys."""
    values = hub.read_config(job)
    config = _construct(job, values)
    options = job.apply(Config.options)
    overrides = {name: value for name, value in options.items() if hasattr(config, name)}
    if overrides:
        # Constructed anew, so that values derived from an overridden one follow it.
        renamed = {config.attribute_map.get(name, name): v for name, v in overrides.items()}
        stale = ("id2label", "label2id") if "num_labels" in renamed else ()
        kept = {name: value for name, value in values.items() if name not in stale}
        config = type(config).from_dict(_fit_layer_lists({**kept, **renamed}, config, renamed))
    if (task := job.task) and task.head != "choices":
        config.num_labels = task.labels
        config.problem_type = None
    rest = {name: value for name, value in options.items() if name not in overrides}
    return config, rest


def unknown_option(name: str, config: Any, also: tuple[str, ...] = ()) -> Refusal:
    known = [*config.to_dict(), *config.attribute_map, *also]
    return Refusal(
        f"{type(config).__name__} has no option {name}.",
        f"{suggestion(name, known)}Options override the keys of the model's config.json.",
    )


def model_class(job: Job, config: Any) -> Any:
    if _is_remote(config):
        return _remote_class(job, config)
    if (task := job.task) and keeps_head(job):
        if found := class_for(config, _TASK_HEADS[task.head]):
            return found
        raise Unsupported(
            f"transformers has no {job.config.task} head for {config.model_type}.",
            "Tasks are for text encoders, such as bert-base.",
        )
    backbone = backbone_of(config)
    if not keeps_head(job):
        if backbone is None:
            raise Unsupported(f"{config.model_type} has no bare backbone.", 'Use head = "auto".')
        return backbone

    named = [getattr(transformers, name, None) for name in config.architectures or ()]
    heads = [class_for(config, head) for head in _DEFAULT_HEADS]
    others = () if backbone else (class_for(config, head) for head in _all_heads())
    candidates = [found for found in (*named, *heads, backbone, *others) if found is not None]
    if job.config.mode == "generate":
        # An encoder's causal head would be another architecture, with untrained attention.
        is_encoder = class_for(config, "MASKED_LM") and not config.is_encoder_decoder
        if is_encoder and not getattr(config, "is_decoder", False):
            candidates = []
        candidates = [found for found in candidates if found.can_generate()]
        if not candidates:
            raise Unsupported(
                f"{config.model_type} is not a decoder, so it cannot generate.",
                "Use inference, or a model such as gpt2 or t5-small.",
            )
    if not candidates:
        raise Unsupported(
            f"transformers has no model class for {config.model_type}.", "Write a builder for it."
        )
    return candidates[0]


def backbone_of(config: Any) -> Any:
    found = transformers.MODEL_MAPPING.get(type(config), None)
    return found[0] if isinstance(found, tuple | list) else found


def has_head(model: Any, head: str) -> bool:
    """Whether the model is the library's class for a head, such as `MASKED_LM`."""
    return type(model).__name__ in _class_names(head)


@cache
def _class_names(head: str) -> set[str]:
    entries = getattr(modeling_auto, f"MODEL_FOR_{head}_MAPPING_NAMES", {}).values()
    return {name for entry in entries for name in ([entry] if isinstance(entry, str) else entry)}


def _all_heads() -> list[str]:
    found = (re.fullmatch(r"MODEL_FOR_(\w+)_MAPPING", name) for name in vars(modeling_auto))
    return [match[1] for match in found if match]


def _construct(job: Job, values: dict[str, Any]) -> Any:
    model_type = values.get("model_type")
    if model_type is None and "pretrained_cfg" in values:
        return transformers.TimmWrapperConfig.from_dict(dict(values))
    has_code = "AutoConfig" in values.get("auto_map", {})
    if has_code and job.order.trust_remote_code:
        with _fetching_code(job) as (location, revision):
            return transformers.AutoConfig.from_pretrained(
                location, revision=revision, trust_remote_code=True
            )
    if model_type in transformers.CONFIG_MAPPING:
        return transformers.CONFIG_MAPPING[model_type].from_dict(dict(values))
    if has_code:
        raise Refusal(
            f"{job.config.model} needs to run code from its repository.",
            "Read that code, then set trust_remote_code = true.",
        )
    raise Unsupported(
        f"transformers {transformers.__version__} does not know the model type {model_type}.",
        "Upgrade transformers, or write a builder for this model.",
    )


def _fit_layer_lists(values: dict[str, Any], old: Any, changed: dict[str, Any]) -> dict[str, Any]:
    """A config that lists a type for each layer must list as many as it now has."""
    layers = changed.get("num_hidden_layers")
    if layers and values.get("layer_types") and "layer_types" not in changed:
        pattern = old.layer_types
        values["layer_types"] = [pattern[index % len(pattern)] for index in range(layers)]
    return values


def class_for(config: Any, head: str) -> Any:
    found = getattr(modeling_auto, f"MODEL_FOR_{head}_MAPPING").get(type(config), None)
    return found[0] if isinstance(found, tuple | list) else found


def _is_remote(config: Any) -> bool:
    return not type(config).__module__.startswith("transformers.")


def _remote_class(job: Job, config: Any) -> Any:
    from transformers.dynamic_module_utils import get_class_from_dynamic_module

    if job.task:
        raise Unsupported("Tasks do not cover models with remote code.", "Leave task out.")
    wanted = _REMOTE_HEADS if keeps_head(job) else ("AutoModel",)
    reference = next((config.auto_map[key] for key in wanted if key in config.auto_map), None)
    if reference is None:
        raise Unsupported(
            f"{job.config.model} offers none of {', '.join(wanted)}.", "Write a builder for it."
        )
    with _fetching_code(job) as (location, revision):
        return get_class_from_dynamic_module(reference, location, revision=revision)


@contextlib.contextmanager
def _fetching_code(job: Job) -> Iterator[tuple[str, str | None]]:
    """Gives where the code is, and the revision that the case has pinned."""
    source = job.source
    try:
        yield source.get("repo") or str(Path(source["folder"])), job.config.options.get("revision")
    except ImportError as error:
        raise Unsupported(
            f"The code of {job.config.model} cannot be imported: {error}",
            "Install what it needs.",
        ) from None
