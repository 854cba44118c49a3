"""The values of the `framework` axis. Each has a folder of that name in `worker/runtimes/`."""

from collections.abc import Container, Mapping
from dataclasses import dataclass

from benchtui.spec.kinds import AUTO
from benchtui.spec.models import SourceKind
from benchtui.spec.rules import ANY, SEVERAL, AllBut, Rule


@dataclass(frozen=True)
class Runtime:
    """What a runtime needs and what it can do, known without importing it."""

    name: str
    title: str
    needs: str  # the package that must be installed
    install_hint: str
    sources: tuple[SourceKind, ...]
    # The values that its worker applies, by axis. Any other is `unsupported`, but for the one that
    # a case has without the axis. For `execution` and `cache`, `auto` is the first.
    supports: Mapping[str, Container[object]]
    rules: tuple[Rule, ...] = ()
    aliases: tuple[str, ...] = ()
    # Their versions go on each result, and a template may import their modules ahead of a worker.
    libraries: tuple[str, ...] = ()
    runs_graphs: bool = False  # in ONNX, and so builds no model itself
    has_own_format: bool = False  # to which such a graph is converted

    def values(self, axis: str) -> tuple[str, ...]:
        """Empty unless they are listed one by one."""
        listed = self.supports.get(axis)
        return listed if isinstance(listed, tuple) else ()


OF_THE_LOAD = ("rate", "concurrency", "replicas")
_OF_FRAMEWORKS: Mapping[str, Container[object]] = {
    "device": (AUTO, "cpu", "cuda", "mps", "xpu", "tpu"),
    "mode": ("inference", "train", "generate", "load", "serve"),
    "precision": ("fp32", "tf32", "fp16", "bf16", "amp-fp16", "amp-bf16"),
    "weights": ("random", "pretrained"),
    "head": (AUTO, "none"),
    "optimizer": ("none", "sgd", "adamw"),
    **dict.fromkeys(("batch_size", "sequence_length", "image_size", "threads", "workers"), ANY),
    **dict.fromkeys(("task", "cache_segment", "new_tokens", "max_cache_length"), ANY),
    **dict.fromkeys(("attention", "options", "data", "data_column"), ANY),
    "padding": ("longest", "max", "sorted"),
    "adapter": ("none", "lora"),
    **dict.fromkeys(("accumulation", "adapter_rank", *OF_THE_LOAD), ANY),
}
QUANTIZED = AllBut("none")
EXTRA_HINT = "Install the extra from benchtui's folder: pip install '.[{}]'"
QUANTIZATION_HINT, LORA_HINT = EXTRA_HINT.format("quantization"), EXTRA_HINT.format("lora")

_COMPILED = ("compile", "compile-reduce-overhead", "compile-max-autotune")

