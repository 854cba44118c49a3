"""The values of the `task` axis: those of the DeFormer paper, as shapes and heads."""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Task:
    head: Literal["span", "classes", "choices"]
    labels: int  # classes, or choices (each choice is a sequence of its own)
    segments: tuple[int, int]

    @property
    def length(self) -> int:
        return sum(self.segments)

    def at_length(self, length: int) -> "Task":
        """With its segments scaled to another length, each keeping at least one token."""
        first = min(max(1, round(self.segments[0] * length / self.length)), length - 1)
        return replace(self, segments=(first, length - first))


TASKS = {
    "squad_v1.1": Task("span", 2, (27, 293)),
    "mnli": Task("classes", 3, (87, 33)),
    "qqp": Task("classes", 2, (42, 58)),
    "boolq": Task("classes", 2, (17, 303)),
    "race": Task("choices", 4, (32, 480)),
}
