"""What a runtime gives for the checks of a builder's model."""

from __future__ import annotations

from abc import ABC, abstractmethod

from benchtui.worker.checks.arrays import ArrayKind
from benchtui.worker.checks.settings import Settings
from benchtui.worker.checks.watched_step import WatchedStep
from benchtui.worker.sources.builder import Builder

Arguments = tuple[tuple[object, ...], dict[str, object]]


class Probe(ABC):
    builder: Builder
    settings: Settings
    arrays: ArrayKind
    dtype: str  # that the case computes in

    @property
    @abstractmethod
    def inputs(self) -> Arguments:
        """The model's args and kwargs."""

    @abstractmethod
    def has_weights(self) -> bool: ...

    @abstractmethod
    def forward(self) -> object:
        """One forward pass as the steps make it, which gives the output or the loss."""

    @abstractmethod
    def watch(self) -> tuple[WatchedStep, object]:
        """What a forward pass does, and its output."""

    @abstractmethod
    def check_finite(self, output: object) -> None: ...

    def check_execution(self, step: WatchedStep) -> None:  # noqa: B027
        """Refuse, or warn, if the model did not run in the way that `execution` says."""
