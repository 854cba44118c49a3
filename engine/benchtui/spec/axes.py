"""Each axis, declared once. Flags, schemas, the form, labels and the reference come from here."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from itertools import combinations
from typing import Any, Literal, get_args

from benchtui.spec.config import Axis, AxisValues, Role, Setting
from benchtui.spec.kinds import (
    AUTO,
    HIGHEST,
    NONE,
    WORKING_TREE,
    Choice,
    ColumnNames,
    Count,
    DeviceName,
    ImageSize,
    ModelName,
    OrAuto,
    Rate,
    RevisionName,
    Switch,
    Table,
    Text,
    Url,
)
from benchtui.spec.load import KEY_VARIABLE
from benchtui.spec.models import Model
from benchtui.spec.modes import MODES, ModeName
from benchtui.spec.runtimes import OF_THE_LOAD, RUNTIMES, runtimes_for
from benchtui.spec.tasks import TASKS

PrecisionName = Literal["fp32", "tf32", "fp16", "bf16", "amp-fp16", "amp-bf16"]
WeightsName = Literal["random", "pretrained"]
HeadName = Literal["auto", "none"]
OptimizerName = Literal["none", "sgd", "adamw"]
CacheName = Literal["dynamic", "static", "none"]
PaddingName = Literal["longest", "max", "sorted"]
QuantizationName = Literal["none", "int8", "int8-static", "int8-weights", "int4-weights"]

MemoryFormatName = Literal["contiguous", "channels_last"]
AdapterName = Literal["none", "lora"]
ParallelismName = Literal["ddp", "fsdp"]
EndpointName = Literal["chat", "completions", "embeddings"]

DEFAULT_LENGTH = 128
DEFAULT_SECONDS = 10
RANDOM_DATA = "random"
MEDIA = ("image", "video", "audio")

_EXECUTIONS = tuple(dict.fromkeys(e for one in RUNTIMES.values() for e in one.values("execution")))
_INPUTS = tuple("+".join(("text", *some)) for n in range(4) for some in combinations(MEDIA, n))
_BARE = "{}"  # the value speaks for itself
_INPUT_SIZE = Role.SIZE | Role.NEVER_ASSUMED | Role.OF_MODEL


def copies_on_a_node(config: Config, nodes: int = 1) -> int:
    """Ranks spread over the nodes. Replicas share a queue, and so stay on one."""
    return config.replicas if config.mode == "serve" else math.ceil(config.workers / nodes)


def share_of_cores(cores: int, config: Config, nodes: int = 1) -> int:
    """The threads for each rank or replica with which no node has more threads than cores."""
    return max(1, cores // copies_on_a_node(config, nodes))


def _is_local(_: Config, model: Model) -> bool:
    return not model.is_remote


def _has_input(config: Config, model: Model) -> bool:
    return MODES[config.mode].runs_model and not model.is_remote


def _serves(config: Config, _: Model) -> bool:
    return config.mode == "serve"


def _reads_text(config: Config, model: Model) -> bool:
    if model.is_remote:
        return not _has_data(config, model)
    return _has_input(config, model) and model.family != "vision"


def _reads_images(config: Config, model: Model) -> bool:
    return _has_input(config, model) and model.family in ("vision", None)


def _takes_task(config: Config, model: Model) -> bool:
    is_for_text = model.family not in ("vision", "speech") and not model.is_remote
    return MODES[config.mode].takes_task and is_for_text


def _may_attend(_: Config, model: Model) -> bool:
    is_convnet = model.kind == "keras" or (model.kind == "timm" and model.is_catalogued)
    return not is_convnet and model.kind not in ("onnx", "openai")


def _trains(config: Config, _: Model) -> bool:
    return config.mode == "train"


def _generates(config: Config, _: Model) -> bool:
    return config.mode == "generate"


def _is_from_the_hub(config: Config, model: Model) -> bool:
    return _has_input(config, model) and model.kind == "transformers" and not model.is_catalogued


def _has_data(config: Config, _: Model) -> bool:
    return config.get(Config.data) not in (None, RANDOM_DATA)


def _pads(config: Config, model: Model) -> bool:
    return _has_data(config, model) and model.family not in ("vision", "speech")


def _runtimes_first(axis: str) -> Callable[[Config, Setting], str]:
    return lambda config, _: next(iter(RUNTIMES[config.framework].values(axis)), AUTO)


def _own_length(config: Config, setting: Setting) -> int | str:
    if config.task in TASKS:
        return TASKS[config.task].length
    # A default that cut the user's texts short would flatter the model.
    is_of_the_data = _has_data(config, setting.model) and setting.model.kind != "builder"
    return AUTO if is_of_the_data or setting.model.kind == "onnx" else DEFAULT_LENGTH


def _own_weights(config: Config, setting: Setting) -> str:
    return "pretrained" if setting.model.kind == "onnx" else MODES[config.mode].weights


def _own_threads(config: Config, setting: Setting) -> int | str:
    return share_of_cores(setting.cores, config) if setting.cores else AUTO


class Config(AxisValues):
    """One case's settings. Reading an axis that does not apply, or is still `auto`, raises.

    A new axis needs an `implied` value, or saved cases would no longer match.
    """

    model: Axis[str] = Axis(ModelName(), None, "The model. Required", phrase=_BARE)
    framework: Axis[str] = Axis(
        OrAuto(Choice(tuple(RUNTIMES), {a: r.name for r in RUNTIMES.values() for a in r.aliases})),
        AUTO,
        "`auto` is torch, or tensorflow for a `keras:` model, or onnxruntime for an `onnx:` one. "
        "A model is converted for onnxruntime and openvino",
        Role.DEFINING,
        applies=_is_local,
        auto=lambda _, setting: runtimes_for(setting.model.kind)[0].name,
        phrase=_BARE,
    )
    device: Axis[str] = Axis(
        DeviceName((AUTO, "cpu", "cuda", "mps", "xpu", "tpu"), {"gpu": "cuda"}),
        AUTO,
        "`auto` is the first accelerator that the framework sees, else the CPU",
        Role.DEFINING,
        applies=_is_local,
        stand_in=("cuda", "cuda:0"),
        phrase=_BARE,
    )
    mode: Axis[ModeName] = Axis(
        Choice(tuple(MODES), {a: name for name, mode in MODES.items() for a in mode.aliases}),
        "inference",
        "`inference` is a forward pass, `train` adds the backward pass, `generate` makes tokens "
        "one by one, `load` reads the weights, and `serve` answers a stream of requests",
        Role.DEFINING,
        phrase=_BARE,
    )
    execution: Axis[str] = Axis(
        OrAuto(Choice(_EXECUTIONS, {"compiled": "compile", "jit": "torchscript"})),
        AUTO,
        "Whether the model is compiled first, off the clock. `auto` is eager on torch, and graph "
        "on the others. `aot` is AOTInductor",
        Role.DEFINING,
        applies=_has_input,
        auto=_runtimes_first("execution"),
        follows=("framework",),
        phrase=_BARE,
    )
    precision: Axis[PrecisionName] = Axis(
        Choice(
            get_args(PrecisionName),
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
        Role.DEFINING,
        applies=_is_local,
        phrase=_BARE,
    )
    quantization: Axis[QuantizationName] = Axis(
        Choice(get_args(QuantizationName)),
        "none",
        "`int8` is weights, and activations as they come. `int8-static` is calibrated on `data`. "
        "The answers are checked against the original's",
        Role.NEVER_ASSUMED,
        applies=_is_local,
        implied="none",
        is_left_out=True,
        phrase=_BARE,
        phrase_without="unquantised",
    )
    task: Axis[str] = Axis(
        Choice(("none", *TASKS), {"squad": "squad_v1.1"}),
        "none",
        "Sets the head, the length and the two segments",
        Role.NEVER_ASSUMED | Role.OF_MODEL | Role.DROPPABLE,
        applies=_takes_task,
        implied="none",
        is_left_out=True,
        phrase=_BARE,
    )
    data: Axis[str] = Axis(
        Text("random, a text, JSONL, CSV or Parquet file, or a folder of images or audio"),
        RANDOM_DATA,
        "Your own inputs, which go through the model's tokenizer or processor",
        Role.NEVER_ASSUMED | Role.OF_MODEL,
        applies=lambda config, _: MODES[config.mode].runs_model,
        implied=RANDOM_DATA,
        is_left_out=True,
        phrase="on {}",
        phrase_without="random data",
    )
    data_column: Axis[str] = Axis(
        ColumnNames(),
        AUTO,
        "The column of `data` that holds the text. `auto` is its one text column",
        Role.OF_MODEL | Role.DROPPABLE,
        applies=_pads,
        implied=AUTO,
        is_left_out=True,
        follows=("data",),
        heading="column",
    )
    padding: Axis[PaddingName] = Axis(
        Choice(get_args(PaddingName)),
        "longest",
        "For `data`: to the `longest` of each batch, to the `max` of `sequence_length`, or to the "
        "longest of batches that are `sorted` by length",
        Role.OF_MODEL | Role.DROPPABLE,
        applies=lambda config, model: _pads(config, model) and not model.is_remote,
        implied="longest",
        follows=("data",),
    )
    inputs: Axis[str] = Axis(
        Choice((AUTO, *_INPUTS)),
        AUTO,
        "For a model that reads text and more. `auto` is text, with an image and with audio if it "
        "reads those",
        Role.OF_MODEL | Role.DROPPABLE,
        applies=_is_from_the_hub,
        implied=AUTO,
        is_left_out=True,
        follows=("model", "data"),
        phrase=_BARE,
    )
    batch_size: Axis[int] = Axis(
        Count(),
        1,
        "Samples in one step. More give more throughput, and take longer",
        _INPUT_SIZE,
        applies=_has_input,
        heading="batch",
    )
    sequence_length: Axis[int] = Axis(
        OrAuto(Count()),
        AUTO,
        f"Tokens in each sample, or in the prompt. `auto` is {DEFAULT_LENGTH}, or the task's, or "
        "that of the longest in `data`",
        _INPUT_SIZE | Role.DROPPABLE,
        applies=_reads_text,
        auto=_own_length,
        follows=("task", "data"),
        heading="length",
    )
    image_size: Axis[int | str] = Axis(
        OrAuto(ImageSize()),
        AUTO,
        "Of each image, in pixels. `auto` is what the model's processor gives",
        _INPUT_SIZE | Role.DROPPABLE,
        applies=_reads_images,
        follows=("model",),
        heading="image",
    )
    audio_seconds: Axis[int] = Axis(
        OrAuto(Count()),
        AUTO,
        f"The length of each random clip, for a model that takes any. `auto` is {DEFAULT_SECONDS}",
        Role.OF_MODEL | Role.DROPPABLE,
        applies=_is_from_the_hub,
        implied=AUTO,  # type: ignore[arg-type]
        is_left_out=True,
        follows=("model",),
        heading="audio",
        phrase="{} s of audio",
    )
    threads: Axis[int] = Axis(
        OrAuto(Count(maximum=4096)),
        AUTO,
        "CPU threads of each rank or replica. `auto` shares out the usable physical cores",
        Role.RESOURCE | Role.CIRCUMSTANCE,
        applies=_is_local,
        auto=_own_threads,
        follows=("workers", "replicas"),
        phrase=lambda count: "1 thread" if count == "1" else f"{count} threads",
    )
    weights: Axis[WeightsName] = Axis(
        OrAuto(Choice(get_args(WeightsName))),
        AUTO,
        "`random` downloads no weights, and suits timing. `auto` is that, or `pretrained` in "
        "`load` mode and in a search",
        Role.OF_MODEL,
        applies=_is_local,
        auto=_own_weights,
        usual="random",
    )
    head: Axis[HeadName] = Axis(
        Choice(get_args(HeadName)),
        AUTO,
        "`auto` is the config's architecture, else its language-model or classifier head. "
        "`none` is the bare backbone",
        Role.OF_MODEL | Role.KEEPS_AUTO,
        applies=_is_local,
    )
    optimizer: Axis[OptimizerName] = Axis(
        Choice(get_args(OptimizerName)),
        "none",
        "For `train`. `none` is forward and backward only",
        applies=_trains,
    )
    checkpointing: Axis[bool] = Axis(
        Switch(),
        False,
        "For `train`: computes each block's activations again in the backward pass",
        Role.NEVER_ASSUMED,
        applies=_trains,
        implied=False,
        is_left_out=True,
        phrase=lambda value: "checkpointing" if value == "true" else "no checkpointing",
    )
    accumulation: Axis[int] = Axis(
        Count(),
        1,
        "For `train`: batches for each update. A step is all of them and the update",
        Role.SIZE | Role.NEVER_ASSUMED,
        applies=_trains,
        implied=1,
        is_left_out=True,
    )
    adapter: Axis[AdapterName] = Axis(
        Choice(get_args(AdapterName)),
        "none",
        "`lora` freezes the model, and adds a low-rank update to each linear layer but the head",
        Role.NEVER_ASSUMED,
        applies=_has_input,
        implied="none",
        is_left_out=True,
        phrase=_BARE,
    )
    adapter_rank: Axis[int] = Axis(
        Count(),
        16,
        "The rank of LoRA's updates",
        applies=lambda config, _: config.adapter != "none",
        implied=16,
        follows=("adapter",),
        heading="rank",
    )
    memory_format: Axis[MemoryFormatName] = Axis(
        Choice(get_args(MemoryFormatName), {"nhwc": "channels_last", "nchw": "contiguous"}),
        "contiguous",
        "The layout of images and of convolutions' weights",
        Role.NEVER_ASSUMED,
        applies=lambda config, model: _reads_images(config, model) and config.mode != "generate",
        implied="contiguous",
        is_left_out=True,
        heading="format",
        phrase=_BARE,
        phrase_without="contiguous",
    )
    attention: Axis[str] = Axis(
        Text("sdpa, eager or another name that transformers accepts", lower_case=True),
        AUTO,
        "The attention kernel. `auto` is the model's own",
        Role.OF_MODEL | Role.CIRCUMSTANCE,
        applies=_may_attend,
        follows=("framework", "model"),
    )
    url: Axis[str] = Axis(
        Url(),
        NONE,
        f"For an `openai:` model. A key, if it needs one, goes in {KEY_VARIABLE}",
        Role.CIRCUMSTANCE,
        applies=lambda _, model: model.is_remote,
        follows=("model",),
        phrase="at {}",
    )
    endpoint: Axis[EndpointName] = Axis(
        Choice(get_args(EndpointName)),
        "chat",
        "For an `openai:` model: what it is asked for",
        applies=lambda _, model: model.is_remote,
        follows=("model",),
        phrase=_BARE,
    )
    rate: Axis[float | str] = Axis(
        Rate(),
        NONE,
        "For `serve`: requests a second, arriving at random. `max` finds the highest that meets "
        "`[require]`",
        Role.NEVER_ASSUMED,
        applies=_serves,
        implied=NONE,
        is_left_out=True,
        phrase=lambda rate: "the highest rate" if rate == HIGHEST else f"{rate} requests/s",
    )
    concurrency: Axis[int] = Axis(
        Count(maximum=4096),
        1,
        "For `serve`, in place of `rate`: clients that each wait for their answer",
        Role.SIZE | Role.NEVER_ASSUMED,
        applies=lambda config, model: _serves(config, model) and config.rate == NONE,
        follows=("rate",),
        heading="clients",
        phrase=lambda count: "1 client" if count == "1" else f"{count} clients",
    )
    replicas: Axis[int] = Axis(
        Count(maximum=256),
        1,
        "For `serve`: copies that share a queue. Each takes up to `batch_size` requests at once",
        Role.RESOURCE,
        applies=lambda config, model: _serves(config, model) and not model.is_remote,
        implied=1,
    )
    new_tokens: Axis[int] = Axis(
        Count(),
        32,
        "For `generate`: tokens made in each step. For a server: those asked for",
        Role.SIZE | Role.NEVER_ASSUMED,
        applies=lambda config, model: (
            config.endpoint != "embeddings" if model.is_remote else _generates(config, model)
        ),
        heading="new",
        phrase="{} new tokens",
    )
    cache: Axis[CacheName] = Axis(
        OrAuto(Choice(get_args(CacheName))),
        AUTO,
        "For `generate`: the key-value cache. `auto` is dynamic on torch, and static on TensorFlow",
        applies=_generates,
        auto=_runtimes_first("cache"),
        follows=("framework",),
    )
    max_cache_length: Axis[int] = Axis(
        OrAuto(Count()),
        AUTO,
        "The length of a static cache. `auto` is the prompt plus the new tokens",
        applies=lambda config, _: config.table.get("cache") == "static",
        heading="cache len",
    )
    cache_segment: Axis[int] = Axis(
        Count(0, 2),
        0,
        "For `ebert`: the segment whose lower layers were computed ahead of time, or 0",
        Role.OF_MODEL | Role.DROPPABLE,
        applies=lambda config, model: (
            model.kind in ("ebert", "builder") and _takes_task(config, model)
        ),
        implied=0,
        follows=("task",),
        heading="cached",
        phrase=lambda number: "no segment cached" if number == "0" else f"segment {number} cached",
    )
    options: Axis[Mapping[str, Any]] = Axis(
        Table(),
        {},
        "Config overrides, arguments for your builder, or more fields for a server's requests",
        Role.NEVER_ASSUMED,
        implied={},
        is_left_out=True,
        phrase=_BARE,
    )
    python: Axis[str] = Axis(
        Text("the path of a Python interpreter"),
        AUTO,
        "Runs the case under another interpreter, which needs the framework but not benchtui",
        Role.CIRCUMSTANCE,
        applies=_is_local,
        implied=AUTO,
        is_left_out=True,
        phrase_without="this python",
    )
    revision: Axis[str] = Axis(
        RevisionName(),
        WORKING_TREE,
        "Runs a builder in a checkout of that commit. `A..B` is A and each first-parent commit up "
        "to B",
        Role.CIRCUMSTANCE,
        implied=WORKING_TREE,
        is_left_out=True,
        phrase=_BARE,
        phrase_without="the working tree",
    )
    workers: Axis[int] = Axis(
        Count(),
        1,
        "Data-parallel ranks, each with `batch_size` samples",
        Role.RESOURCE,
        applies=_is_local,
        implied=1,
    )
    parallelism: Axis[ParallelismName] = Axis(
        Choice(get_args(ParallelismName), {"fsdp2": "fsdp"}),
        "ddp",
        "For `train` with `workers`: `ddp` has the whole model on each rank, and `fsdp` a share",
        Role.NEVER_ASSUMED,
        applies=lambda config, model: _trains(config, model) and config.workers > 1,
        implied="ddp",
        follows=("workers",),
        phrase=_BARE,
    )


AXES = Config.axes
# These choose the worker, so no runtime has to list or apply them.
CHOOSING_AXES = ("model", "framework", "python", "revision")
ONE_RANK = {"workers": 1, "parallelism": None}  # as changes to a config


def as_a_step(config: Config) -> Config:
    """What each replica of a served case runs."""
    if config.mode != "serve":
        return config
    return config.changed(mode="inference", **dict.fromkeys(OF_THE_LOAD))


def axes_with(role: Role) -> tuple[str, ...]:
    return tuple(name for name, axis in AXES.items() if axis.has(role))