_TORCH = Runtime(
    "torch",
    "torch",
    needs="torch",
    install_hint="Install it there: pip install torch transformers timm",
    aliases=("pytorch", "pt"),
    libraries=("torch", "torchvision", "torch_xla", "transformers", "timm", "torchao", "peft"),
    sources=("transformers", "ebert", "timm", "builder"),
    supports={
        **_OF_FRAMEWORKS,
        "execution": ("eager", *_COMPILED, "export", "aot", "torchscript"),
        "quantization": ("none", "int8", "int8-weights", "int4-weights"),
        "cache": ("dynamic", "static", "none"),
        **dict.fromkeys(("inputs", "audio_seconds", "checkpointing"), ANY),
        "memory_format": ("contiguous", "channels_last"),
        "parallelism": ("ddp", "fsdp"),
    },
    rules=(
        Rule(
            {"mode": ["generate"], "execution": ["export", "aot", "torchscript"]},
            "{execution} captures one forward pass, not a decoding loop.",
            "Use eager or compile.",
        ),
        Rule(
            {"execution": ["aot"], "mode": ["train"]},
            "aot compiles the forward pass alone.",
            "Use compile.",
        ),
        Rule(
            {"execution": ["aot"], "precision": ["amp-fp16", "amp-bf16"]},
            "An aot package has no autocast.",
            "Use fp16 or bf16.",
        ),
        Rule(
            {"execution": ["aot"], "workers": SEVERAL},
            "An aot package is built for one device.",
            "Use workers = 1, or compile.",
        ),
        Rule(
            {"execution": ["aot"], "device": ["tpu"]},
            "aot is a mode of Inductor.",
            "Use compile on a TPU.",
        ),
        Rule(
            {"quantization": ["int8-static"]},
            "On torch, benchtui has no recipe for static int8.",
            'Use quantization = "int8", or framework = "onnxruntime" or "openvino".',
        ),
        Rule(
            {"quantization": QUANTIZED, "mode": ["train"], "adapter": ["none"]},
            "Quantised weights have no gradients to train them with.",
            'Use adapter = "lora", or inference or generate.',
        ),
        Rule(
            {"quantization": ["int8"], "adapter": ["lora"]},
            "No gradient passes through quantised activations.",
            "Under LoRA, use int8-weights or int4-weights.",
        ),
        Rule(
            {"quantization": ["int8-weights"], "parallelism": ["fsdp"]},
            "FSDP cannot gather torchao's int8 weights.",
            "Use int4-weights, or ddp.",
        ),
        Rule(
            {"checkpointing": [True], "execution": ["export", "torchscript"]},
            "{execution} captures the forward pass without its checkpoints.",
            "Use eager or compile.",
        ),
        Rule(
            {"parallelism": ["fsdp"], "execution": ["export", "torchscript", *_COMPILED[1:]]},
            "{execution} cannot hold FSDP's gathering of the weights.",
            "Use eager or compile.",
        ),
        Rule(
            {"accumulation": SEVERAL, "device": ["cuda"], "execution": _COMPILED[1:]},
            "{execution} replays CUDA graphs, and each replay would overwrite the gradients.",
            "Use compile.",
        ),
        Rule(
            {"memory_format": ["channels_last"], "execution": ["aot"]},
            "An aot package chooses its own layouts.",
            "Leave memory_format out.",
        ),
        Rule(
            {"quantization": QUANTIZED, "mode": ["load"]},
            "torch quantises a model after loading it, so this would time the quantising.",
            "Save the quantised model and load it with hf:./folder, or use onnxruntime.",
        ),
        Rule(
            {"quantization": QUANTIZED, "precision": ["amp-fp16", "amp-bf16"], "adapter": ["none"]},
            "Quantised layers do not follow autocast.",
            "Use fp16 or bf16.",
        ),
        Rule(
            {"quantization": QUANTIZED, "device": ["mps", "xpu", "tpu"]},
            "benchtui quantises on cpu and cuda, not on {device}.",
            'Use device = "cpu".',
        ),
        Rule(
            {"execution": _COMPILED, "new_tokens": [1]},
            "Only the steps after the first token are compiled.",
            "Raise new_tokens.",
        ),
        Rule(
            {"device": ["cuda"], "execution": _COMPILED[1:], "cache": ["dynamic"]},
            "{execution} replays CUDA graphs, and each replay would overwrite a dynamic cache.",
            'Use cache = "static".',
        ),
        Rule(
            {"device": ["tpu"], "execution": _COMPILED[1:]},
            "{execution} is a mode of Inductor.",
            "Use compile on a TPU.",
        ),
        Rule(
            {"execution": ["torchscript"]},
            "torch {version} no longer has TorchScript.",
            "Use export or compile, or name an interpreter with an older torch in `python`.",
            since=(2, 16),
        ),
        Rule(
            {"source": ["timm"], "attention": AllBut(AUTO, "sdpa", "eager")},
            "timm has no {attention} attention.",
            "Use sdpa or eager.",
        ),
    ),
)

_TENSORFLOW = Runtime(
    "tensorflow",
    "TensorFlow",
    needs="tensorflow",
    install_hint=EXTRA_HINT.format("tensorflow"),
    aliases=("tf",),
    libraries=("tensorflow", "keras", "keras_hub"),
    sources=("transformers", "ebert", "timm", "keras", "builder"),
    supports={
        **_OF_FRAMEWORKS,
        "execution": ("graph", "eager", "xla"),
        "cache": ("static", "none"),
    },
    rules=(
        Rule(
            {"checkpointing": [True]},
            "tf.recompute_grad draws dropout's masks anew, which makes the gradients wrong.",
            'Use framework = "torch".',
        ),
        Rule(
            {"memory_format": ["channels_last"]},
            "A Keras model has its channels last already.",
            "Leave memory_format out.",
        ),
        Rule(
            {"accumulation": SEVERAL, "optimizer": ["none"], "source": AllBut("builder")},
            "On TensorFlow it is the optimizer that adds up the gradients.",
            "Use sgd or adamw.",
        ),
        Rule(
            {"adapter": ["lora"], "mode": ["generate"]},
            "On TensorFlow, LoRA runs in inference and train.",
            'Use framework = "torch".',
        ),
        Rule(
            {"cache": ["dynamic"]},
            "keras-hub's attention layers have no cache that grows.",
            'Use cache = "static" or "none".',
        ),
        Rule(
            {"source": ["timm"], "is_catalogued": [False]},
            "A timm: model runs on torch.",
            'Use framework = "torch". Or try a keras: model.',
        ),
        Rule(
            {"source": AllBut("builder"), "attention": AllBut(AUTO, "eager")},
            "Keras has no {attention} attention on TensorFlow, only plain matrix products.",
            'Use attention = "eager", or leave it out.',
            if_used="attention",
        ),
        Rule(
            {"mode": ["train"], "precision": ["bf16"], "workers": SEVERAL},
            "TensorFlow cannot average bf16 gradients.",
            "Use amp-bf16.",
        ),
        Rule(
            {"device": ["tpu"], "execution": AllBut("xla")},
            "A TPU runs only programs compiled by XLA.",
            'Use execution = "xla".',
        ),
        Rule(
            {"device": ["tpu"], "precision": ["fp16", "amp-fp16"]},
            "A TPU has no fp16 hardware.",
            "Use bf16 or amp-bf16.",
        ),
    ),
)

