"""DeFormer (Cao et al., ACL 2020): BERT whose lower layers encode two segments apart."""

from __future__ import annotations

from typing import Any

import torch
from transformers.modeling_outputs import BaseModelOutputWithPoolingAndCrossAttentions

from ..refusal import Refusal
from ..shapes import segment_lengths
from ..workload import Job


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


def decompose(job: Job, model: Any) -> Any:
    """The model with its BERT replaced. Whatever head it has stays."""
    lower, layers = model.config.sep_layers, model.config.num_hidden_layers
    if not isinstance(lower, int) or not 0 <= lower <= layers:
        raise Refusal(
            f"sep_layers is {lower}, and the model has {layers} layers.",
            f"Set options.sep_layers between 0 and {layers}.",
        )
    first = segment_lengths(job)[0] if "sequence_length" in job.config else 0
    decomposed = DecomposedBert(model.base_model, lower, first)
    if model is model.base_model:
        return decomposed
    model.bert = decomposed
    return model


def precompute(model: Any, batch: dict[str, torch.Tensor], segment: int) -> None:
    # A multiple-choice head folds its choices into the batch.
    ids, types = (batch[name].flatten(0, -2) for name in ("input_ids", "token_type_ids"))
    getattr(model, "bert", model).cache(segment, ids, types)
