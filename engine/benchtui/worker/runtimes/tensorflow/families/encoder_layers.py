"""BERT and its kin, from keras-hub's layers.

keras-hub's backbones will not do: BERT's approximates GELU and always has a pooler, and
RoBERTa's has no segment embedding.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import keras
import keras_hub


@dataclass(frozen=True)
class EncoderShape:
    vocabulary: int
    width: int
    layers: int
    heads: int
    inner_width: int
    positions: int
    first_position: int
    segment_types: int  # 0 for no segment embedding
    activation: Any
    epsilon: float
    dropout: float
    weight_spread: float

    def initializer(self) -> Any:
        return keras.initializers.RandomNormal(stddev=self.weight_spread)

    def dense(self, name: str, units: int, activation: Any = None) -> Any:
        layer = keras.layers.Dense(
            units, activation, kernel_initializer=self.initializer(), name=name
        )
        return self.built(layer)

    def norm(self, name: str) -> Any:
        return self.built(keras.layers.LayerNormalization(epsilon=self.epsilon, name=name))

    def built(self, layer: Any) -> Any:
        layer.build((None, None, self.width))
        return layer


class Encoder(keras.Layer):  # type: ignore[misc]
    """From ids to hidden states. Random inputs have no padding, and so no mask."""

    def __init__(self, shape: EncoderShape) -> None:
        super().__init__(name="encoder")
        self.first_position = shape.first_position
        self.words = shape.built(
            keras.layers.ReversibleEmbedding(
                shape.vocabulary,
                shape.width,
                embeddings_initializer=shape.initializer(),
                name="words",
            )
        )
        self.positions = shape.built(
            keras_hub.layers.PositionEmbedding(
                shape.positions, shape.initializer(), name="positions"
            )
        )
        self.segments = None
        if shape.segment_types:
            self.segments = shape.built(
                keras.layers.Embedding(
                    shape.segment_types, shape.width, shape.initializer(), name="segments"
                )
            )
        self.norm = shape.norm("embedding_norm")
        self.dropout = keras.layers.Dropout(shape.dropout)
        self.blocks = [
            shape.built(
                keras_hub.layers.TransformerEncoder(
                    shape.inner_width,
                    shape.heads,
                    shape.dropout,
                    shape.activation,
                    shape.epsilon,
                    shape.initializer(),
                    name=f"block_{index}",
                )
            )
            for index in range(shape.layers)
        ]
        self.built = True

    def call(self, ids: Any, segment_ids: Any, kept: Any = None) -> Any:
        return through_blocks(self.blocks, self.embed(ids, segment_ids, 0), kept)

    def embed(self, ids: Any, segment_ids: Any, start: int) -> Any:
        hidden = self.words(ids)
        hidden += self.positions(hidden, start_index=self.first_position + start)
        if self.segments is not None:
            hidden += self.segments(segment_ids)
        return self.dropout(self.norm(hidden))


class MaskedLanguageHead(keras.Layer):  # type: ignore[misc]
    """Logits for every position, where keras-hub's head gathers the masked ones first."""

    def __init__(self, shape: EncoderShape, words: Any, activation: Any) -> None:
        super().__init__(name="head")
        self.transform = shape.dense("transform", shape.width, activation)
        self.norm = shape.norm("transform_norm")
        self.words = words
        self.bias = self.add_weight(shape=(shape.vocabulary,), initializer="zeros", name="bias")
        self.built = True

    def call(self, hidden: Any) -> Any:
        return self.words(self.norm(self.transform(hidden)), reverse=True) + self.bias


class Scorer(keras.Layer):  # type: ignore[misc]
    """Scores for each token, or with a pooler for the whole sequence."""

    def __init__(self, pooler: Any, dropout: float, output: Any) -> None:
        super().__init__(name="head")
        self.pooler = pooler
        self.dropout = keras.layers.Dropout(dropout)
        self.scores = output
        self.built = True

    def call(self, hidden: Any) -> Any:
        if self.pooler is not None:
            hidden = self.pooler(hidden[:, 0])
        return self.scores(self.dropout(hidden))


class BareHead(keras.Layer):  # type: ignore[misc]
    """The hidden states, and the pooled first token where the backbone has a pooler."""

    def __init__(self, pooler: Any) -> None:
        super().__init__(name="head")
        self.pooler = pooler
        self.built = True

    def call(self, hidden: Any) -> Any:
        return hidden if self.pooler is None else (hidden, self.pooler(hidden[:, 0]))


class EncoderModel(keras.Layer):  # type: ignore[misc]
    def __init__(self, encoder: Encoder, head: Any) -> None:
        super().__init__(name="model")
        self.encoder = encoder
        self.head = head
        self.built = True

    def call(self, *inputs: Any) -> Any:
        return self.head(self.encoder(*inputs))


def through_blocks(blocks: Any, hidden: Any, padding_mask: Any = None) -> Any:
    for block in blocks:
        hidden = block(hidden, padding_mask=padding_mask)
    return hidden
