"""BERT, ebert, RoBERTa and DistilBERT, with transformers' heads."""

from __future__ import annotations

from typing import Any, ClassVar

import tensorflow as tf

from benchtui.worker.inputs import shapes
from benchtui.worker.runtimes.tensorflow import keras_hub_internals
from benchtui.worker.runtimes.tensorflow.families.encoder_layers import (
    BareHead,
    Encoder,
    EncoderModel,
    EncoderShape,
    MaskedLanguageHead,
    Scorer,
)
from benchtui.worker.runtimes.tensorflow.families.family import Family
from benchtui.worker.runtimes.tensorflow.model import Inputs, classified, cross_entropy, random_ids


class Bert(Family):
    DEFAULTS: ClassVar[dict[str, Any]] = {
        "vocab_size": 30522,
        "hidden_size": 768,
        "num_hidden_layers": 12,
        "num_attention_heads": 12,
        "intermediate_size": 3072,
        "hidden_act": "gelu",
        "hidden_dropout_prob": 0.1,
        "attention_probs_dropout_prob": 0.1,
        "classifier_dropout": None,
        "max_position_embeddings": 512,
        "type_vocab_size": 2,
        "initializer_range": 0.02,
        "layer_norm_eps": 1e-12,
        "num_labels": None,
    }
    FIXED: ClassVar[dict[str, Any]] = {
        "is_decoder": False,
        "add_cross_attention": False,
        "tie_word_embeddings": True,
        "position_embedding_type": "absolute",
    }
    HEADS: ClassVar[dict[str, str]] = {
        "ForMaskedLM": "masked",
        "ForQuestionAnswering": "span",
        "ForSequenceClassification": "classes",
        "ForTokenClassification": "tokens",
    }
    HAS_TASKS = True
    # Where each part is in a checkpoint.
    NAMES: ClassVar[dict[str, str]] = {
        "block": "encoder.layer.{}",
        "query": "attention.self.query",
        "key": "attention.self.key",
        "value": "attention.self.value",
        "attention_output": "attention.output.dense",
        "attention_norm": "attention.output.LayerNorm",
        "expand": "intermediate.dense",
        "contract": "output.dense",
        "output_norm": "output.LayerNorm",
        "transform": "cls.predictions.transform.dense",
        "transform_norm": "cls.predictions.transform.LayerNorm",
        "word_bias": "cls.predictions.bias",
    }

    def resolve(self) -> None:
        self.shape = self._shape()
        self.resolve_text(self.shape.positions - self.shape.first_position)

    def build(self) -> Any:
        encoder = self._encoder()
        return EncoderModel(encoder, self._head(encoder))

    def inputs(self, model: Any, batch: Any) -> Inputs:
        ids = self.tokens(batch)
        sequences, length = ids.shape
        if batch is None:
            second = shapes.segment_lengths(self.job)[0] if self._is_paired() else length
            segment_ids = tf.cast(tf.range(length) >= second, tf.int32)
            args = self._arguments(model, ids, tf.tile(segment_ids[None], (sequences, 1)))
        else:
            has_segments = "token_type_ids" in batch
            segment_ids = (
                self.tokens(batch, "token_type_ids") if has_segments else tf.zeros_like(ids)
            )
            args = ids, segment_ids, self.mask(batch, ids)
        if self.head == "none":
            return Inputs(args)
        if self.head == "masked":
            return classified(args, self.labels(ids))
        if self.head == "span":
            return Inputs(args, {}, _span_loss, (random_ids((sequences, 2), length),))
        labels = self.label_count()
        if self.head == "choices":
            return Inputs(args, {}, _choice_loss, (random_ids((sequences // labels,), labels),))
        if self.head == "classes" and labels == 1:
            return Inputs(args, {}, _squared_error, (tf.random.uniform((sequences, 1)),))
        per_sequence = (length,) if self.head == "tokens" else ()
        return classified(args, random_ids((sequences, *per_sequence), labels))

    def load(self, model: Any, checkpoint: Any) -> None:
        encoder, head, names = model.encoder, model.head, self.NAMES
        tables = {
            "word": encoder.words.embeddings,
            "position": encoder.positions.position_embeddings,
        }
        if encoder.segments is not None:
            tables["token_type"] = encoder.segments.embeddings
        for name, table in tables.items():
            checkpoint.port_weight(table, f"embeddings.{name}_embeddings.weight")
        checkpoint.norm(encoder.norm, "embeddings.LayerNorm")
        for index, block in enumerate(encoder.blocks):
            self._load_block(block, names["block"].format(index), checkpoint)
        if isinstance(head, MaskedLanguageHead):
            checkpoint.dense(head.transform, names["transform"])
            checkpoint.norm(head.norm, names["transform_norm"])
            checkpoint.port_weight(head.bias, names["word_bias"])
            return
        # These layers are named as in a checkpoint.
        for layer in (head.pooler, getattr(head, "scores", None)):
            if layer is not None:
                checkpoint.dense(layer, layer.name)

    def _load_block(self, block: Any, prefix: str, checkpoint: Any) -> None:
        attention = keras_hub_internals.BLOCK_ATTENTION.of(block)
        for part, layer in {
            "query": attention.query_dense,
            "key": attention.key_dense,
            "value": attention.value_dense,
            "attention_output": attention.output_dense,
            "expand": keras_hub_internals.BLOCK_EXPAND.of(block),
            "contract": keras_hub_internals.BLOCK_CONTRACT.of(block),
        }.items():
            checkpoint.dense(layer, f"{prefix}.{self.NAMES[part]}")
        for part, layer in {
            "attention_norm": keras_hub_internals.BLOCK_ATTENTION_NORM.of(block),
            "output_norm": keras_hub_internals.BLOCK_OUTPUT_NORM.of(block),
        }.items():
            checkpoint.norm(layer, f"{prefix}.{self.NAMES[part]}")

    def _shape(self) -> EncoderShape:
        config = self.config
        self.expect_whole_heads("hidden_size", "num_attention_heads")
        self.note_dropout(attention_probs_dropout_prob=config["hidden_dropout_prob"])
        return EncoderShape(
            vocabulary=config["vocab_size"],
            width=config["hidden_size"],
            layers=config["num_hidden_layers"],
            heads=config["num_attention_heads"],
            inner_width=config["intermediate_size"],
            positions=config["max_position_embeddings"],
            first_position=self._first_position(),
            segment_types=config["type_vocab_size"],
            activation=self.activation(config["hidden_act"]),
            epsilon=config["layer_norm_eps"],
            dropout=config["hidden_dropout_prob"],
            weight_spread=config["initializer_range"],
        )

    def _first_position(self) -> int:
        return 0

    def _is_paired(self) -> bool:
        return bool(self.job.task) and self.shape.segment_types > 1

    def _encoder(self) -> Encoder:
        return Encoder(self.shape)

    def _arguments(self, model: Any, ids: Any, segment_ids: Any) -> tuple[Any, ...]:
        return ids, segment_ids

    def _head(self, encoder: Encoder) -> Any:
        if self.head == "masked":
            return MaskedLanguageHead(self.shape, encoder.words, self.shape.activation)
        if self.head == "none":
            return BareHead(self._pooler())
        if self.head == "span":
            return Scorer(None, self._head_dropout(), self.shape.dense("qa_outputs", 2))
        scores = self.shape.dense("classifier", 1 if self.head == "choices" else self.label_count())
        return Scorer(
            None if self.head == "tokens" else self._pooler(), self._head_dropout(), scores
        )

    def _pooler(self) -> Any:
        return self.shape.dense("pooler.dense", self.shape.width, "tanh")

    def _head_dropout(self) -> float:
        if self.head == "span":
            return 0.0
        own = self.config["classifier_dropout"]
        return float(self.shape.dropout if own is None else own)


class Roberta(Bert):
    DEFAULTS: ClassVar[dict[str, Any]] = {**Bert.DEFAULTS, "vocab_size": 50265, "pad_token_id": 1}
    NAMES: ClassVar[dict[str, str]] = {
        **Bert.NAMES,
        "transform": "lm_head.dense",
        "transform_norm": "lm_head.layer_norm",
        "word_bias": "lm_head.bias",
    }

    def _first_position(self) -> int:
        return int(self.config["pad_token_id"]) + 1

    def _head(self, encoder: Encoder) -> Any:
        if self.head == "masked":
            return MaskedLanguageHead(self.shape, encoder.words, "gelu")
        if self.head == "classes":
            pooler = self.shape.dense("classifier.dense", self.shape.width, "tanh")
            scores = self.shape.dense("classifier.out_proj", self.label_count())
            return Scorer(pooler, self._head_dropout(), scores)
        return super()._head(encoder)


class DistilBert(Bert):
    DEFAULTS: ClassVar[dict[str, Any]] = {
        "vocab_size": 30522,
        "dim": 768,
        "n_layers": 6,
        "n_heads": 12,
        "hidden_dim": 3072,
        "activation": "gelu",
        "dropout": 0.1,
        "attention_dropout": 0.1,
        "qa_dropout": 0.1,
        "seq_classif_dropout": 0.2,
        "max_position_embeddings": 512,
        "initializer_range": 0.02,
        "num_labels": None,
    }
    ALIASES: ClassVar[dict[str, str]] = {
        "hidden_size": "dim",
        "num_attention_heads": "n_heads",
        "num_hidden_layers": "n_layers",
    }
    NAMES: ClassVar[dict[str, str]] = {
        "block": "transformer.layer.{}",
        "query": "attention.q_lin",
        "key": "attention.k_lin",
        "value": "attention.v_lin",
        "attention_output": "attention.out_lin",
        "attention_norm": "sa_layer_norm",
        "expand": "ffn.lin1",
        "contract": "ffn.lin2",
        "output_norm": "output_layer_norm",
        "transform": "vocab_transform",
        "transform_norm": "vocab_layer_norm",
        "word_bias": "vocab_projector.bias",
    }

    def _shape(self) -> EncoderShape:
        config = self.config
        self.expect_whole_heads("dim", "n_heads")
        self.note_dropout(attention_dropout=config["dropout"])
        if self.mode == "train" and config["dropout"]:
            self.differs("Each layer has a dropout after its attention, which PyTorch's has not.")
        return EncoderShape(
            vocabulary=config["vocab_size"],
            width=config["dim"],
            layers=config["n_layers"],
            heads=config["n_heads"],
            inner_width=config["hidden_dim"],
            positions=config["max_position_embeddings"],
            first_position=0,
            segment_types=0,
            activation=self.activation(config["activation"]),
            epsilon=1e-12,
            dropout=config["dropout"],
            weight_spread=config["initializer_range"],
        )

    def _pooler(self) -> Any:
        if self.head == "none":
            return None
        return self.shape.dense("pre_classifier", self.shape.width, "relu")

    def _head_dropout(self) -> float:
        keys = {
            "span": "qa_dropout",
            "tokens": "dropout",
            "classes": "seq_classif_dropout",
            "choices": "seq_classif_dropout",
        }
        return float(self.config[keys[self.head]])


def _span_loss(logits: Any, ends: Any) -> Any:
    return cross_entropy(tf.transpose(logits, (0, 2, 1)), ends)


def _choice_loss(logits: Any, answers: Any) -> Any:
    return cross_entropy(tf.reshape(logits, (answers.shape[0], -1)), answers)


def _squared_error(scores: Any, targets: Any) -> Any:
    return tf.reduce_mean(tf.square(tf.cast(scores, tf.float32) - targets))
