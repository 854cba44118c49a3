"""Image models from timm."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any

import timm
import torch

from .. import hub
from ..refusal import Refusal, Unsupported, suggestion
from ..workload import Job
from .mapped_weights import read_into_memory
from .model import Inputs, ModelSource, Placement
from .random_weights import TiledRandomFill, open_residual_branches


class TimmSource(ModelSource):
    def __init__(self, job: Job, placement: Placement) -> None:
        super().__init__(job, placement)
        self._name = job.order.source["name"]
        self._published = _published_config(self._name)
        self._arguments: dict[str, Any] = dict(job.config.get("options", {}))
        if job.config["head"] == "none":
            self._arguments["num_classes"] = 0
        self._choose_image_size()
        self._choose_attention()
        if job.config["weights"] == "pretrained":
            self.weight_files = hub.fetch_weights(job, self._weights_repo())
            overlay = {"file": str(self.weight_files[0]), "custom_load": False}
            self._arguments.update(pretrained=True, pretrained_cfg_overlay=overlay)

    def model(self) -> Any:
        try:
            # A real load pays for timm's own initialisation, so a timed one must too.
            with nullcontext() if self.weight_files else TiledRandomFill():
                model = timm.create_model(self._name, **self._arguments)
        except TypeError as error:
            if "unexpected keyword" not in str(error):
                raise
            raise Refusal(
                f"{self._name} does not take these options: {error}.",
                "For a timm model, options are arguments of timm.create_model().",
            ) from None
        if not self.weight_files:
            open_residual_branches(model)
        model.to(self.placement.device.torch, self.placement.precision.weights)
        if self.weight_files:
            read_into_memory(model)
        self._record_attention(model)
        return model

    def inputs(self, model: Any) -> Inputs:
        config = self.job.config
        channels = self._arguments.get("in_chans", self._published.input_size[0])
        size, batch = config["image_size"], config["batch_size"]
        images = self.placement.move(torch.randn(batch, channels, size, size))
        if not model.num_classes:
            return Inputs((images,))
        labels = self.placement.move(torch.randint(model.num_classes, (batch,)))
        return Inputs((images,), {}, lambda out: torch.nn.functional.cross_entropy(out, labels))

    def _choose_image_size(self) -> None:
        own = self._arguments.get("img_size", self._published.input_size[-1])
        size = self.job.config.get("image_size")
        if size == "auto":
            self.job.resolve(image_size=own)
        elif size is not None and size != own and self._published.fixed_input_size:
            self._arguments["img_size"] = size

    def _choose_attention(self) -> None:
        wanted = self.job.config.get("attention", "auto")
        if wanted in ("sdpa", "eager"):
            timm.layers.set_fused_attn(wanted == "sdpa", experimental=wanted == "sdpa")
        elif wanted != "auto":
            raise Unsupported(f"timm has no {wanted} attention.", "Use sdpa or eager.")

    def _record_attention(self, model: torch.nn.Module) -> None:
        fused = {m.fused_attn for m in model.modules() if hasattr(m, "fused_attn")}
        if fused:
            self.job.resolve(attention="sdpa" if any(fused) else "eager")
        else:
            self.job.drop("attention")

    def _weights_repo(self) -> str | None:
        repo = self.job.order.source.get("repo") or self._published.hf_hub_id
        return str(repo) if repo else None


def _published_config(name: str) -> Any:
    if not timm.is_model(name):
        raise Refusal(
            f"timm has no model {name}.",
            f"{suggestion(name, timm.list_models())}timm.list_models() has the names.",
        )
    try:
        return timm.get_pretrained_cfg(name) or timm.models.PretrainedCfg()
    except RuntimeError:
        known = timm.list_pretrained(f"{name.partition('.')[0]}.*")
        raise Refusal(
            f"timm has no weights tagged {name}.", f"{suggestion(name, known)}Or leave the tag out."
        ) from None


SOURCE = TimmSource
