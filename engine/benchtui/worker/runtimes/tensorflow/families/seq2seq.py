"""What BART and T5 share: their inputs, and keras-hub's cached decoding."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, ClassVar

import keras
import tensorflow as tf

from benchtui.worker.runtimes.tensorflow.families.family import Family
from benchtui.worker.runtimes.tensorflow.model import Decoder, Inputs, classified


class Seq2SeqDecoder(Decoder):
    """The context is the encoder's output, and once there is a cache its keys and values too."""

    def __init__(self, model: Any, start_token: int, head_width: int) -> None:
        self.model = model
        self._start_token = start_token
        self._head_width = head_width

    def read(self, prompt: Any) -> tuple[Any, Any]:
        encoded = self.model.call_encoder(prompt, tf.ones_like(prompt))
        return tf.fill((prompt.shape[0], 1), self._start_token), encoded

    def fill_cache(self, ids: Any, context: Any, length: int) -> tuple[Any, Any, Any]:
        own, cross = (
            self._empty_cache(ids, length),
            self._empty_cache(ids, keras.ops.shape(context)[1]),
        )
        logits, _, own, cross = self.model.call_decoder_with_cache(
            context, _no_padding(context), ids, own, 0, cross, 0
        )
        return logits, own, (context, cross)

    def extend(self, token: Any, position: Any, cache: Any, context: Any) -> tuple[Any, Any]:
        encoded, cross = context
        logits, _, cache, _ = self.model.call_decoder_with_cache(
            encoded, _no_padding(encoded), token, cache, position, cross, None
        )
        return logits, cache

    def _empty_cache(self, ids: Any, length: int) -> Any:
        backbone = self.model.backbone
        shape = ids.shape[0], backbone.num_layers, 2, length, backbone.num_heads, self._head_width
        return tf.zeros(shape, self.model.compute_dtype)


class Seq2SeqFamily(Family):
    HEADS: ClassVar[dict[str, str]] = {
        "ForConditionalGeneration": "causal",
        "WithLMHeadModel": "causal",
    }
    GENERATES = True
    LANGUAGE_MODEL: ClassVar[Any]

    @abstractmethod
    def backbone_arguments(self) -> dict[str, Any]: ...

    def build(self) -> Any:
        backbone = self.LANGUAGE_MODEL.backbone_cls(**self.backbone_arguments())
        return backbone if self.head == "none" else self.LANGUAGE_MODEL(backbone, compile=False)

    def inputs(self, model: Any, batch: Any) -> Inputs:
        ids = self.tokens(batch)
        if self.mode == "generate":
            return Inputs((ids,))
        said = self.tokens(batch, "decoder_input_ids")
        both = {
            "encoder_token_ids": ids,
            "encoder_padding_mask": self.mask(batch, ids),
            "decoder_token_ids": said,
            "decoder_padding_mask": tf.ones_like(said),
        }
        if self.head == "none":
            return Inputs((both,), {}, _decoder_mean)
        return classified((both,), self.labels(said))

    def load_words(self, backbone: Any, checkpoint: Any) -> None:
        # safetensors keeps one name for a shared matrix, and which one varies.
        for name in ("shared", "encoder.embed_tokens", "decoder.embed_tokens"):
            checkpoint.port_weight(backbone.token_embedding.embeddings, f"{name}.weight")


def _no_padding(encoded: Any) -> Any:
    return tf.ones(keras.ops.shape(encoded)[:2], tf.int32)


def _decoder_mean(output: Any) -> Any:
    # The backbone's first output is the encoder's, whose mean would leave the decoder untrained.
    return tf.reduce_mean(tf.cast(output["decoder_sequence_output"], tf.float32))