_OF_GRAPHS: Mapping[str, Container[object]] = {
    "mode": ("inference", "load", "serve"),
    "execution": ("graph",),
    "quantization": ("none", "int8", "int8-static", "int8-weights", "int4-weights"),
    **{axis: _OF_FRAMEWORKS[axis] for axis in ("weights", "head", "padding")},
    **dict.fromkeys(("batch_size", "sequence_length", "image_size", "threads"), ANY),
    **dict.fromkeys(("task", "cache_segment", "inputs", "audio_seconds"), ANY),
    **dict.fromkeys(("attention", "options", "data", "data_column", *OF_THE_LOAD), ANY),
}
_GRAPH_SOURCES: tuple[SourceKind, ...] = (*_TENSORFLOW.sources, "onnx")
_GRAPH_RULES = (
    Rule(
        {"mode": ["train", "generate"]},
        "This runtime runs one forward pass of a converted model, so it cannot {mode}.",
        "Use inference, serve or load. Or use torch, which also generates with quantised weights.",
    ),
    Rule(
        {"source": ["onnx"], "weights": ["random"]},
        "An ONNX file runs with the weights that it holds.",
        "Leave weights out.",
    ),
)

_ONNXRUNTIME = Runtime(
    "onnxruntime",
    "ONNX Runtime",
    needs="onnxruntime",
    install_hint=EXTRA_HINT.format("onnx"),
    aliases=("ort", "onnx"),
    libraries=("onnxruntime", "onnx"),
    runs_graphs=True,
    sources=_GRAPH_SOURCES,
    supports={
        **_OF_GRAPHS,
        "device": (AUTO, "cpu", "cuda"),
        "precision": ("fp32", "tf32", "fp16"),
    },
    rules=(
        *_GRAPH_RULES,
        Rule(
            {"device": ["cpu"], "precision": ["fp16"]},
            "On a CPU, ONNX Runtime casts fp16 to fp32 and computes in that.",
            "Use fp32, a quantization, or a GPU.",
        ),
        Rule(
            {"quantization": QUANTIZED, "precision": ["fp16"]},
            "ONNX Runtime's quantisers take a model in fp32.",
            "Use fp32, or leave quantization out.",
        ),
    ),
)

_OPENVINO = Runtime(
    "openvino",
    "OpenVINO",
    needs="openvino",
    install_hint=EXTRA_HINT.format("openvino"),
    aliases=("ov",),
    libraries=("openvino", "nncf"),
    runs_graphs=True,
    has_own_format=True,
    sources=_GRAPH_SOURCES,
    supports={**_OF_GRAPHS, "device": (AUTO, "cpu"), "precision": ("fp32", "fp16", "bf16")},
    rules=_GRAPH_RULES,
)

# `auto` is the first that takes the model's source.
RUNTIMES = {
    runtime.name: runtime
    for runtime in (
        _TORCH,
        _TENSORFLOW,
        _ONNXRUNTIME,
        _OPENVINO,
    )
}

LIBRARIES = (*dict.fromkeys(name for one in RUNTIMES.values() for name in one.libraries), "numpy")


# Those that build models, and have the modes and the clocks that the self-test checks.
FRAMEWORKS = [name for name, runtime in RUNTIMES.items() if not runtime.runs_graphs]


def runtimes_for(source: SourceKind) -> list[Runtime]:
    return [runtime for runtime in RUNTIMES.values() if source in runtime.sources]
