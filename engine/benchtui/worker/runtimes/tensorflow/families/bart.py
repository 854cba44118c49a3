"""BART: keras-hub's model, with its converter for the weights."""

from __future__ import annotations

from typing import Any, ClassVar

import keras_hub
import numpy as np

from benchtui.worker.runtimes.tensorflow import keras_hub_internals
from benchtui.worker.runtimes.tensorflow.families.seq2seq import Seq2SeqDecoder, Seq2SeqFamily
from benchtui.worker.runtimes.tensorflow.model import Decoder

# transformers' position tables start with two rows that are never read. Here they are at the end.
_SPARE_POSITIONS = 2


class _BartDecoder(Seq2SeqDecoder):
    def logits(self, ids: Any, context: Any) -> Any:
        backbone = self.model.backbone
        hidden = backbone.token_embedding(ids)
        hidden += backbone.decoder_position_embedding(hidden)
        hidden = backbone.decoder_embeddings_layer_norm(hidden)
        for layer in backbone.decoder_transformer_layers:
            hidden = layer(hidden, context)
        return backbone.token_embedding(hidden[:, -1:], reverse=True)


class Bart(Seq2SeqFamily):
    DEFAULTS: ClassVar[dict[str, Any]] = {
        "vocab_size": 50265,
        "d_model": 1024,
        "encoder_layers": 12,
        "decoder_layers": 12,
        "encoder_attention_heads": 16,
        "decoder_attention_heads": 16,
        "encoder_ffn_dim": 4096,
        "decoder_ffn_dim": 4096,
        "max_position_embeddings": 1024,
        "dropout": 0.1,
        "attention_dropout": 0.0,
        "activation_dropout": 0.0,
        "encoder_layerdrop": 0.0,
        "decoder_layerdrop": 0.0,
        "decoder_start_token_id": 2,
    }
    FIXED: ClassVar[dict[str, Any]] = {
        "activation_function": "gelu",
        "scale_embedding": False,
        "tie_word_embeddings": True,
    }
    ALIASES: ClassVar[dict[str, str]] = {
        "hidden_size": "d_model",
        "num_attention_heads": "encoder_attention_heads",
        "num_hidden_layers": "encoder_layers",
    }
    LANGUAGE_MODEL = keras_hub.models.BartSeq2SeqLM

    def resolve(self) -> None:
        config = self.config
        for size in ("layers", "attention_heads", "ffn_dim"):
            self.expect(f"decoder_{size}", config[f"encoder_{size}"])
        self.expect_whole_heads("d_model", "encoder_attention_heads")
        self.note_dropout(
            attention_dropout=config["dropout"],
            activation_dropout=0.0,
            encoder_layerdrop=0.0,
            decoder_layerdrop=0.0,
        )
        self.resolve_text(config["max_position_embeddings"], has_encoder=True)

    def backbone_arguments(self) -> dict[str, Any]:
        config = self.config
        return {
            "vocabulary_size": config["vocab_size"],
            "num_layers": config["encoder_layers"],
            "num_heads": config["encoder_attention_heads"],
            "hidden_dim": config["d_model"],
            "intermediate_dim": config["encoder_ffn_dim"],
            "dropout": config["dropout"],
            "max_sequence_length": config["max_position_embeddings"] + _SPARE_POSITIONS,
        }

    def load(self, model: Any, checkpoint: Any) -> None:
        backbone = getattr(model, "backbone", model)
        self.load_words(backbone, checkpoint)
        for side in ("encoder", "decoder"):
            checkpoint.port_weight(
                getattr(backbone, f"{side}_position_embedding").position_embeddings,
                f"{side}.embed_positions.weight",
                lambda table, _: np.roll(table, -_SPARE_POSITIONS, axis=0),
            )
        keras_hub_internals.LOAD_BART.get()(backbone, checkpoint, self.config)

    def decoder(self, model: Any) -> Decoder:
        head_width = self.config["d_model"] // self.config["decoder_attention_heads"]
        return _BartDecoder(model, self.config["decoder_start_token_id"], head_width)
