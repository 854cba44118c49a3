"""`generate`: greedy decoding of exactly `new_tokens` tokens."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from time import perf_counter
from typing import Any

import tensorflow as tf

from benchtui.spec.axes import Config
from benchtui.spec.protocol import SeriesName
from benchtui.worker.inputs.shapes import resolve_cache_length
from benchtui.worker.job import Job
from benchtui.worker.runtimes.tensorflow.model import ModelSource
from benchtui.worker.runtimes.tensorflow.modes import ModelWorkload


class Generation(ModelWorkload):
    """A step returns the new tokens, and the logits that chose the last one.

    keras-hub's own generate() is one call, which gives no time for the first token.
    """

    def __init__(self, job: Job, source: ModelSource) -> None:
        super().__init__(job, source)
        self._decoder = source.decoder(self.model)
        self._prompt = self.inputs.args[0]
        self._new_tokens = job.apply(Config.new_tokens)
        self._cache_length = job.config.get(Config.max_cache_length)
        self._first_token_at = 0.0
        if self._cache_length is None:
            self._read = self.execution.compile(self._decoder.read)
            self._append = self.execution.compile_for_any_length(self._append_token)
        else:
            self._start = self.execution.compile(self._first_token)
            self._continue = self.execution.compile(self._later_tokens)

    def step(self) -> object:
        return self._without_cache() if self._cache_length is None else self._with_cache()

    def check_first_output(self, output: object) -> None:
        super().check_first_output(output)
        self.check_finite(output)

    def marks(self, start: float, end: float) -> dict[SeriesName, float]:
        marks: dict[SeriesName, float] = {"first_token_s": self._first_token_at - start}
        if self._new_tokens > 1:
            marks["per_token_s"] = (end - self._first_token_at) / (self._new_tokens - 1)
        return marks

    @contextlib.contextmanager
    def stopping_after(self, tokens: int) -> Iterator[None]:
        """For eager steps only: a graph keeps the number that it was traced with."""
        asked, self._new_tokens = self._new_tokens, min(tokens, self._new_tokens)
        try:
            yield
        finally:
            self._new_tokens = asked

    def _with_cache(self) -> tuple[Any, Any]:
        token, logits, *state = self._start(self._prompt)
        self._mark_first_token()
        if self._new_tokens == 1:
            return token, logits
        tokens, logits = self._continue(token, logits, *state)
        return tokens, logits

    def _without_cache(self) -> tuple[Any, Any]:
        ids, context = self._read(self._prompt)
        ids, logits = self._append(ids, context)
        self._mark_first_token()
        for _ in range(self._new_tokens - 1):
            ids, logits = self._append(ids, context)
        return ids[:, -self._new_tokens :], logits

    def _mark_first_token(self) -> None:
        self.device.synchronize()
        self._first_token_at = perf_counter()

    def _first_token(self, prompt: Any) -> tuple[Any, ...]:
        assert self._cache_length is not None
        ids, context = self._decoder.read(prompt)
        logits, cache, context = self._decoder.fill_cache(ids, context, self._cache_length)
        return _greedy(logits), logits, tf.shape(ids)[1], cache, context

    def _later_tokens(
        self, first: Any, logits: Any, position: Any, cache: Any, context: Any
    ) -> tuple[Any, Any]:
        """One loop inside the graph, as in keras-hub, so that XLA can update the cache in place."""
        columns = tf.range(self._new_tokens)

        def decode(made: Any, token: Any, tokens: Any, _: Any, cache: Any) -> tuple[Any, ...]:
            logits, cache = self._decoder.extend(token, position + made - 1, cache, context)
            token = _greedy(logits)
            return made + 1, token, tf.where(columns == made, token, tokens), logits, cache

        tokens = tf.where(columns == 0, first, -1)
        _, _, tokens, logits, _ = tf.while_loop(
            lambda made, *_: made < self._new_tokens,
            decode,
            (tf.constant(1), first, tokens, logits, cache),
        )
        return tokens, logits

    def _append_token(self, ids: Any, context: Any) -> tuple[Any, Any]:
        logits = self._decoder.logits(ids, context)
        return tf.concat([ids, _greedy(logits)], axis=1), logits


def resolve_cache(job: Job, prompt_length: int) -> None:
    """`prompt_length` counts the tokens that the decoder starts from."""
    config = job.config
    job.findings.tokens_per_step = config.batch_size * config.new_tokens
    if {"static": True, "none": False}[job.apply(Config.cache)]:
        resolve_cache_length(job, prompt_length + config.new_tokens)


def _greedy(logits: Any) -> Any:
    return tf.argmax(logits, axis=-1, output_type=tf.int32)
