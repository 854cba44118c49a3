"""Types that presets and sessions share with a worker. Unlike the protocol, quick to import."""

from typing import Any, Literal, TypedDict

FailureStatus = Literal["unsupported", "out_of_memory", "failed", "crashed", "timeout", "cancelled"]


class Source(TypedDict, total=False):
    """Where a model comes from. `kind` says which of the other keys are present."""

    kind: Literal["transformers", "ebert", "timm", "keras", "builder"]
    name: str  # a timm or Keras Applications name, or the builder function
    repo: str  # a hub id: the home of the weights, and of the config unless `config` is given
    folder: str  # a local model in place of `repo`, or where a builder's imports start
    config: dict[str, Any]  # the contents of a config.json, for catalogue models
    file: str
    module: str


class Task(TypedDict):
    head: Literal["span", "classes", "choices"]
    labels: int  # classes, or choices (each choice is a sequence of its own)
    segments: list[int]  # two lengths that add up to the case's sequence length
