"""The right inputs and labels for each kind of transformers model."""

from __future__ import annotations

import inspect
import sys
from abc import ABC, abstractmethod
from typing import Any

import torch

from benchtui.spec.axes import Config
from benchtui.spec.refusal import Unsupported
from benchtui.spec.warnings import Warn
from benchtui.worker.inputs import shapes
from benchtui.worker.job import Job
from benchtui.worker.runtimes.torch.sources.hf_config import has_head

Batch = dict[str, Any]

_IMAGE_SIZE = 224
_SPECIAL_TOKENS = ("pad_token_id", "bos_token_id", "eos_token_id", "mask_token_id")
_TOKEN_HEADS = ("MASKED_LM", "CAUSAL_LM", "SEQ_TO_SEQ_CAUSAL_LM", "SPEECH_SEQ_2_SEQ")
_CLASS_HEADS = ("SEQUENCE_CLASSIFICATION", "IMAGE_CLASSIFICATION", "AUDIO_CLASSIFICATION")
# These count positions from after the padding token's id.
_OFFSET_POSITIONS = ("roberta", "longformer", "camembert", "mpnet", "data2vec-text", "luke", "xmod")
_CHOICES = 4


class Recipe(ABC):
    """Resolves the shape axes for one model, then makes its batch."""

    has_segments = False  # each text is a pair

    def __init__(self, job: Job, config: Any, model_class: Any) -> None:
        self._job = job
        self._config = config
        self._accepted = inspect.signature(model_class.forward).parameters
        self._mode = job.config.mode
        self._batch_size = job.apply_if_set(Config.batch_size) or 1
        self._length = job.apply_if_set(Config.sequence_length) or 0
        self._decodes = bool(config.is_encoder_decoder) and "decoder_input_ids" in self._accepted
        self._text_config = config.get_text_config(decoder=True)
        self.has_attention = _has_attention(config, model_class)
        if self._mode != "load":
            self._resolve()

    def batch(self, model: Any) -> Batch:
        batch = self._features(model)
        if self._mode == "generate":
            return batch
        if self._decodes:
            batch["decoder_input_ids"] = self._tokens(self._batch_size, self._length)
        if "use_cache" in self._accepted:
            batch["use_cache"] = False
        if self._mode == "train":
            batch.update(self._labels(model, batch))
        return batch

    @abstractmethod
    def _resolve(self) -> None:
        """Drop the axes that mean nothing here, and refuse an impossible shape."""

    @abstractmethod
    def _features(self, model: Any) -> Batch: ...

    def _labels(self, model: Any, batch: Batch) -> Batch:
        size, classes = self._batch_size, self._config.num_labels
        if has_head(model, "QUESTION_ANSWERING"):
            ends = ("start_positions", "end_positions")
            return {end: torch.randint(self._length, (size,)) for end in ends}
        if "labels" not in self._accepted:
            return {}
        if has_head(model, "MULTIPLE_CHOICE"):
            return {"labels": torch.randint(batch["input_ids"].shape[1], (size,))}
        if has_head(model, "TOKEN_CLASSIFICATION"):
            return {"labels": torch.randint(classes, (size, self._length))}
        if any(has_head(model, head) for head in _CLASS_HEADS):
            if self._config.problem_type == "multi_label_classification":
                return {"labels": torch.randint(2, (size, classes)).float()}
            return {"labels": torch.randint(classes, (size,)) if classes > 1 else torch.rand(size)}
        if model.can_generate() or any(has_head(model, head) for head in _TOKEN_HEADS):
            return {"labels": self._tokens(size, self._length)}
        return self._other_labels(model, batch)

    def _other_labels(self, model: Any, batch: Batch) -> Batch:
        self._job.warn(Warn.GENERIC_LOSS, head=type(model).__name__)
        return {}

    def _tokens(self, *shape: int) -> torch.Tensor:
        """Random ids. Special ones are avoided: padding would be masked, and so skip work."""
        special: set[int | None] = set()
        for name in _SPECIAL_TOKENS:
            ids = getattr(self._text_config, name, None)
            special.update(ids if isinstance(ids, list) else [ids])
        ordinary = torch.ones(self._text_config.vocab_size, dtype=torch.bool)
        ordinary[[i for i in special if i is not None and 0 <= i < len(ordinary)]] = False
        choices = ordinary.nonzero().squeeze(1)
        return choices[torch.randint(len(choices), shape)]

    def _check_decoder_length(self) -> None:
        """For a model whose encoder does not read text."""
        positions = getattr(self._text_config, "max_target_positions", None) or _positions(
            self._text_config
        )
        if self._mode == "generate":
            self._job.drop(Config.sequence_length)
            shapes.check_positions(self._job, self._job.config.new_tokens, positions, "the text")
        else:
            shapes.check_positions(self._job, self._length, positions, "the text")
            self._job.findings.tokens_per_step = self._batch_size * self._length


