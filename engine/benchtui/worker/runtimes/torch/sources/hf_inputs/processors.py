"""A model's tokenizer and its processors of images, video and audio."""

from __future__ import annotations

import importlib
from typing import Any

import transformers

from benchtui.spec.refusal import Refusal, Unsupported
from benchtui.worker.job import Job
from benchtui.worker.runtimes.torch.sources.hf_inputs.declared import Declared
from benchtui.worker.sources import hub

_SETTINGS = ("preprocessor_config.json", "processor_config.json", "video_preprocessor_config.json")
_VOCABULARIES = (
    "tokenizer.json",
    "vocab.txt",
    "vocab.json",
    "spiece.model",
    "tokenizer.model",
    "sentencepiece.bpe.model",
)
_FOR_GRIDS = {"image": "Qwen2VLImageProcessor", "video": "Qwen2VLVideoProcessor"}
# By medium: the auto class, and the table of each model type's usual one.
_KINDS = {
    "image": ("AutoImageProcessor", "image_processing_auto", "IMAGE_PROCESSOR_MAPPING_NAMES"),
    "video": ("AutoVideoProcessor", "video_processing_auto", "VIDEO_PROCESSOR_MAPPING_NAMES"),
    "audio": ("AutoFeatureExtractor", "feature_extraction_auto", "FEATURE_EXTRACTOR_MAPPING_NAMES"),
}


def load_tokenizer(job: Job) -> Any:
    def load(place: str, *, is_cached: bool) -> Any:
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            place, local_files_only=is_cached, **_trust_and_revision(job)
        )
        # Given only a config, transformers makes a tokenizer that knows no word.
        if len(tokenizer) <= len(tokenizer.all_special_tokens) + len(_VOCABULARIES):
            raise OSError("It has no vocabulary")
        return tokenizer

    place = job.source.get("repo") or job.source.get("folder", "")
    try:
        is_cached = "repo" not in job.source or hub.is_cached(job, _VOCABULARIES)
        if not is_cached:
            hub.fetch_config(job)  # which explains a hub that cannot be reached
        return load(place, is_cached=is_cached)
    except ImportError as error:
        raise Unsupported(f"Its tokenizer cannot be loaded: {error}", "Install that.") from None
    except (OSError, ValueError, TypeError) as error:
        raise Refusal(
            f"{job.config.model} has no tokenizer that can be loaded. {str(error).splitlines()[0]}",
            "Save one in the model's folder, with tokenizer.save_pretrained().",
        ) from None


def saved_processor(job: Job, medium: str) -> Any:
    """None if the model comes without one. A catalogue model needs no network until it has data."""
    if job.order.model.is_catalogued and not job.order.items:
        return None
    if (folder := hub.fetch_optional(job, _SETTINGS)) is None:
        return None
    auto = getattr(transformers, _KINDS[medium][0])
    try:
        return auto.from_pretrained(folder, trust_remote_code=job.order.trust_remote_code)
    except (OSError, ValueError, ImportError):  # those files may be for another medium
        return None


def usual_processor(declared: Declared, medium: str) -> Any:
    """transformers' class for this type of model, or for the type that it is part of."""
    _, module, table = _KINDS[medium]
    names = getattr(importlib.import_module(f"transformers.models.auto.{module}"), table)
    package = declared.model_class.__module__.split(".")[-2]
    types = [config.model_type for config in declared.configs(medium)]
    for model_type in (declared.config.model_type, package, *types):
        if name := names.get(model_type):
            name = name.get("torchvision") or name.get("pil") if isinstance(name, dict) else name
            return getattr(transformers, name, None) if name else None
    # A grid of flattened patches is Qwen2-VL's form, whichever model has taken it up.
    has_grid = any(name.endswith("grid_thw") for name in declared.accepted)
    return getattr(transformers, _FOR_GRIDS[medium]) if has_grid and medium in _FOR_GRIDS else None


def _trust_and_revision(job: Job) -> dict[str, Any]:
    revision = job.config.options.get("revision") or "main"
    return {"trust_remote_code": job.order.trust_remote_code, "revision": revision}
