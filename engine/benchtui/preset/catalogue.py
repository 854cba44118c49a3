"""The built-in models."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

from benchtui.worker.terms import Source

Family = Literal["encoder", "decoder", "encoder-decoder", "vision", "speech"]


@dataclass(frozen=True)
class Entry:
    summary: str
    family: Family
    parameters: int
    kind: Literal["transformers", "ebert", "timm"] = "transformers"
    name: str | None = None
    repo: str | None = None
    config: dict[str, Any] | None = None
    torch_only: str | None = None

    @property
    def frameworks(self) -> tuple[str, ...]:
        return ("torch",) if self.torch_only else ("torch", "tensorflow")

    def source(self) -> Source:
        source = Source(kind=self.kind)
        if self.name:
            source["name"] = self.name
        if self.repo:
            source["repo"] = self.repo
        if self.config:
            source["config"] = self.config
        return source


@cache
def catalogue() -> dict[str, Entry]:
    entries = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {name: Entry(**entry) for name, entry in entries.items()}
