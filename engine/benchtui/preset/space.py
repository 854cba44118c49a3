"""What a search tries on the axes that its preset leaves open. The first value is the plain one."""

import contextlib
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from benchtui.preset.libraries import missing_libraries
from benchtui.preset.models import builder_parameters, own_framework
from benchtui.preset.schema import Preset
from benchtui.spec.axes import RANDOM_DATA, Config, axes_with
from benchtui.spec.config import Role
from benchtui.spec.kinds import AUTO
from benchtui.spec.models import Model
from benchtui.spec.runtimes import RUNTIMES, runtimes_for
from benchtui.spec.support import obstacles
from benchtui.system import cuda_driver
from benchtui.system.limits import usable_cores

_BATCHES = {"cpu": [1, 8, 32], "cuda": [1, 8, 32, 128]}
_TRAINING_BATCHES = [8, 16, 32]
_CLIENTS = 8


def search_space(preset: Preset, model: Model) -> dict[str, list[Any]]:
    assert preset.tune is not None
    mode, device, goal = preset.matrix["mode"][0], preset.matrix["device"][0], preset.tune.goal
    on_a_gpu = device.startswith("cuda") or (
        device == AUTO and cuda_driver.device_uuid(0) is not None
    )
    cores, trains = preset.cores or usable_cores(), mode == "train"
    own = own_framework(model)
    graphs = [one.name for one in runtimes_for(model.kind) if one.runs_graphs and one.name != own]
    halves = ["fp16", "bf16"] if on_a_gpu else ["bf16"] if _cpu_has_bf16() else []
    has_data = preset.matrix["data"][0] != RANDOM_DATA or model.kind == "builder"
    quantized = ["int8", *(["int8-static"] if has_data else []), "int8-weights"]
    quantized += ["int4-weights"] if goal == "memory" or mode == "generate" else []
    has_weights = model.kind != "builder" and ("repo" in model.source or not model.is_catalogued)
    batches = _TRAINING_BATCHES if trains else _BATCHES["cuda" if on_a_gpu else "cpu"]
    compilers = ["compile", "xla", *(["compile-reduce-overhead"] if on_a_gpu else [])]
    runtimes = (RUNTIMES[name] for name in (own, *preset.matrix["framework"]) if name in RUNTIMES)
    executions = {one for runtime in runtimes for one in runtime.values("execution")}
    space: dict[str, list[Any]] = {
        "framework": [
            own,
            *(name for name in graphs if not on_a_gpu or "cuda" in RUNTIMES[name].values("device")),
        ],
        "execution": [AUTO, *(one for one in compilers if one in executions)],
        "precision": [
            "fp32",
            *(["tf32"] if on_a_gpu else []),
            *(f"amp-{one}" if trains else one for one in halves),
        ],
        "quantization": ["none", *([] if trains else quantized)],
        "checkpointing": [False, True],
        "memory_format": ["contiguous", *(["channels_last"] if trains else [])],
        "threads": [AUTO] if on_a_gpu or trains or mode == "serve" else [AUTO, max(1, cores // 2)],
        "replicas": [count for count in (1, 2, 4) if on_a_gpu or count <= cores],
        "batch_size": batches if goal == "throughput" or mode == "serve" else batches[:1],
        "weights": ["pretrained" if has_weights else AUTO],
        "concurrency": [_CLIENTS],
    }
    seen = builder_parameters(model)
    unseen = () if seen is None else {*axes_with(Role.OF_MODEL)} - seen
    return {k: v for k, v in space.items() if k in preset.open_axes and k not in unseen}


def may_run(config: Config, model: Model) -> bool:
    """A default space holds only what is installed, and known to work together."""
    return not any(chain(obstacles(config, model, (), runs_here=True), missing_libraries(config)))


@cache
def _cpu_has_bf16() -> bool:
    with contextlib.suppress(OSError):
        return "bf16" in Path("/proc/cpuinfo").read_text()
    return False
