"""Each axis, declared once. The preset schema, the flags and the reference page come from here."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from benchtui.limits import usable_cores
from benchtui.preset.models import Model, ModelName
from benchtui.preset.tasks import TASKS, task_length
from benchtui.preset.values import AUTO, Choice, Count, DeviceName, Kind, OrAuto, Table, Text

Config = Mapping[str, Any]

EXECUTIONS = {
    "torch": (
        "eager",
        "compile",
        "compile-reduce-overhead",
        "compile-max-autotune",
        "export",
        "torchscript",
    ),
    "tensorflow": ("graph", "eager", "xla"),
}


@dataclass(frozen=True)
class Axis:
    """`applies` and `auto` see the model and the axes above this one; `auto` also `workers`."""

    name: str
    kind: Kind
    default: Any
    help: str
    applies: Callable[[Config, Model], bool] = lambda *_: True
    auto: Callable[[Config, Model], Any] | None = None  # without it, a worker resolves "auto"
    absent: Any = None  # a value that means "none", and is left out of a case


def share_of_cores(cores: int, workers: int, nodes: int = 1) -> int:
    """The threads for each rank with which no node has more threads than cores."""
    return max(1, cores // math.ceil(workers / nodes))


def _has_input(config: Config, _: Model) -> bool:
    return bool(config["mode"] != "load")


def _reads_text(config: Config, model: Model) -> bool:
    return _has_input(config, model) and model.family != "vision"


def _reads_images(config: Config, model: Model) -> bool:
    return _has_input(config, model) and model.family in ("vision", None)


def _has_task(config: Config, model: Model) -> bool:
    return config["mode"] in ("inference", "train") and model.family not in ("vision", "speech")


def _may_attend(_: Config, model: Model) -> bool:
    is_convnet = model.kind == "keras" or (model.kind == "timm" and model.entry is not None)
    return not is_convnet


def _generates(config: Config, _: Model) -> bool:
    return bool(config["mode"] == "generate")


_AXES = (
    Axis("model", ModelName(), None, "The model. Required"),
    Axis(
        "framework",
        OrAuto(Choice(tuple(EXECUTIONS), {"pytorch": "torch", "pt": "torch", "tf": "tensorflow"})),
        AUTO,
        "`auto` is torch, or tensorflow for a `keras:` model",
        auto=lambda _, model: "tensorflow" if model.kind == "keras" else "torch",
    ),
    Axis(
        "device",
        DeviceName((AUTO, "cpu", "cuda", "mps", "xpu", "tpu"), {"gpu": "cuda"}),
        AUTO,
        "`auto` is the first accelerator that the framework sees, else the CPU",
    ),
    Axis(
        "mode",
        Choice(
            ("inference", "train", "generate", "load"),
            {
                "eval": "inference",
                "infer": "inference",
                "training": "train",
                "generation": "generate",
                "loading": "load",
            },
        ),
        "inference",
        "What one step does",
    ),
    Axis(
        "execution",
        OrAuto(
            Choice(
                tuple(dict.fromkeys(name for names in EXECUTIONS.values() for name in names)),
                {"compiled": "compile", "jit": "torchscript"},
            )
        ),
        AUTO,
        "`auto` is eager on torch, and graph on TensorFlow",
        applies=_has_input,
        auto=lambda config, _: EXECUTIONS[config["framework"]][0],
    ),
    Axis(
        "precision",
        Choice(
            ("fp32", "tf32", "fp16", "bf16", "amp-fp16", "amp-bf16"),
            {
                "float32": "fp32",
                "float16": "fp16",
                "half": "fp16",
                "bfloat16": "bf16",
                "mixed_float16": "amp-fp16",
                "mixed_bfloat16": "amp-bf16",
            },
        ),
        "fp32",
        "`fp32` has TF32 off. `amp-` keeps fp32 weights and computes in 16 bits",
    ),
    Axis(
        "task",
        Choice(("none", *TASKS), {"squad": "squad_v1.1"}),
        "none",
        "Sets the head, the length and the two segments",
        applies=_has_task,
        absent="none",
    ),
    Axis("batch_size", Count(), 1, "Samples in one step", applies=_has_input),
    Axis(
        "sequence_length",
        OrAuto(Count()),
        AUTO,
        "Tokens in each sample, or in the prompt. `auto` is 128, or the task's",
        applies=_reads_text,
        auto=lambda config, _: task_length(config["task"]) if "task" in config else 128,
    ),
    Axis(
        "image_size",
        OrAuto(Count()),
        AUTO,
        "The side of a square image. `auto` is the model's own",
        applies=_reads_images,
    ),
    Axis(
        "threads",
        OrAuto(Count(maximum=4096)),
        AUTO,
        "CPU threads of each rank. `auto` shares out the physical cores that the process may use",
        auto=lambda config, _: share_of_cores(usable_cores(), config["workers"]),
    ),
    Axis(
        "weights",
        OrAuto(Choice(("random", "pretrained"))),
        AUTO,
        "`auto` is random, which downloads no weights, or pretrained in `load` mode",
        auto=lambda config, _: "pretrained" if config["mode"] == "load" else "random",
    ),
    Axis(
        "head",
        Choice((AUTO, "none")),
        AUTO,
        "`auto` is the config's architecture, else its language-model or classifier head. "
        "`none` is the bare backbone",
    ),
    Axis(
        "optimizer",
        Choice(("none", "sgd", "adamw")),
        "none",
        "For `train`. `none` is forward and backward only",
        applies=lambda config, _: config["mode"] == "train",
    ),
    Axis(
        "attention",
        Text("sdpa, eager or another name that transformers accepts", lower_case=True),
        AUTO,
        "`auto` is the model's own",
        applies=_may_attend,
    ),
    Axis("new_tokens", Count(), 32, "For `generate`: tokens made in each step", applies=_generates),
    Axis(
        "cache",
        OrAuto(Choice(("dynamic", "static", "none"))),
        AUTO,
        "For `generate`: the key-value cache. `auto` is dynamic on torch, and static on TensorFlow",
        applies=_generates,
        auto=lambda config, _: "dynamic" if config["framework"] == "torch" else "static",
    ),
    Axis(
        "max_cache_length",
        OrAuto(Count()),
        AUTO,
        "The length of a static cache. `auto` is the prompt plus the new tokens",
        applies=lambda config, _: config.get("cache") == "static",
    ),
    Axis(
        "cache_segment",
        Count(0, 2),
        0,
        "For `ebert`: the segment whose lower layers were computed ahead of time, or 0",
        applies=lambda config, model: (
            model.kind in ("ebert", "builder") and _has_task(config, model)
        ),
    ),
    Axis("options", Table(), {}, "Config overrides, or arguments for your builder", absent={}),
    Axis(
        "python",
        Text("the path of a Python interpreter"),
        AUTO,
        "Runs the case under another interpreter, which needs the framework but not benchtui",
        absent=AUTO,
    ),
    Axis("workers", Count(), 1, "Data-parallel ranks, each with `batch_size` samples"),
)

AXES = {axis.name: axis for axis in _AXES}