class Text(Recipe):
    def _resolve(self) -> None:
        job = self._job
        job.drop(Config.image_size)
        job.apply(Config.task)
        needed, what = self._length, "the input"
        if self._mode == "generate":
            new = job.config.new_tokens
            needed = max(needed, new) if self._decodes else needed + new - 1
            what = "the prompt with its new tokens"
        shapes.check_positions(job, needed, _positions(self._text_config), what)
        sequences = self._batch_size * shapes.sequences_per_sample(job)
        job.findings.tokens_per_step = sequences * self._length

    def _features(self, model: Any) -> Batch:
        if has_head(model, "MULTIPLE_CHOICE"):
            task = self._job.task
            choices = task.labels if task else _CHOICES
            ids = self._tokens(self._batch_size, choices, self._length)
            self._job.findings.tokens_per_step = ids.numel()
        else:
            sequences = self._batch_size * shapes.sequences_per_sample(self._job)
            ids = self._tokens(sequences, self._length)
        if has_head(model, "SEQUENCE_CLASSIFICATION"):
            self._mark_ends(model, ids)
        batch = {"input_ids": ids}
        if "attention_mask" in self._accepted:
            batch["attention_mask"] = torch.ones_like(ids)
        if self.has_segments and getattr(self._config, "type_vocab_size", 0) > 1:
            batch["token_type_ids"] = torch.zeros_like(ids)
            batch["token_type_ids"][..., shapes.segment_lengths(self._job)[0] :] = 1
        return batch

    def batch(self, model: Any) -> Batch:
        batch = super().batch(model)
        if "decoder_input_ids" in batch and has_head(model, "SEQUENCE_CLASSIFICATION"):
            del batch["decoder_input_ids"]  # the head derives them from its input
        return batch

    def _mark_ends(self, model: Any, ids: torch.Tensor) -> None:
        """Classifiers on decoders pool at the end of the text, and must be able to find it."""
        if self._decodes:
            ids[:, -1] = self._config.eos_token_id
        elif getattr(model.config, "pad_token_id", None) is None:
            end = getattr(model.config, "eos_token_id", None) or 0
            model.config.pad_token_id = end[0] if isinstance(end, list) else end


class Vision(Recipe):
    def _resolve(self) -> None:
        job, vision = self._job, self._vision_config()
        if self._decodes:
            self._check_decoder_length()
        else:
            job.drop(Config.sequence_length)
        own = getattr(vision, "image_size", None)
        if self._config.model_type == "timm_wrapper":
            own = self._config.pretrained_cfg["input_size"][-1]
        sides = set(own) if isinstance(own, tuple | list) else {own or _IMAGE_SIZE}
        if job.config.is_auto(Config.image_size):
            if len(sides) > 1:
                raise Unsupported(
                    f"{job.config.model} takes images of {own}, which are not square.",
                    "Give image_size, or write a builder.",
                )
            job.resolve(Config.image_size, sides.pop())
        elif own and job.config.weights == "random" and hasattr(vision, "image_size"):
            vision.image_size = job.config.image_size

    def _features(self, model: Any) -> Batch:
        vision, size = self._vision_config(), self._job.apply(Config.image_size)
        channels = getattr(vision, "num_channels", 3)
        batch: Batch = {"pixel_values": torch.randn(self._batch_size, channels, size, size)}
        resized = getattr(vision, "image_size", size) != size
        if resized and "interpolate_pos_encoding" in self._accepted:
            batch["interpolate_pos_encoding"] = True
        return batch

    def _other_labels(self, model: Any, batch: Batch) -> Batch:
        size, classes = self._job.config.image_size, self._config.num_labels
        if has_head(model, "SEMANTIC_SEGMENTATION"):
            return {"labels": torch.randint(classes, (self._batch_size, size, size))}
        if has_head(model, "OBJECT_DETECTION"):
            return {"labels": [_boxes(classes) for _ in range(self._batch_size)]}
        return super()._other_labels(model, batch)

    def _vision_config(self) -> Any:
        return getattr(self._config, "encoder", None) or self._config


