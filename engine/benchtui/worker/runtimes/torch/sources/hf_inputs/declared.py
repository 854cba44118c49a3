"""What a model's class and its config say about the inputs that it takes."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import torch

from benchtui.worker.job import Job

Batch = dict[str, Any]

# The words by which a part of a config is known to be about something else than text.
_PARTS = {
    "image": ("vision", "visual", "image", "backbone", "vit", "perceiver_config"),
    "video": ("video", "vision", "visual", "backbone"),
    "audio": ("audio", "speech", "acoustic", "sound"),
}


class Declared:
    def __init__(self, job: Job, config: Any, model_class: Any) -> None:
        self.job, self.config, self.model_class = job, config, model_class
        _, *parameters = inspect.signature(model_class.forward).parameters.values()
        named = [one for one in parameters if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)]
        self.accepted = [one.name for one in named]
        self.required = [one.name for one in named if one.default is one.empty]
        main = model_class.main_input_name
        self.main: str = main if isinstance(main, str) else main[0]
        self.decodes = bool(config.is_encoder_decoder) and "decoder_input_ids" in self.accepted

    @property
    def name(self) -> str:
        return str(self.model_class.__name__)

    @property
    def is_trained(self) -> bool:
        return self.job.config.mode == "train"

    @cached_property
    def text(self) -> Any:
        """The config of the part that gives text or, with none, of that which reads it."""
        return self.config.get_text_config(decoder=True)

    @cached_property
    def has_attention(self) -> bool:
        """transformers names an attention implementation even for a model with no attention."""
        layers = (
            name
            for name, value in vars(sys.modules[self.model_class.__module__]).items()
            if isinstance(value, type) and issubclass(value, torch.nn.Module)
        )
        return bool(self.config.sub_configs) or any("Attention" in name for name in layers)

    def first_accepted(self, *names: str) -> str | None:
        """One that it cannot do without comes first."""
        groups = self.required, [self.main], self.accepted
        found = (name for group in groups for name in names if name in group)
        return next((name for name in found if name in self.accepted), None)

    def configs(self, medium: str | None = None) -> list[Any]:
        """All of them or, for a medium, its own parts before the rest that are not the text's."""
        every = list(_with_parts("", self.config))
        if medium is None:
            return [config for _, config in every]
        own = [config for path, config in every if any(word in path for word in _PARTS[medium])]
        others = (*(word for words in _PARTS.values() for word in words), "text", "decoder")
        return own + [config for path, config in every if not any(w in path for w in others)]

    def setting(self, *names: str, medium: str | None = None) -> Any:
        """The first of these that any of those configs has a value for."""
        owner = self.owner(*names, medium=medium)
        return next((v for name in names if (v := value_in(owner, name)) is not None), None)

    def owner(self, *names: str, medium: str | None = None) -> Any:
        configs = self.configs(medium)
        return next((c for c in configs if any(value_in(c, n) is not None for n in names)), None)

    def lacks(self, medium: str) -> bool:
        """Some classes are built with or without each of their encoders."""
        parts = [n for n in self.config.sub_configs if any(w in n for w in _PARTS[medium])]
        return bool(parts) and all(getattr(self.config, name, None) is None for name in parts)


def value_in(config: Any, name: str) -> Any:
    try:
        return getattr(config, name, None)
    except (NotImplementedError, ValueError, RuntimeError):  # one value cannot stand for all layers
        return None


def _with_parts(path: str, config: Any) -> Iterator[tuple[str, Any]]:
    yield path, config
    for name in config.sub_configs:
        if hasattr(part := getattr(config, name, None), "sub_configs"):
            yield from _with_parts(f"{path}.{name}", part)
