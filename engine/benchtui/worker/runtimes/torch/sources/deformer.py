"""DeFormer, made of the layers of transformers' BERT."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import torch
from transformers.modeling_outputs import BaseModelOutputWithPoolingAndCrossAttentions

from benchtui.spec.axes import Config
from benchtui.worker.runtimes.torch.model import Inputs
from benchtui.worker.runtimes.torch.sources.hf import TransformersSource
from benchtui.worker.sources.deformer import check_lower_layers, first_length


class DecomposedBert(torch.nn.Module):  # type: ignore[misc]
    """Stands in for a BertModel, with that model's own layers. The inputs have no padding."""

    def __init__(self, bert: Any, lower_layers: int, first_length: int) -> None:
        super().__init__()
        self.embeddings, self.encoder, self.pooler = bert.embeddings, bert.encoder, bert.pooler
        self._lower_layers = lower_layers
        self._spans = {1: slice(0, first_length), 2: slice(first_length, None)}
        self._cached_segment = 0
        self.register_buffer("cached_encoding", None, persistent=False)

    def cache(self, segment: int, input_ids: torch.Tensor, token_type_ids: torch.Tensor) -> None:
        """Encode one segment ahead of time, as an index of passages would."""
        training = self.training
        self.eval()
        with torch.no_grad():
            self.cached_encoding = self._encode(segment, input_ids, token_type_ids)
        self._cached_segment = segment
        self.train(training)

    def forward(self, input_ids: torch.Tensor, token_type_ids: torch.Tensor, **_: Any) -> Any:
        encodings = [
            self.cached_encoding
            if segment == self._cached_segment
            else self._encode(segment, input_ids, token_type_ids)
            for segment in self._spans
        ]
        hidden = torch.cat(encodings, dim=1)
        for layer in self.encoder.layer[self._lower_layers :]:
            hidden = layer(hidden)
        pooled = None if self.pooler is None else self.pooler(hidden)
        return BaseModelOutputWithPoolingAndCrossAttentions(hidden, pooled)

    def _encode(self, segment: int, ids: torch.Tensor, types: torch.Tensor) -> torch.Tensor:
        span = self._spans[segment]
        positions = self.embeddings.position_ids[:, : ids.shape[1]]
        hidden = self.embeddings(
            input_ids=ids[:, span], token_type_ids=types[:, span], position_ids=positions[:, span]
        )
        for layer in self.encoder.layer[: self._lower_layers]:
            hidden = layer(hidden)
        return hidden


class DeformerSource(TransformersSource):
    def has_segments(self) -> bool:
        return True

    def model(self) -> Any:
        """With its BERT replaced. Whatever head it has stays."""
        model = super().model()
        check_lower_layers(model.config.sep_layers, model.config.num_hidden_layers)
        bert = DecomposedBert(model.base_model, model.config.sep_layers, first_length(self.job))
        if model is model.base_model:
            return bert
        model.bert = bert
        return model

    def inputs(self, model: Any, batch: Any) -> Inputs:
        inputs = super().inputs(model, batch)
        if segment := self.job.apply(Config.cache_segment):
            inputs = replace(inputs, refresh=partial(_precompute, model, inputs.kwargs, segment))
            inputs.refresh()
        return inputs


def _precompute(model: Any, batch: dict[str, torch.Tensor], segment: int) -> None:
    # A multiple-choice head folds its choices into the batch.
    ids, types = (batch[name].flatten(0, -2) for name in ("input_ids", "token_type_ids"))
    getattr(model, "bert", model).cache(segment, ids, types)


SOURCE = DeformerSource
