"""What an optimum-benchmark config says of a case and its machine."""

from typing import Any

from msgspec import Struct, field

from benchtui.results.importing.imported_run import LARGEST, hub_model, our_spelling
from benchtui.results.session.environment import Environment, Gpu
from benchtui.spec.kinds import image_size_of

_DEFAULT_NEW_TOKENS = 100
# Its configs hold a sequence_length whatever the task, and these tasks do not read it.
_WITHOUT_TEXT = ("image-classification", "segmentation", "object-detection", "text-to-image")


class _Backend(Struct):
    name: str | None = None
    version: str | None = None
    model: str | None = None
    library: str | None = None
    task: str | None = None
    device: str | None = None
    no_weights: bool | None = None
    intra_op_num_threads: int | None = None
    torch_dtype: str | None = None
    autocast_enabled: bool | None = None
    autocast_dtype: str | None = None
    torch_compile: bool | None = None
    torch_compile_config: dict[str, Any] | None = None
    attn_implementation: str | None = None
    cache_implementation: str | None = None
    allow_tf32: bool | None = None
    dtype: str | None = None


class _Shapes(Struct):
    batch_size: int | None = None
    sequence_length: int | None = None
    height: int | None = None
    width: int | None = None


class _Generating(Struct):
    max_new_tokens: int | None = None
    cache_implementation: str | None = None
    use_cache: bool = True


class _Training(Struct):
    per_device_train_batch_size: int | None = None
    gradient_accumulation_steps: int | None = None
    gradient_checkpointing: bool | None = None
    fp16: bool | None = None
    bf16: bool | None = None
    torch_compile: bool | None = None


class _Scenario(Struct):
    input_shapes: _Shapes | None = None
    dataset_shapes: _Shapes | None = None
    new_tokens: int | None = None
    generate_kwargs: _Generating | None = None
    training_arguments: _Training | None = None


class _Launcher(Struct):
    nproc_per_node: int | None = None


class BenchmarkConfig(Struct):
    backend: _Backend = field(default_factory=_Backend)
    scenario: _Scenario = field(default_factory=_Scenario)
    launcher: _Launcher | None = None
    environment: dict[str, Any] | None = None

    @property
    def gpu(self) -> str | None:
        names = {gpu.name for gpu in environment_of(self).gpus}
        return names.pop() if len(names) == 1 else None


def axes_of(config: BenchmarkConfig, mode: str) -> dict[str, Any]:
    """Its `options` are only what is left over where an axis cannot hold a setting whole."""
    backend, scenario = config.backend, config.scenario
    shapes = (scenario.dataset_shapes if mode == "train" else scenario.input_shapes) or _Shapes()
    model = backend.model and hub_model(backend.model)
    if backend.model and backend.library == "timm":
        model = f"timm:{backend.model.removeprefix('timm/').lower()}"
    has_text = not (backend.task or "").endswith(_WITHOUT_TEXT)
    options: dict[str, Any] = {}
    image_size = (
        image_size_of(shapes.height, shapes.width) if shapes.height and shapes.width else None
    )
    if image_size is None and shapes.height != shapes.width:
        options |= {"height": shapes.height, "width": shapes.width}
    axes = {
        "model": model,
        "framework": our_spelling("framework", backend.name),
        "device": our_spelling("device", backend.device),
        "batch_size": shapes.batch_size,
        "sequence_length": shapes.sequence_length if has_text else None,
        "image_size": image_size,
        "threads": our_spelling("threads", backend.intra_op_num_threads),
        "weights": {True: "random", False: "pretrained", None: None}[backend.no_weights],
        "head": "none" if backend.task == "feature-extraction" else None,
        "attention": backend.attn_implementation,
        "workers": config.launcher and config.launcher.nproc_per_node,
    }
    training = (mode == "train" and scenario.training_arguments) or _Training()
    stored = our_spelling("precision", backend.torch_dtype or backend.dtype)
    axes["precision"] = _precision(backend, training, stored)
    if stored not in (None, "fp32", axes["precision"]):
        options["torch_dtype"] = stored
    if axes["framework"] == "torch":
        axes["execution"] = "compile" if training.torch_compile else _execution(backend)
    if mode == "generate":
        asked = scenario.generate_kwargs or _Generating()
        axes["new_tokens"] = asked.max_new_tokens or scenario.new_tokens or _DEFAULT_NEW_TOKENS
        cache = asked.cache_implementation or backend.cache_implementation
        axes["cache"] = cache if asked.use_cache else "none"
    if mode == "train" and scenario.training_arguments:
        axes["batch_size"] = training.per_device_train_batch_size
        if training.gradient_checkpointing:
            axes["checkpointing"] = True
        if (training.gradient_accumulation_steps or 1) > 1:
            axes["accumulation"] = training.gradient_accumulation_steps
    return {**axes, "options": options}


def environment_of(config: BenchmarkConfig) -> Environment:
    recorded = config.environment or {}

    def text(name: str) -> str | None:
        return recorded[name].strip() or None if isinstance(recorded.get(name), str) else None

    def amount(name: str, scale: float) -> int | None:
        value = recorded.get(name)
        return round(value * scale) if isinstance(value, int | float) and value < LARGEST else None

    names = recorded["gpu"] if isinstance(recorded.get("gpu"), list) else []
    # Whatever its name says, this is in bytes, and it is the sum over the cards.
    each = amount("gpu_vram_mb", 1 / len(names)) if len(set(map(str, names))) == 1 else None
    versions = {
        key.removesuffix("_version"): text(key) for key in recorded if key.endswith("_version")
    }
    versions[our_spelling("framework", config.backend.name)] = config.backend.version
    python = versions.pop("python", None)
    return Environment(
        cpu=text("cpu"),
        memory_bytes=amount("cpu_ram_mb", 1e6),
        gpus=[Gpu(name=str(name), memory_bytes=each) for name in names],
        os=text("platform") or text("system"),
        python=python,
        libraries={name: version for name, version in versions.items() if name and version},
    )


def _execution(backend: _Backend) -> str | None:
    if not backend.torch_compile:
        return None if backend.torch_compile is None else "eager"
    mode = (backend.torch_compile_config or {}).get("mode")
    return "compile" if mode in (None, "default") else f"compile-{mode}"


def _precision(backend: _Backend, training: _Training, stored: str | None) -> str | None:
    """The precision, or None where it is left to the library, whose default has changed."""
    if training.fp16 or training.bf16:
        return "amp-fp16" if training.fp16 else "amp-bf16"
    if backend.autocast_enabled:
        return f"amp-{our_spelling('precision', backend.autocast_dtype) or 'default'}"
    return "tf32" if backend.allow_tf32 and stored in (None, "fp32") else stored