class Spectrogram(Recipe):
    """Whisper and its kin, which always read a window of the same length."""

    def _resolve(self) -> None:
        self._job.drop(Config.image_size)
        if self._decodes:
            self._check_decoder_length()
        else:
            self._job.drop(Config.sequence_length)

    def _features(self, model: Any) -> Batch:
        frames = 2 * self._config.max_source_positions  # the second convolution has stride 2
        return {"input_features": torch.randn(self._batch_size, self._config.num_mel_bins, frames)}


class Waveform(Recipe):
    """wav2vec2 and its kin. `sequence_length` counts the frames that the encoder sees."""

    def _resolve(self) -> None:
        self._job.drop(Config.image_size)
        self._job.findings.tokens_per_step = self._batch_size * self._length

    def _features(self, model: Any) -> Batch:
        samples = self._length
        layers = zip(self._config.conv_kernel, self._config.conv_stride, strict=True)
        for kernel, stride in reversed(list(layers)):
            samples = (samples - 1) * stride + kernel
        return {"input_values": torch.randn(self._batch_size, samples)}

    def _other_labels(self, model: Any, batch: Batch) -> Batch:
        if has_head(model, "CTC"):
            # CTC needs spare frames for blanks, or its loss is infinite.
            return {"labels": self._tokens(self._batch_size, max(1, self._length // 4))}
        return super()._other_labels(model, batch)


def choose_recipe(job: Job, config: Any, model_class: Any) -> Recipe:
    main_input = model_class.main_input_name
    accepted = inspect.signature(model_class.forward).parameters
    recipe: type[Recipe] | None = None
    if main_input == "pixel_values":
        recipe = Vision
    elif main_input == "input_features" and hasattr(config, "num_mel_bins"):
        recipe = Spectrogram if hasattr(config, "max_source_positions") else None
    elif main_input == "input_values" and hasattr(config, "conv_kernel"):
        recipe = Waveform
    elif main_input == "input_ids" and "input_ids" in accepted:
        # Timing only the text half of a model that also reads images would flatter it.
        recipe = None if "pixel_values" in accepted else Text
    if recipe is None and job.config.mode != "load":
        raise Unsupported(
            f"There is no recipe for the inputs of {model_class.__name__}.",
            "Write a builder that returns the model and its inputs.",
        )
    return (recipe or Text)(job, config, model_class)


def _has_attention(config: Any, model_class: Any) -> bool:
    """transformers names an attention implementation even for a model with no attention."""
    layers = (
        name
        for name, value in vars(sys.modules[model_class.__module__]).items()
        if isinstance(value, type) and issubclass(value, torch.nn.Module)
    )
    return bool(config.sub_configs) or any("Attention" in name for name in layers)


def _positions(config: Any) -> int | None:
    """None for a model that computes its positions, with no table to run off."""
    if config.model_type in ("t5", "mt5", "umt5") or getattr(config, "rope_parameters", None):
        return None
    positions = getattr(config, "max_position_embeddings", None)
    if positions and any(family in config.model_type for family in _OFFSET_POSITIONS):
        positions -= config.pad_token_id + 1
    return positions


def _boxes(classes: int, count: int = 5) -> Batch:
    """Centres and sizes as shares of the image, chosen so that each box lies inside it."""
    boxes = torch.cat([0.3 + 0.4 * torch.rand(count, 2), 0.1 + 0.3 * torch.rand(count, 2)], 1)
    return {"class_labels": torch.randint(classes, (count,)), "boxes": boxes}
