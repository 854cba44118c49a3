"""T5: keras-hub has the model, but no converter for its config or weights."""

from __future__ import annotations

import functools
from typing import Any, ClassVar

import keras
import keras_hub

from benchtui.spec.refusal import Unsupported
from benchtui.worker.runtimes.replacing import replaced
from benchtui.worker.runtimes.tensorflow import keras_hub_internals, keras_internals
from benchtui.worker.runtimes.tensorflow.families.seq2seq import Seq2SeqDecoder, Seq2SeqFamily
from benchtui.worker.runtimes.tensorflow.model import Decoder


@functools.cache
def _with_shapes(layer_class: Any) -> type:
    """The same layer, told its shapes. Keras would trace it twice to learn them: 1 s for each."""

    class _ShapedLayer(layer_class):  # type: ignore[misc]
        def build(self, hidden_states_shape: tuple[int | None, ...]) -> None:
            parts = keras_internals.ALL_LAYERS.of(self)(include_self=False)
            self.output_projector.build((None, None, self.input_projector.units))
            for attention in parts:
                if hasattr(attention, "inner_dim"):
                    attention.output_projector.build((None, None, attention.inner_dim))
            for layer in reversed(parts):
                if not layer.built:
                    layer.build(hidden_states_shape)

        def compute_output_spec(self, hidden_states: Any, **_: Any) -> tuple[Any, Any]:
            bias_shape = None, self.self_attention.num_heads, None, None
            shapes = hidden_states.shape, bias_shape
            hidden, bias = (keras.KerasTensor(shape, self.compute_dtype) for shape in shapes)
            return hidden, bias

    return _ShapedLayer


class _T5Decoder(Seq2SeqDecoder):
    @functools.cached_property
    def _project(self) -> Any:
        return keras_hub_internals.T5_LOGITS.of(self.model)

    def logits(self, ids: Any, context: Any) -> Any:
        backbone = self.model.backbone
        hidden, bias = backbone.token_embedding(ids), None
        for layer in backbone.decoder_transformer_layers:
            hidden, bias = layer(
                hidden, position_bias=bias, encoder_hidden_states=context, use_causal_mask=True
            )
        return self._project(backbone.decoder_layer_norm(hidden[:, -1:]))


class T5(Seq2SeqFamily):
    DEFAULTS: ClassVar[dict[str, Any]] = {
        "vocab_size": 32128,
        "d_model": 512,
        "d_kv": 64,
        "d_ff": 2048,
        "num_layers": 6,
        "num_decoder_layers": None,
        "num_heads": 8,
        "dropout_rate": 0.1,
        "layer_norm_epsilon": 1e-6,
        "feed_forward_proj": "relu",
        "tie_word_embeddings": True,
        "decoder_start_token_id": 0,
    }
    FIXED: ClassVar[dict[str, Any]] = {
        "relative_attention_num_buckets": 32,
        "relative_attention_max_distance": 128,
    }
    ALIASES: ClassVar[dict[str, str]] = {
        "hidden_size": "d_model",
        "num_attention_heads": "num_heads",
        "num_hidden_layers": "num_layers",
        "head_dim": "d_kv",
    }
    LANGUAGE_MODEL = keras_hub.models.T5Seq2SeqLM

    def resolve(self) -> None:
        config = self.config
        self.expect("num_decoder_layers", config["num_layers"])
        if self.placement.precision.compute == "float16" and self.mode != "load":
            raise Unsupported(
                "keras-hub's T5 masks with -1e9, which fp16 cannot hold, so it computes only NaN.",
                "Use bf16 or amp-bf16.",
            )
        projection = config["feed_forward_proj"]
        self._gated = projection.startswith("gated-")
        name = "gelu_new" if projection == "gated-gelu" else projection.removeprefix("gated-")
        self._activation = self.activation(name)
        # transformers 5 saves every T5 as tied, and keeps the old meaning in another key.
        tied = config.get("scale_decoder_outputs", config["tie_word_embeddings"])
        self._tied = tied or self.head == "none"
        if not self._tied and self.job.config.weights == "random":
            self.differs(
                f"The output matrix is its own {config['vocab_size'] * config['d_model']:,} "
                "parameters. With random weights, transformers ties it to the embedding."
            )
        self.resolve_text(None, has_encoder=True)

    def build(self) -> Any:
        module, layer = keras_hub_internals.T5_MODULE.get(), keras_hub_internals.T5_LAYER
        with replaced(module, layer.name, _with_shapes(layer.of(module))):
            return super().build()

    def backbone_arguments(self) -> dict[str, Any]:
        config = self.config
        return {
            "vocabulary_size": config["vocab_size"],
            "num_layers": config["num_layers"],
            "num_heads": config["num_heads"],
            "hidden_dim": config["d_model"],
            "intermediate_dim": config["d_ff"],
            "key_value_dim": config["d_kv"],
            "dropout": config["dropout_rate"],
            "activation": self._activation,
            "use_gated_activation": self._gated,
            "layer_norm_epsilon": config["layer_norm_epsilon"],
            "tie_embedding_weights": self._tied,
        }

    def load(self, model: Any, checkpoint: Any) -> None:
        backbone = getattr(model, "backbone", model)
        self.load_words(backbone, checkpoint)
        if not self._tied:
            for name in ("lm_head.weight", "shared.weight"):
                output = backbone.token_embedding.reverse_embeddings
                checkpoint.port_weight(output, name, lambda matrix, _: matrix.T)
        for side in ("encoder", "decoder"):
            norm = getattr(backbone, f"{side}_layer_norm")
            checkpoint.port_weight(norm.weight, f"{side}.final_layer_norm.weight")
            for index, layer in enumerate(getattr(backbone, f"{side}_transformer_layers")):
                self._load_layer(layer, f"{side}.block.{index}.layer", checkpoint)

    def decoder(self, model: Any) -> Decoder:
        return _T5Decoder(model, self.config["decoder_start_token_id"], self.config["d_kv"])

    def _load_layer(self, layer: Any, prefix: str, checkpoint: Any) -> None:
        norms = [layer.self_attention_layer_norm, layer.layer_norm]
        _load_attention(layer.self_attention, f"{prefix}.0.SelfAttention", checkpoint)
        if layer.is_decoder:
            norms.insert(1, layer.cross_attention_layer_norm)
            _load_attention(layer.cross_attention, f"{prefix}.1.EncDecAttention", checkpoint)
        for index, norm in enumerate(norms):
            checkpoint.port_weight(norm.weight, f"{prefix}.{index}.layer_norm.weight")
        dense = f"{prefix}.{len(norms) - 1}.DenseReluDense"
        checkpoint.dense(layer.input_projector, f"{dense}.wi_0" if self._gated else f"{dense}.wi")
        if self._gated:
            checkpoint.dense(layer.gate_projector, f"{dense}.wi_1")
        checkpoint.dense(layer.output_projector, f"{dense}.wo")


def _load_attention(attention: Any, prefix: str, checkpoint: Any) -> None:
    for part in ("query", "key", "value", "output"):
        checkpoint.dense(getattr(attention, f"{part}_projector"), f"{prefix}.{part[0]}")
    if attention.use_relative_attention_bias:
        bias = attention.relative_attention_bias
        checkpoint.port_weight(bias, f"{prefix}.relative_attention_bias.weight")
