"""What a source of models holds, on every framework."""

from __future__ import annotations

from collections.abc import Callable, Container
from pathlib import Path
from typing import Any, Generic, TypeVar

from benchtui.worker.inputs.feeder import Feeder
from benchtui.worker.inputs.waits import Waits
from benchtui.worker.job import Job

SomePlacement = TypeVar("SomePlacement")


class BaseModelSource(Generic[SomePlacement]):
    def __init__(self, job: Job, placement: SomePlacement) -> None:
        self.job = job
        self.placement = placement
        self.weight_files: list[Path] = []
        self.feeder: Feeder | None = None  # by the end of `model`
        self.waits: Waits | None = None
        self.own_optimizer: Any = None
        self.own_step: Callable[[Any], Any] | None = None
        self.applies: Container[str] = ()  # the axes that a builder acts on itself
