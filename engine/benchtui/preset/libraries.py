"""The libraries that a case needs and this interpreter lacks, found without importing them."""

import importlib.util
from collections.abc import Iterator
from functools import cache

from benchtui.spec.axes import Config
from benchtui.spec.originals import is_quantized
from benchtui.spec.refusal import Unsupported
from benchtui.spec.runtimes import LORA_HINT, QUANTIZATION_HINT, RUNTIMES


def missing_libraries(config: Config) -> Iterator[Unsupported]:
    runtime = RUNTIMES[config.framework]
    if not is_installed(runtime.needs):
        yield Unsupported(f"{runtime.name} is not installed.", runtime.install_hint)
    if config.framework == "torch" and is_quantized(config) and not is_installed("torchao"):
        yield Unsupported("torchao is not installed.", QUANTIZATION_HINT)
    if config.framework == "torch" and config.adapter == "lora" and not is_installed("peft"):
        yield Unsupported("peft is not installed.", LORA_HINT)


@cache
def is_installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None
