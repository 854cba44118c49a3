"""Cases that are known not to run, without importing a framework or anyone's code."""

import importlib.util
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from benchtui.preset.axes import EXECUTIONS
from benchtui.preset.cases import Case
from benchtui.preset.models import builder_parameters
from benchtui.preset.values import either
from benchtui.worker import cuda_driver
from benchtui.worker.backends import INSTALL_HINTS
from benchtui.worker.builder import MODEL_AXES, unseen_request
from benchtui.worker.device_choice import ranks_unsupported
from benchtui.worker.refusal import Unsupported

_NO_COLLECTIVE = ("tensorflow", "train", "bf16")


def known_obstacle(case: Case) -> Unsupported | None:
    checks = (_of_framework, _of_mode, _of_model, _of_machine)
    return next((obstacle for check in checks for obstacle in check(case)), None)


def _of_framework(case: Case) -> Iterator[Unsupported]:
    framework, model = case.config["framework"], case.model
    use_torch = 'Use framework = "torch".'
    if framework == "torch" and model.kind == "keras":
        yield Unsupported("A keras: model runs on TensorFlow.", 'Use framework = "tensorflow".')
    if framework == "tensorflow" and model.entry and model.entry.torch_only:
        yield Unsupported(model.entry.torch_only, use_torch)
    if framework == "tensorflow" and model.kind == "timm" and not model.entry:
        yield Unsupported("A timm: model runs on torch.", f"{use_torch} Or try a keras: model.")
    execution = case.config.get("execution")
    if execution and execution not in EXECUTIONS[framework]:
        yield Unsupported(
            f"{framework} has no {execution} execution.", f"Use {either(EXECUTIONS[framework])}."
        )


def _of_mode(case: Case) -> Iterator[Unsupported]:
    config, model = case.config, case.model
    if model.kind == "builder" and config["mode"] in ("generate", "load"):
        yield Unsupported(
            f"A builder has no {config['mode']} mode.",
            "Return a function that does that work, and time it with inference. "
            "Or save the model and use hf:./folder.",
        )
    if config["mode"] == "generate":
        if model.family in ("encoder", "vision"):
            yield Unsupported(
                f"{model.name} is not a decoder, so it cannot generate.",
                "Use inference, or a model such as gpt2 or t5-small.",
            )
        if config["head"] == "none":
            yield Unsupported("A bare backbone cannot choose tokens.", 'Use head = "auto".')
        if config["execution"] in ("export", "torchscript"):
            yield Unsupported(
                f"{config['execution']} captures one forward pass, not a decoding loop.",
                "Use eager or compile.",
            )
    if config["mode"] == "load" and config["weights"] == "random":
        yield Unsupported("Random weights have no file to load.", 'Use weights = "pretrained".')
    if config["workers"] > 1:
        if config["mode"] == "load":
            yield Unsupported("A load has no batch for ranks to work on.", "Use workers = 1.")
        if config["device"] in ("mps", "xpu", "tpu"):
            yield ranks_unsupported(config["device"])
        if (config["framework"], config["mode"], config["precision"]) == _NO_COLLECTIVE:
            yield Unsupported("TensorFlow cannot average bf16 gradients.", "Use amp-bf16.")


def _of_model(case: Case) -> Iterator[Unsupported]:
    config, model = case.config, case.model
    if model.entry and not model.entry.repo and config["weights"] == "pretrained":
        yield Unsupported(
            f"{model.name} has no published weights.", "Use random weights, or a hub model."
        )
    if ("task" in config or model.kind == "ebert") and config.get("sequence_length") == 1:
        yield Unsupported("Two segments need at least two tokens.", "Raise sequence_length.")
    if (parameters := builder_parameters(model)) is not None:
        for axis in MODEL_AXES:
            if axis in config and axis not in parameters:
                yield unseen_request(model.source["name"], axis, config[axis])


def _of_machine(case: Case) -> Iterator[Unsupported]:
    config = case.config
    if "python" not in config and not is_installed(config["framework"]):
        yield Unsupported(
            f"{config['framework']} is not installed.", INSTALL_HINTS[config["framework"]]
        )
    doctor = "`benchtui doctor` lists the devices."
    if config["device"].startswith("cuda") and not _has_gpu_driver():
        yield Unsupported("This machine has no NVIDIA driver, and so no cuda device.", doctor)
    if config["device"] == "mps" and sys.platform != "darwin":
        yield Unsupported("mps is the GPU of a Mac with Apple silicon.", doctor)
    if config["precision"] == "tf32" and config["device"] in ("cpu", "mps", "tpu"):
        yield Unsupported(f"{config['device']} has no TF32.", "Use fp32, or an NVIDIA GPU.")


@cache
def is_installed(framework: str) -> bool:
    return importlib.util.find_spec(framework) is not None


@cache
def _has_gpu_driver() -> bool:
    # ROCm builds of both frameworks call an AMD card cuda too.
    return cuda_driver.is_installed() or Path("/dev/kfd").exists()
