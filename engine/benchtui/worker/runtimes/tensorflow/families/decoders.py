"""GPT-2, Llama and Qwen: keras-hub's models, with its converters for the weights."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, ClassVar

import keras_hub
import tensorflow as tf

from benchtui.spec.refusal import Unsupported
from benchtui.worker.runtimes.internals import Private
from benchtui.worker.runtimes.tensorflow import keras_hub_internals, keras_internals
from benchtui.worker.runtimes.tensorflow.families.family import Family
from benchtui.worker.runtimes.tensorflow.model import Decoder, Inputs, classified


class CausalDecoder(Decoder):
    def __init__(self, model: Any, heads: int, head_width: int) -> None:
        self._model = model
        self._head_shape = heads, head_width

    def read(self, prompt: Any) -> tuple[Any, Any]:
        return prompt, ()

    def logits(self, ids: Any, context: Any) -> Any:
        return self._last_logits(self._model.backbone(_unpadded(ids)))

    def fill_cache(self, ids: Any, context: Any, length: int) -> tuple[Any, Any, Any]:
        shape = ids.shape[0], self._model.backbone.num_layers, 2, length, *self._head_shape
        empty = tf.zeros(shape, self._model.compute_dtype)
        # A graph prunes the logits of the whole prompt.
        _, hidden, cache = self._model.call_with_cache(ids, empty, 0)
        return self._last_logits(hidden), cache, context

    def extend(self, token: Any, position: Any, cache: Any, context: Any) -> tuple[Any, Any]:
        logits, _, cache = self._model.call_with_cache(token, cache, position)
        return logits, cache

    def _last_logits(self, hidden: Any) -> Any:
        return self._model.backbone.token_embedding(hidden[:, -1:], reverse=True)


class _CausalFamily(Family):
    HEADS: ClassVar[dict[str, str]] = {"ForCausalLM": "causal", "GPT2LMHeadModel": "causal"}
    GENERATES = True
    LANGUAGE_MODEL: ClassVar[Any]
    LOAD_WEIGHTS: ClassVar[Private]

    @abstractmethod
    def backbone_arguments(self) -> dict[str, Any]: ...

    @abstractmethod
    def cache_heads(self) -> tuple[int, int]:
        """How many heads the cache holds, and the width of each."""

    def build(self) -> Any:
        backbone = self.LANGUAGE_MODEL.backbone_cls(**self.backbone_arguments())
        return backbone if self.head == "none" else self.LANGUAGE_MODEL(backbone, compile=False)

    def load(self, model: Any, checkpoint: Any) -> None:
        self.LOAD_WEIGHTS.get()(getattr(model, "backbone", model), checkpoint, self.config)

    def inputs(self, model: Any, batch: Any) -> Inputs:
        ids = self.tokens(batch)
        if self.mode == "generate":
            return Inputs((ids,))
        args = ({"token_ids": ids, "padding_mask": self.mask(batch, ids)},)
        return Inputs(args) if self.head == "none" else classified(args, self.labels(ids))

    def decoder(self, model: Any) -> Decoder:
        return CausalDecoder(model, *self.cache_heads())


class Gpt2(_CausalFamily):
    DEFAULTS: ClassVar[dict[str, Any]] = {
        "vocab_size": 50257,
        "n_positions": 1024,
        "n_embd": 768,
        "n_layer": 12,
        "n_head": 12,
        "n_inner": None,
        "resid_pdrop": 0.1,
        "embd_pdrop": 0.1,
        "attn_pdrop": 0.1,
    }
    FIXED: ClassVar[dict[str, Any]] = {
        "activation_function": "gelu_new",
        "layer_norm_epsilon": 1e-5,
        "scale_attn_weights": True,
        "scale_attn_by_inverse_layer_idx": False,
        "reorder_and_upcast_attn": False,
        "add_cross_attention": False,
        "tie_word_embeddings": True,
    }
    ALIASES: ClassVar[dict[str, str]] = {
        "hidden_size": "n_embd",
        "max_position_embeddings": "n_positions",
        "num_attention_heads": "n_head",
        "num_hidden_layers": "n_layer",
    }
    LANGUAGE_MODEL = keras_hub.models.GPT2CausalLM
    LOAD_WEIGHTS = keras_hub_internals.LOAD_GPT2

    def resolve(self) -> None:
        self.expect_whole_heads("n_embd", "n_head")
        rate = self.config["resid_pdrop"]
        self.note_dropout(embd_pdrop=rate, attn_pdrop=rate)
        self.resolve_text(self.config["n_positions"])

    def backbone_arguments(self) -> dict[str, Any]:
        inner_width = self.config["n_inner"] or 4 * self.config["n_embd"]
        return {
            **keras_hub_internals.GPT2_ARGUMENTS.get()(self.config),
            "intermediate_dim": inner_width,
        }

    def cache_heads(self) -> tuple[int, int]:
        return self.config["n_head"], self.config["n_embd"] // self.config["n_head"]


class Llama(_CausalFamily):
    DEFAULTS: ClassVar[dict[str, Any]] = {
        "vocab_size": 32000,
        "hidden_size": 4096,
        "intermediate_size": 11008,
        "num_hidden_layers": 32,
        "num_attention_heads": 32,
        "num_key_value_heads": None,
        "head_dim": None,
        "max_position_embeddings": 2048,  # rotary positions have no table to run off
        "rms_norm_eps": 1e-6,
        "rope_theta": 10000.0,
        "rope_parameters": None,
        "tie_word_embeddings": False,
        "attention_dropout": 0.0,
    }
    FIXED: ClassVar[dict[str, Any]] = {
        "hidden_act": "silu",
        "attention_bias": False,
        "mlp_bias": False,
    }
    ROPE_TYPES: ClassVar[tuple[str, ...]] = ("default", "llama3")
    LANGUAGE_MODEL = keras_hub.models.LlamaCausalLM
    LOAD_WEIGHTS = keras_hub_internals.LOAD_LLAMA

    def resolve(self) -> None:
        config = self.config
        self._check_head_width()
        # transformers 5 moved rope_theta and rope_scaling into rope_parameters.
        self._rope = {
            "rope_theta": config["rope_theta"],
            **(config.get("rope_scaling") or {}),
            **(config["rope_parameters"] or {}),
        }
        self._rope_type = self._rope.get("rope_type") or self._rope.get("type", "default")
        if self._rope_type not in self.ROPE_TYPES:
            raise Unsupported(
                f"keras-hub's {type(self).__name__} has no {self._rope_type} rotary positions.",
                'Use framework = "torch".',
            )
        self.note_dropout(attention_dropout=0.0)
        self.resolve_text(None)

    def backbone_arguments(self) -> dict[str, Any]:
        config, rope = self.config, self._rope
        arguments = {
            "vocabulary_size": config["vocab_size"],
            "num_layers": config["num_hidden_layers"],
            "num_query_heads": config["num_attention_heads"],
            "num_key_value_heads": self.cache_heads()[0],
            "hidden_dim": config["hidden_size"],
            "intermediate_dim": config["intermediate_size"],
            "layer_norm_epsilon": config["rms_norm_eps"],
            "rope_max_wavelength": rope["rope_theta"],
            # A bare backbone has no output matrix of its own.
            "tie_word_embeddings": config["tie_word_embeddings"] or self.head == "none",
        }
        if self._rope_type == "llama3":
            arguments.update(
                rope_frequency_adjustment_factor=rope["factor"],
                rope_low_freq_factor=rope["low_freq_factor"],
                rope_high_freq_factor=rope["high_freq_factor"],
                rope_pretraining_sequence_length=rope["original_max_position_embeddings"],
            )
        return arguments

    def cache_heads(self) -> tuple[int, int]:
        config, heads = self.config, self.config["num_attention_heads"]
        width = config["head_dim"] or config["hidden_size"] // heads
        return config["num_key_value_heads"] or heads, width

    def _check_head_width(self) -> None:
        self.expect_whole_heads("hidden_size", "num_attention_heads")
        self.expect("head_dim", self.config["hidden_size"] // self.config["num_attention_heads"])


class Qwen2(Llama):
    DEFAULTS: ClassVar[dict[str, Any]] = {
        **Llama.DEFAULTS,
        "vocab_size": 151936,
        "intermediate_size": 22016,
        "num_key_value_heads": 32,
    }
    FIXED: ClassVar[dict[str, Any]] = {"hidden_act": "silu", "use_sliding_window": False}
    ROPE_TYPES = ("default",)
    LANGUAGE_MODEL = keras_hub.models.QwenCausalLM
    LOAD_WEIGHTS = keras_hub_internals.LOAD_QWEN2


class Qwen3(Qwen2):
    DEFAULTS: ClassVar[dict[str, Any]] = {**Qwen2.DEFAULTS, "head_dim": 128}
    FIXED: ClassVar[dict[str, Any]] = {**Qwen2.FIXED, "attention_bias": False}
    LANGUAGE_MODEL = keras_hub.models.Qwen3CausalLM
    LOAD_WEIGHTS = keras_hub_internals.LOAD_QWEN3

    def build(self) -> Any:
        model = super().build()
        # keras-hub does not pass the config's epsilon on to the norms of queries and keys.
        for layer in keras_internals.ALL_LAYERS.of(model)():
            if hasattr(layer, "epsilon"):
                layer.epsilon = self.config["rms_norm_eps"]
        return model

    def backbone_arguments(self) -> dict[str, Any]:
        arguments = super().backbone_arguments()
        return {**arguments, "head_dim": self.cache_heads()[1], "sliding_window_size": None}

    def _check_head_width(self) -> None:
        """Qwen3's heads may have any width."""


def _unpadded(ids: Any) -> dict[str, Any]:
    return {"token_ids": ids, "padding_mask": tf.ones_like(ids)}
