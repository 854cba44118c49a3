"""The user's texts, images and audio, through a transformers model's own tokenizer or processor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from benchtui.spec.axes import Config
from benchtui.spec.data import Items
from benchtui.spec.refusal import Refusal, Unsupported
from benchtui.worker.inputs.encoding import Encoded, Encoder, ImageEncoder, stacked
from benchtui.worker.inputs.media_files import open_audio
from benchtui.worker.runtimes.torch.sources.hf_inputs.declared import Batch, Declared
from benchtui.worker.runtimes.torch.sources.hf_inputs.pictures import Pictures
from benchtui.worker.runtimes.torch.sources.hf_inputs.processors import load_tokenizer
from benchtui.worker.runtimes.torch.sources.hf_inputs.recipe import Recipe
from benchtui.worker.runtimes.torch.sources.hf_inputs.sounds import Sounds

_SHORTEST_CLIP_S = 0.1  # a model's convolutions need some samples


def choose_encoder(declared: Declared, recipe: Recipe, items: Items) -> Encoder:
    for medium in recipe.media:
        if items.kind == "image" and isinstance(medium, Pictures):
            return _image_encoder(medium)
        if items.kind == "audio" and isinstance(medium, Sounds):
            return _AudioEncoder(medium)
    return _TextEncoder(declared, recipe)


def _image_encoder(pictures: Pictures) -> Encoder:
    sides = None if pictures.is_plain else pictures.sides
    return ImageEncoder(lambda image: _arrays(pictures.encode(image)), pictures.channels, sides)


class _TextEncoder(Encoder):
    unit = "tokens"

    def __init__(self, declared: Declared, recipe: Recipe) -> None:
        self._declared, self._recipe, self._job = declared, recipe, declared.job
        self._tokenizer = tokenizer = load_tokenizer(self._job)
        ends = tokenizer.pad_token_id, tokenizer.eos_token_id
        self._pad_id = next((token for token in ends if token is not None), 0)
        # A decoder goes on from the last position, so a prompt must end there.
        is_prompt = self._job.config.mode == "generate" and not declared.decodes
        self._pads_left = is_prompt or tokenizer.padding_side == "left"
        self._rows: list[dict[str, Any]] = []

    def read(self, values: list[list[str]]) -> list[float]:
        columns = [list(column) for column in zip(*values, strict=True)]
        # After an encoder, the second of a pair is what the decoder is to say.
        targets = columns.pop() if self._declared.decodes and len(columns) == 2 else None
        encoded = self._tokenizer(*columns, verbose=False)
        lengths = [len(ids) for ids in encoded["input_ids"]]
        if targets and self._job.config.mode != "generate":
            said = self._tokenizer(text_target=targets, verbose=False)["input_ids"]
            lengths = [max(length, len(ids)) for length, ids in zip(lengths, said, strict=True)]
        limit = self._limit(max(lengths))
        if truncated := sum(length > limit for length in lengths):
            self.truncated = truncated
            encoded = self._tokenizer(*columns, truncation=True, max_length=limit)
        arrays = {
            name: encoded[name] for name in ("input_ids", "token_type_ids") if name in encoded
        }
        arrays["attention_mask"] = [[1] * len(ids) for ids in arrays["input_ids"]]
        if targets:
            said = self._tokenizer(text_target=targets, truncation=True, max_length=limit)
            arrays["decoder_input_ids"] = said["input_ids"]
        self._check(arrays["input_ids"], limit)
        self._rows = [
            {name: np.array([ids], np.int64) for name, ids in zip(arrays, row, strict=True)}
            for row in zip(*arrays.values(), strict=True)
        ]
        return [len(ids) for ids in arrays["input_ids"]]

    def batch(self, places: Sequence[int], *, to_max: bool) -> Encoded:
        rows = [self._rows[place] for place in places]
        least = dict.fromkeys(rows[0], (1, self._job.config.sequence_length)) if to_max else {}
        fills = {name: self._pad_id for name in rows[0] if name.endswith("input_ids")}
        arrays = stacked(rows, least, fills, pads_left=self._pads_left)
        return Encoded(arrays, arrays["input_ids"].shape[1])

    def _limit(self, longest: int) -> int:
        job, recipe = self._job, self._recipe
        if job.config.is_auto(Config.sequence_length):
            limit = min(longest, self._tokenizer.model_max_length)
            needed = recipe.needed_positions(limit)
            if positions := recipe.tokens.positions(needed):
                limit -= max(0, needed - positions)
            job.resolve(Config.sequence_length, max(1, limit))
        return job.config.sequence_length

    def _check(self, rows: list[list[int]], limit: int) -> None:
        if not all(rows):
            raise Refusal("The tokenizer finds no token in some of the texts.", "Remove those.")
        if max(map(len, rows)) > limit:
            raise Unsupported(
                f"The tokenizer's own tokens do not fit in {limit}.", "Raise sequence_length."
            )
        vocabulary = (
            self._declared.text.vocab_size if hasattr(self._declared.text, "vocab_size") else None
        )
        if vocabulary and (highest := max(self._pad_id, *map(max, rows))) >= vocabulary:
            raise Unsupported(
                f"The tokenizer gives the id {highest}, and the model has only {vocabulary} words.",
                "Leave the option vocab_size out, or use the model's own tokenizer.",
            )


class _AudioEncoder(Encoder):
    unit = "seconds"

    def __init__(self, sounds: Sounds) -> None:
        self._sounds = sounds
        # Clips that are woven into a text must all take the same number of its tokens.
        self._fixed_s = sounds.window_s or (sounds.placeholder is not None and sounds.limit_s)
        self.pads = not self._fixed_s
        self._rows: list[dict[str, Any]] = []
        self._lengths_s: list[float] = []

    def read(self, values: list[list[str]]) -> list[float]:
        sounds = self._sounds
        for (path,) in values:
            samples, is_cut = open_audio(path, sounds.rate, sounds.limit_s)
            self.truncated += is_cut
            self._lengths_s.append(len(samples) / sounds.rate)
            least = round((self._fixed_s or _SHORTEST_CLIP_S) * sounds.rate)
            self._rows.append(
                _arrays(sounds.encode(np.pad(samples, (0, max(0, least - len(samples))))))
            )
        return self._lengths_s

    def batch(self, places: Sequence[int], *, to_max: bool) -> Encoded:
        length_s, least = self._fixed_s or max(self._lengths_s[place] for place in places), {}
        if to_max:
            length_s = self._sounds.limit_s or max(self._lengths_s)
            full = self._sounds.encode(np.ones(round(length_s * self._sounds.rate), np.float32))
            least = {name: tuple(array.shape) for name, array in full.items()}
        return Encoded(stacked([self._rows[place] for place in places], least), length_s)


def _arrays(batch: Batch) -> dict[str, Any]:
    return {name: tensor.numpy() for name, tensor in batch.items()}
