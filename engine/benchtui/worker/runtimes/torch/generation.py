"""`generate`: greedy decoding of exactly `new_tokens` tokens, with transformers' own loop."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from time import perf_counter
from typing import Any

import torch
import transformers

from benchtui.spec.axes import Config
from benchtui.spec.protocol import SeriesName
from benchtui.spec.records import Memory
from benchtui.spec.refusal import Refusal, Unsupported, unhandled
from benchtui.worker.checks.arrays import parts_of
from benchtui.worker.conversion.subject import Arrays
from benchtui.worker.drivers.token_times import token_marks
from benchtui.worker.inputs.shapes import resolve_cache_length
from benchtui.worker.job import Job
from benchtui.worker.runtimes.torch import transformers_internals
from benchtui.worker.runtimes.torch.arrays import TENSORS
from benchtui.worker.runtimes.torch.model import Inputs, ModelSource, tensors_in
from benchtui.worker.runtimes.torch.modes import ModelWorkload
from benchtui.worker.runtimes.torch.transforms.execution import Compiled
from benchtui.worker.workload import Comparable

_SIZES_A_CACHE = hasattr(transformers.GenerationConfig(), "max_cache_len")


class Generation(ModelWorkload):
    def __init__(self, job: Job, source: ModelSource, model: Any) -> None:
        super().__init__(job, source, model, trains=False)
        self._new_tokens = job.apply(Config.new_tokens)
        self._tokens_made = 0
        self._first_token_at = self._last_token_at = 0.0
        self._cache_length = self._choose_cache_length()
        # A checkpoint's own settings may ask for beams, sampling or penalties.
        self.model.generation_config = settings = self._greedy_settings()
        self.static_cache: Any = None
        self.after_token: Callable[[int], None] | None = None  # gets the number made so far
        if self._cache_length:
            self._keep_one_cache()
        if isinstance(self.execution, Compiled):
            self._compile_decoding(self.execution)
        generate = functools.partial(source.generator(self.model), generation_config=settings)
        self._generate = self.precision.wrap(generate)
        self._criteria = transformers.StoppingCriteriaList([self._on_token])
        self._never = torch.zeros(1, dtype=torch.bool).to(self.device.torch)
        self._at_the_end = self._never | (settings.max_new_tokens > self._new_tokens)
        self._weighed_length = 0

    def step(self) -> object:
        output = self._decode()
        tokens = getattr(output, "sequences", output)
        self.device.end_step(tokens)
        if self._tokens_made != self._new_tokens:
            raise Refusal(
                f"The model made {self._tokens_made} tokens in place of {self._new_tokens}.",
                "Its generation loop cannot be timed by the token. Use inference.",
            )
        if (length := self._input_length) > self._weighed_length:
            self._weighed_length = length
            self._weigh_cache(output)
        return tokens

    def marks(self, start: float, end: float) -> dict[SeriesName, float]:
        return token_marks(start, self._first_token_at, self._last_token_at, self._new_tokens)

    def comparable(self) -> Comparable:
        return self.comparable_by(self._logits_along_a_fixed_text)

    def answer(self, expected: Arrays | None) -> object:
        """Along the text that the original wrote, in the rows of it that were kept."""

        def choose(made: int, logits: torch.Tensor) -> torch.Tensor:
            tokens = logits.argmax(-1)
            if expected is not None:
                theirs = torch.from_numpy(expected["logits"][:, made].argmax(-1))
                tokens[: len(theirs)] = theirs
            return tokens

        return {"logits": self._logits_along(choose)}

    def _bind(self, inputs: Inputs) -> Callable[[], Any]:
        arrays = list(tensors_in((inputs.kwargs.get("input_ids"), inputs.args, inputs.kwargs)))
        self._input_length: int = arrays[0].shape[-1] if arrays else 1
        self._rows = len(arrays[0]) if arrays else 1
        return self.step

    def _weigh_cache(self, output: Any) -> None:
        parts = output.values() if isinstance(output, Mapping) else ()
        if (cache := next((p for p in parts if isinstance(p, transformers.Cache)), None)) is None:
            return
        held = (part.value for part in parts_of(cache, TENSORS) if part.kind is TENSORS)
        stored = {TENSORS.memory(one): one.nbytes for one in held if one.dim() > 1}
        # A recurrent layer's state, and what attends to an encoder, do not grow.
        layers = getattr(getattr(cache, "self_attention_cache", cache), "layers", ())
        grown = tensors_in([[getattr(one, n, None) for n in ("keys", "values")] for one in layers])
        each = sum(one.nbytes // (len(one) * one.shape[-2]) for one in grown if one.numel())
        found = Memory(cache_bytes=sum(stored.values()) or None, cache_token_bytes=each or None)
        self.job.findings.memory.raise_to(found)

    def _logits_along_a_fixed_text(self) -> torch.Tensor:
        return self._logits_along(lambda made, logits: (7 * (made + 1)) % logits.shape[1])

    def _logits_along(self, choose: Callable[[int, torch.Tensor], Any]) -> torch.Tensor:
        """Left to choose, two sides would part at the first near tie, and never agree again."""
        seen: list[torch.Tensor] = []

        def dictate(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            dictated = torch.zeros_like(logits)
            dictated[torch.arange(len(logits)), choose(len(seen), logits)] = 1
            seen.append(logits.clone())
            return dictated

        self._decode(logits_processor=transformers.LogitsProcessorList([dictate]))
        return torch.stack(seen, dim=1)

    def _decode(self, **extra: Any) -> Any:
        self._tokens_made = 0
        return self._generate(
            *self.inputs.args, **self.inputs.kwargs, **extra, stopping_criteria=self._criteria
        )

    def _keep_one_cache(self) -> None:
        """A new one has other addresses, so CUDA graphs would be recorded again in each step."""
        maker = transformers_internals.MAKE_STATIC_CACHE
        if not hasattr(self.model, maker.name):
            return  # older releases keep theirs
        make, made_for = maker.of(self.model), None

        def emptied(*args: Any, **kwargs: Any) -> Any:
            nonlocal made_for
            needed = self._rows, self.model.config.is_encoder_decoder and self._input_length
            if needed != made_for:
                self.static_cache, made_for = make(*args, **kwargs), needed
            else:
                self.static_cache.reset()
            return self.static_cache

        maker.set(self.model, emptied)

    def _compile_decoding(self, execution: Compiled) -> None:
        """The prompt stays eager: a cache made inside a graph cannot be used by CUDA graphs."""
        is_static = self._cache_length and not (
            execution.shapes_vary and self.model.config.is_encoder_decoder
        )
        dynamic = False if is_static else None
        if self._cache_length:
            # Only if transformers compiles can its loop stop waiting for the GPU at each token.
            how = transformers.CompileConfig(fullgraph=False, dynamic=dynamic, **execution.options)
            transformers_internals.COMPILE_ON_ANY_DEVICE.set(how, True)
            settings = self.model.generation_config
            settings.compile_config, settings.disable_compile = how, False
        # It declines where shapes grow with each token, and for some models and quantisers.
        eager = self.model.forward
        compiled = execution.compile(eager, dynamic)

        @functools.wraps(eager)  # generate() reads the signature to learn the model's inputs
        def forward(*args: Any, **kwargs: Any) -> Any:
            is_ours = not torch.compiler.is_compiling() and self._tokens_made
            return (compiled if is_ours else eager)(*args, **kwargs)

        self.model.forward = forward

    def _on_token(self, *_: Any, **__: Any) -> torch.Tensor:
        self._tokens_made += 1
        if self.after_token is not None:
            self.after_token(self._tokens_made)
        if self._tokens_made in (1, self._new_tokens):
            self.device.synchronize()
            self._last_token_at = perf_counter()
            if self._tokens_made == 1:
                self._first_token_at = self._last_token_at
        return self._at_the_end if self._tokens_made == self._new_tokens else self._never

    def _greedy_settings(self) -> Any:
        own, config = self.model.generation_config, self.model.config
        start = own.decoder_start_token_id
        return transformers.GenerationConfig(
            **{"max_new_tokens": self._new_tokens} | self._cache_settings(),
            do_sample=False,
            return_dict_in_generate=True,  # for the cache
            use_cache=self.job.config.cache != "none",
            # With no end-of-text token, nothing stops early and no logits need masking.
            eos_token_id=None,
            pad_token_id=own.pad_token_id or 0,
            bos_token_id=own.bos_token_id,
            decoder_start_token_id=start if config.is_encoder_decoder else None,
            # With a static cache on a GPU, even an eager case would otherwise be compiled.
            disable_compile=True,
        )

    def _cache_settings(self) -> dict[str, Any]:
        if (length := self._cache_length) is None:
            return {}
        if _SIZES_A_CACHE:
            return {"cache_implementation": "static", "max_cache_len": length}
        # Older releases give a slot to each token but the last. So more tokens are asked for, and
        # `_on_token` ends the loop.
        tokens = length - self._prompt_length() + 1
        return {"cache_implementation": "static", "max_new_tokens": tokens}

    def _choose_cache_length(self) -> int | None:
        match cache := self.job.apply(Config.cache):
            case "static":
                return self._static_cache_length()
            case "dynamic" | "none":
                return None
            case _:
                raise unhandled(cache)

    def _static_cache_length(self) -> int:
        if not transformers_internals.HAS_STANDARD_CACHE.of(self.model)():
            raise Unsupported(
                f"{type(self.model).__name__} has no static cache.", 'Use cache = "dynamic".'
            )
        return resolve_cache_length(self.job, self._prompt_length() + self._new_tokens)

    def _prompt_length(self) -> int:
        """The decoder's. After an encoder, it is only the start token."""
        if self.model.config.is_encoder_decoder:
            return 1
        return max(self._input_length, self.job.config.get(Config.sequence_length) or 0)
