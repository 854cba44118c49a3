"""DeFormer, made of the layers of the BERT family."""

from __future__ import annotations

from typing import Any, ClassVar

from keras import ops

from benchtui.spec.axes import Config
from benchtui.worker.job import Job
from benchtui.worker.runtimes.tensorflow.families.encoder_layers import (
    Encoder,
    EncoderShape,
    through_blocks,
)
from benchtui.worker.runtimes.tensorflow.families.encoders import Bert
from benchtui.worker.runtimes.tensorflow.model import ModelSource, Placement
from benchtui.worker.sources import hub
from benchtui.worker.sources.deformer import check_lower_layers, first_length


class DecomposedEncoder(Encoder):
    """The lower layers encode two segments apart."""

    def __init__(
        self, shape: EncoderShape, lower_layers: int, first_length: int, cached_segment: int
    ) -> None:
        super().__init__(shape)
        self.lower_layers = lower_layers
        self.first_length = first_length
        self.cached_segment = cached_segment

    def call(self, ids: Any, segment_ids: Any, cached: Any = None) -> Any:
        encodings = [
            cached if segment == self.cached_segment else self.encode(segment, ids, segment_ids)
            for segment in (1, 2)
        ]
        return through_blocks(self.blocks[self.lower_layers :], ops.concatenate(encodings, axis=1))

    def encode(self, segment: int, ids: Any, segment_ids: Any) -> Any:
        start, stop = (0, self.first_length) if segment == 1 else (self.first_length, None)
        hidden = self.embed(ids[:, start:stop], segment_ids[:, start:stop], start)
        return through_blocks(self.blocks[: self.lower_layers], hidden)


class Deformer(Bert):
    DEFAULTS: ClassVar[dict[str, Any]] = {**Bert.DEFAULTS, "sep_layers": 9}

    def resolve(self) -> None:
        super().resolve()
        check_lower_layers(self.config["sep_layers"], self.shape.layers)
        self._cached_segment = self.job.apply(Config.cache_segment)
        self.can_take_other_inputs = not self._cached_segment

    def _is_paired(self) -> bool:
        return self.shape.segment_types > 1

    def _encoder(self) -> Encoder:
        first = first_length(self.job)
        return DecomposedEncoder(self.shape, self.config["sep_layers"], first, self._cached_segment)

    def _arguments(self, model: Any, ids: Any, segment_ids: Any) -> tuple[Any, ...]:
        if not self._cached_segment:
            return ids, segment_ids
        # Encoded ahead of time, as an index of passages would be.
        return ids, segment_ids, model.encoder.encode(self._cached_segment, ids, segment_ids)


def choose_source(job: Job, placement: Placement) -> ModelSource:
    return Deformer(job, placement, hub.read_config(job))
