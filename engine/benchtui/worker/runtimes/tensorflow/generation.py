"""`generate`: greedy decoding of exactly `new_tokens` tokens."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from time import perf_counter
from typing import Any

import tensorflow as tf

from benchtui.spec.axes import Config
from benchtui.spec.protocol import SeriesName
from benchtui.spec.records import Memory
from benchtui.worker.drivers import own_generation
from benchtui.worker.drivers.token_times import token_marks
from benchtui.worker.inputs.shapes import resolve_cache_length
from benchtui.worker.job import Job
from benchtui.worker.runtimes.tensorflow.model import Inputs, ModelSource, tensors_in
from benchtui.worker.runtimes.tensorflow.modes import ModelWorkload


class Generation(ModelWorkload):
    """A step returns the new tokens, and the logits that chose the last one.

    keras-hub's own generate() is one call, which gives no time for the first token.
    """

    def __init__(self, job: Job, source: ModelSource) -> None:
        super().__init__(job, source)
        self._decoder = source.decoder(self.model)
        self._new_tokens = job.apply(Config.new_tokens)
        self._cache_length = job.config.get(Config.max_cache_length)
        self._first_token_at = 0.0
        self._weighed_length = 0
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
        return token_marks(start, self._first_token_at, end, self._new_tokens)

    @contextlib.contextmanager
    def stopping_after(self, tokens: int) -> Iterator[None]:
        """For eager steps only: a graph keeps the number that it was traced with."""
        asked, self._new_tokens = self._new_tokens, min(tokens, self._new_tokens)
        try:
            yield
        finally:
            self._new_tokens = asked

    def _with_cache(self) -> tuple[Any, Any]:
        token, logits, *state = self._start(self.inputs.args[0])
        self._mark_first_token()
        if (length := self.inputs.args[0].shape[1]) > self._weighed_length:
            self._weighed_length = length
            self._weigh_cache(*state[1:])
        if self._new_tokens == 1:
            return token, logits
        tokens, logits = self._continue(token, logits, *state)
        return tokens, logits

    def _without_cache(self) -> tuple[Any, Any]:
        ids, context = self._read(self.inputs.args[0])
        ids, logits = self._append(ids, context)
        self._mark_first_token()
        for _ in range(self._new_tokens - 1):
            ids, logits = self._append(ids, context)
        return ids[:, -self._new_tokens :], logits

    def _weigh_cache(self, cache: Any, context: Any) -> None:
        """The context of a decoder that attends to an encoder ends with its keys and values."""
        own, *more = (one.shape.num_elements() * one.dtype.size for one in (cache, *context[1:]))
        each = own // (cache.shape[0] * self._cache_length)
        self.job.findings.memory.raise_to(
            Memory(cache_bytes=own + sum(more), cache_token_bytes=each)
        )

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


class OwnGeneration(ModelWorkload):
    """For a builder's model. Its loop is one call, so its tokens have no times of their own."""

    def __init__(self, job: Job, source: ModelSource) -> None:
        super().__init__(job, source)
        own_generation.leave_cache_to_the_model(job)
        self._new_tokens = job.apply(Config.new_tokens)
        self._function: Callable[..., Any] = self._fill_in
        # keras-hub's generate() makes a graph of this, and works on NumPy's arrays around it.
        if not hasattr(self.model, "generate_step"):
            length = own_generation.length_argument(job, self.model)
            self._function = partial(self.model.generate, **length)
        self.bind_step()

    def bind_step(self) -> None:
        self._step = self.bind(self._generate, self.inputs)

    def step(self) -> object:
        output = self._step()
        both = self.inputs.tensors(), output
        shapes = (next((one.shape for one in tensors_in(found)), ()) for found in both)
        own_generation.check_token_count(self._new_tokens, *map(tuple, shapes))
        return output

    def _generate(self, inputs: Inputs) -> list[Any]:
        return list(tensors_in(self.source.forward_pass(self._function, inputs, training=False)()))

    def _fill_in(self, token_ids: Any, padding_mask: Any = None) -> Any:
        mask = tf.ones_like(token_ids) if padding_mask is None else padding_mask
        room = (0, 0), (0, self._new_tokens)
        prompt = {
            "token_ids": tf.pad(token_ids, room),
            "padding_mask": tf.pad(tf.cast(mask, tf.bool), room),
        }
        tokens = self.model.generate_step(prompt)["token_ids"]
        return tf.ensure_shape(tokens, prompt["token_ids"].shape)


def resolve_cache(job: Job, prompt_length: int) -> None:
    """`prompt_length` counts the tokens that the decoder starts from."""
    config = job.config
    if {"static": True, "none": False}[job.apply(Config.cache)]:
        resolve_cache_length(job, prompt_length + config.new_tokens)


def _greedy(logits: Any) -> Any:
    return tf.argmax(logits, axis=-1, output_type=tf.int32)
