"""Puts a batch together: text, media, whatever else the model takes, and labels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from benchtui.spec.axes import DEFAULT_LENGTH, Config
from benchtui.spec.data import ItemKind
from benchtui.spec.refusal import Unsupported
from benchtui.spec.warnings import Warn
from benchtui.worker.inputs import shapes
from benchtui.worker.runtimes.torch.sources.hf_config import has_head
from benchtui.worker.runtimes.torch.sources.hf_inputs.declared import Batch, Declared
from benchtui.worker.runtimes.torch.sources.hf_inputs.labels import labels_for
from benchtui.worker.runtimes.torch.sources.hf_inputs.media import choose_media
from benchtui.worker.runtimes.torch.sources.hf_inputs.medium import Medium
from benchtui.worker.runtimes.torch.sources.hf_inputs.others import other_inputs, reads_sequence
from benchtui.worker.runtimes.torch.sources.hf_inputs.placeholders import Span, span_of, weave
from benchtui.worker.runtimes.torch.sources.hf_inputs.sounds import Sounds
from benchtui.worker.runtimes.torch.sources.hf_inputs.tokens import Tokens

_CHOICES = 4
_PROBE_TOKENS = 4


class Recipe:
    """The constructor resolves the shape axes for one model."""

    def __init__(self, declared: Declared, data: ItemKind | None, *, has_segments: bool) -> None:
        """`has_segments`: each text is a pair."""
        self._declared, self._job, self._data = declared, declared.job, data
        self._has_segments = has_segments
        self._size = self._job.apply(Config.batch_size)
        self._generates = self._job.config.mode == "generate"
        self._reads_text = "input_ids" in declared.accepted
        self._spans: list[Span] = []
        self.tokens = Tokens(declared)
        self.media = choose_media(declared, data)
        self._resolve_length()

    def fit_to(self, model: Any, call: Callable[[Batch], object]) -> None:
        """Finds what only the model can tell. `call` runs it on a batch."""

        def span(medium: Medium) -> Span:
            def run(tried: Span) -> object:
                ids = self.tokens.draw(1, len(tried) + _PROBE_TOKENS)
                batch = weave(self._declared, [tried], ids) | medium.laid_out(medium.random(1))
                batch |= medium.settings()
                return call(self._completed(model, batch, 1))

            return span_of(self._declared, medium, model, run)

        for medium in self.media:
            medium.fit_to(model)
        self._spans = [span(medium) for medium in self.media if medium.placeholder is not None]
        if self.media and "image_embeds_position_mask" in self._declared.accepted:
            count = self._declared.setting("latent_query_num")
            self._spans = [Span("image", int(self.tokens.draw(1)), count)]
        if self._spans:
            self._make_room()
        if self._job.config.has(Config.sequence_length):
            sequences = self._size * self._sequences(model)
            self._job.findings.tokens_per_step = sequences * self._job.config.sequence_length

    def batch(self, model: Any, given: Batch) -> Batch:
        """`given` is a batch of the user's data, or empty. The rest is random."""
        batch: Batch = {}
        if self._reads_text and self._data != "text":
            batch |= self._text(model)
        for medium in self.media:
            arrays = given if medium.name == self._data else medium.random(self._size)
            batch |= medium.laid_out(arrays) | medium.settings()
        if self._data == "text":
            batch |= {
                name: array for name, array in given.items() if name in self._declared.accepted
            }
            self._mark_ends(model, None)
            if self._job.config.has(Config.inputs):
                batch = weave(self._declared, [], batch["input_ids"]) | batch
        batch = self._completed(model, batch, self._size)
        if self._declared.is_trained:
            batch |= labels_for(self._declared, self.tokens, model, batch)
        return batch

    def needed_positions(self, length: int) -> int:
        return shapes.needed_positions(self._job, length, has_encoder=self._declared.decodes)

    def _resolve_length(self) -> None:
        job, declared = self._job, self._declared
        if self._reads_text and not self.media:
            job.apply(Config.task)
        if any(isinstance(medium, Sounds) and medium.sets_length for medium in self.media):
            return
        decodes = declared.decodes and not self._generates
        if not (self._reads_text or decodes or reads_sequence(declared)):
            job.drop(Config.sequence_length)
            if declared.decodes:
                self._check_positions(0)
        elif not job.config.is_auto(Config.sequence_length):
            self._check_positions(job.apply(Config.sequence_length))
        elif self._data != "text":  # or its tokenizer will tell
            job.resolve(Config.sequence_length, DEFAULT_LENGTH)
            self._check_positions(DEFAULT_LENGTH)

    def _check_positions(self, length: int) -> None:
        needed = self.needed_positions(length)
        positions = self.tokens.positions(needed)
        is_paired = self._job.config.has(Config.inputs) and not self._generates
        if positions and positions < length == DEFAULT_LENGTH and is_paired:
            # The captions of CLIP and its kin are short.
            self._job.resolve(Config.sequence_length, positions)
            return
        shapes.check_positions(self._job, needed, positions, reads_text=self._reads_text)

    def _make_room(self) -> None:
        asked, taken = self._job.config.sequence_length, sum(map(len, self._spans))
        if taken < asked:
            return
        self._job.resolve(Config.sequence_length, length := taken + asked)
        self._check_positions(length)
        if asked != DEFAULT_LENGTH:
            media = " and the ".join(span.medium for span in self._spans)
            self._job.warn(
                Warn.LENGTH_CHANGED, media=media, tokens=taken, asked=asked, length=length
            )

    def _sequences(self, model: Any) -> int:
        """In one sample."""
        if has_head(model, "MULTIPLE_CHOICE") and not self._job.task:
            return _CHOICES
        return shapes.sequences_per_sample(self._job)

    def _text(self, model: Any) -> Batch:
        length, sequences = self._job.config.sequence_length, self._sequences(model)
        if has_head(model, "MULTIPLE_CHOICE"):
            ids = self.tokens.draw(self._size, sequences, length)
        else:
            ids = self.tokens.draw(self._size * sequences, length)
        self._mark_ends(model, ids)
        if self._job.config.has(Config.inputs):
            return weave(self._declared, self._spans, ids)
        batch = {"input_ids": ids}
        if self._has_segments and getattr(self._declared.config, "type_vocab_size", 0) > 1:
            batch["token_type_ids"] = torch.zeros_like(ids)
            batch["token_type_ids"][..., shapes.segment_lengths(self._job)[0] :] = 1
        return batch

    def _completed(self, model: Any, batch: Batch, size: int) -> Batch:
        """With all that follows from its text and its media."""
        declared, ids = self._declared, batch.get("input_ids")
        length = self._job.config.get(Config.sequence_length) or 0 if ids is None else ids.shape[-1]
        if ids is not None and "attention_mask" in declared.accepted:
            batch.setdefault("attention_mask", torch.ones_like(ids))
        if "labels" in declared.required:
            batch["labels"] = None
        batch |= other_inputs(declared, self.tokens, size, length, batch)
        if not batch or any(name not in batch for name in declared.required):
            lacking = [name for name in declared.required if name not in batch]
            names = ", ".join(lacking or declared.accepted[:3]) or "inputs that it does not name"
            raise Unsupported(
                f"{declared.name} takes {names}, which benchtui has no way to make.",
                "Write a builder that returns the model and its inputs.",
            )
        # A classifier derives them from its input.
        if self._generates or not declared.decodes or has_head(model, "SEQUENCE_CLASSIFICATION"):
            batch.pop("decoder_input_ids", None)
        elif "decoder_input_ids" not in batch:
            voices = (len(delays),) if (delays := declared.setting("delay_pattern")) else ()
            batch["decoder_input_ids"] = self.tokens.draw(size, length, *voices)
        if "use_cache" in declared.accepted and not self._generates:
            batch["use_cache"] = False
        return batch

    def _mark_ends(self, model: Any, ids: torch.Tensor | None) -> None:
        """Classifiers on decoders pool at the end of the text, and must be able to find it."""
        if not has_head(model, "SEQUENCE_CLASSIFICATION"):
            return
        if self._declared.decodes:
            if ids is not None:
                ids[:, -1] = self._declared.config.eos_token_id
        elif getattr(model.config, "pad_token_id", None) is None:
            end = getattr(model.config, "eos_token_id", None) or 0
            model.config.pad_token_id = end[0] if isinstance(end, list) else end
