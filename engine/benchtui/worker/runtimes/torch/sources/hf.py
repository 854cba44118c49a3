"""Models from transformers: the catalogue's, the hub's and local folders."""

from __future__ import annotations

import contextlib
import copy
import importlib
import inspect
from typing import Any

import torch
import transformers

from benchtui.spec.axes import Config
from benchtui.spec.models import Source
from benchtui.spec.refusal import Refusal, Unsupported
from benchtui.spec.warnings import Warn
from benchtui.worker.job import Job
from benchtui.worker.runtimes.torch import transformers_internals
from benchtui.worker.runtimes.torch.model import Inputs, ModelSource, Placement
from benchtui.worker.runtimes.torch.sources import hf_config, hf_inputs
from benchtui.worker.runtimes.torch.sources.mapped_weights import read_into_memory
from benchtui.worker.runtimes.torch.sources.random_weights import tiled_random_fill
from benchtui.worker.sources import hub
from benchtui.worker.sources.choices import is_pretrained

_BUILT_IN_ATTENTION = ("auto", "eager", "sdpa")
# from_pretrained reads these from **kwargs, so its signature does not show them.
_LOADER_KEYWORDS = (
    "device_map",
    "max_memory",
    "offload_folder",
    "quantization_config",
    "variant",
    "low_cpu_mem_usage",
)
# Each is set another way, so that a case's label cannot disagree with what ran.
_RESERVED_OPTIONS = {
    "token": "HF_TOKEN",
    "cache_dir": "HF_HUB_CACHE",
    "local_files_only": "HF_HUB_OFFLINE",
    "dtype": "precision",
    "torch_dtype": "precision",
    "attn_implementation": "attention",
    "_attn_implementation": "attention",
    "trust_remote_code": "trust_remote_code",
}


class TransformersSource(ModelSource):
    @classmethod
    def preload(cls, source: Source) -> None:
        importlib.import_module("transformers.modeling_utils")
        for name in source.get("config", {}).get("architectures", ()):
            getattr(transformers, name)

    def __init__(self, job: Job, placement: Placement) -> None:
        super().__init__(job, placement)
        transformers.logging.disable_progress_bar()
        _refuse_reserved_options(job)
        self._config, self._loader_options = hf_config.load_config(job)
        self._class = hf_config.model_class(job, self._config)
        self._pretrained = is_pretrained(job)
        self._check_loader_options()
        self._recipe = hf_inputs.choose_recipe(job, self._config, self._class)
        self._recipe.has_segments = self.has_segments()
        # Here, because a load builds its model only in its steps.
        self._attention = job.apply(Config.attention)
        if not self._recipe.has_attention:
            job.drop(Config.attention)
        if self._pretrained:
            self.weight_files = hub.fetch_weights(job)
        if self._recipe.has_attention and self._attention not in _BUILT_IN_ATTENTION:
            self._fetch_attention_kernel()

    def has_segments(self) -> bool:
        return self.job.task is not None

    def model(self) -> Any:
        arguments: dict[str, Any] = {"dtype": self.placement.precision.weights}
        attention = self._attention
        if attention != "auto" and self._recipe.has_attention:
            arguments["attn_implementation"] = attention
        try:
            model = self._load(arguments) if self._pretrained else self._initialise(arguments)
        except (ValueError, ImportError) as error:
            is_chosen = "attn_implementation" in arguments
            if is_chosen and transformers_internals.is_attention_refusal(error):
                raise Unsupported(
                    f"{self._class.__name__} cannot use {attention} attention: {error}",
                    'Use attention = "eager", or leave it out.',
                ) from None
            raise
        if self._recipe.has_attention:
            in_use = transformers_internals.ATTENTION_IN_USE.of(model.config)
            self.job.resolve(Config.attention, in_use)
        return model

    def inputs(self, model: Any) -> Inputs:
        return Inputs((), self.placement.move(self._recipe.batch(model)))

    def _fetch_attention_kernel(self) -> None:
        """transformers may download one as it makes a model. This model has no weights or clock."""
        make = transformers_internals.FROM_CONFIG.of(self._class)
        # The real build will meet the same error, and explain it.
        with contextlib.suppress(Exception), torch.device("meta"):
            dtype = self.placement.precision.weights
            make(copy.deepcopy(self._config), dtype=dtype, attn_implementation=self._attention)

    def _initialise(self, arguments: dict[str, Any]) -> Any:
        device = self.placement.device
        # A large model is quicker to make on its GPU, and may not fit in host memory.
        with device.torch if device.kind == "cuda" else tiled_random_fill():
            model = transformers_internals.FROM_CONFIG.of(self._class)(self._config, **arguments)
        return model.to(device.torch)

    def _load(self, arguments: dict[str, Any]) -> Any:
        model, report = self._class.from_pretrained(
            self.weight_files[0].parent,
            config=copy.deepcopy(self._config),
            output_loading_info=True,
            local_files_only=True,
            **arguments,
            **self._loader_options,
        )
        self._check_loaded(model, report["missing_keys"])
        if "device_map" not in self._loader_options:
            model.to(self.placement.device.torch)
        elif {p.device.type for p in model.parameters()} != {self.placement.device.torch.type}:
            raise Unsupported(
                f"device_map put weights outside {self.placement.device.label}.",
                "Make device_map agree with device, or leave it out.",
            )
        read_into_memory(model)
        return model

    def _check_loaded(self, model: torch.nn.Module, missing: set[str]) -> None:
        total = sum(p.numel() for p in model.parameters())
        fresh = sum(p.numel() for name, p in model.named_parameters() if name in missing)
        if fresh == total:
            raise Refusal(
                f"None of {type(model).__name__}'s weights are in the checkpoint.",
                "Check that the config and the weights belong together.",
            )
        if fresh:
            self.job.warn(Warn.WEIGHTS_MISSING, missing=fresh, total=total, example=min(missing))

    def _check_loader_options(self) -> None:
        accepted: tuple[str, ...] = ()
        if self._pretrained:
            signature = inspect.signature(transformers.PreTrainedModel.from_pretrained)
            named = set(signature.parameters) - {"config", "force_download", "kwargs"}
            accepted = (*named, *_LOADER_KEYWORDS)
        for name in self._loader_options:
            if name not in accepted:
                raise hf_config.unknown_option(name, self._config, accepted)


def _refuse_reserved_options(job: Job) -> None:
    for name in job.config.options:
        if name in _RESERVED_OPTIONS:
            raise Refusal(f"{name} cannot be an option.", f"Set {_RESERVED_OPTIONS[name]} instead.")


SOURCE = TransformersSource
