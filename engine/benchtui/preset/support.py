"""Cases that are known not to run, without importing a framework or anyone's code."""

import itertools
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from benchtui.preset.cases import Case
from benchtui.preset.libraries import missing_libraries
from benchtui.preset.models import builder_parameters
from benchtui.preset.schema import Preset
from benchtui.spec.axes import AXES, Config
from benchtui.spec.config import Role
from benchtui.spec.kinds import HIGHEST
from benchtui.spec.phrases import either
from benchtui.spec.refusal import Unsupported
from benchtui.spec.support import obstacles, unseen_request
from benchtui.system import cuda_driver


def known_obstacles(preset: Preset, cases: Iterable[Case]) -> dict[str, Unsupported]:
    """By case id."""
    return {case.id: found for case in cases if (found := known_obstacle(preset, case))}


def known_obstacle(preset: Preset, case: Case) -> Unsupported | None:
    if case.config.mode == "serve" and (found := next(_of_a_load(preset, case), None)):
        return found
    if case.model.is_remote:
        return next(obstacles(case.config, case.model, (), runs_here=False), None)
    # Nothing is assumed of a named interpreter's libraries.
    is_ours = preset.runs_here and not case.config.has(Config.python)
    used = AXES if case.model.is_catalogued else ()
    each = itertools.chain(
        obstacles(case.config, case.model, used, runs_here=is_ours),
        _of_builder(case),
        missing_libraries(case.config) if is_ours else (),
        estimate_obstacles(case.config) if preset.fit else (),
        _of_device(case.config.device) if preset.runs_here and not preset.fit else (),
    )
    return next(each, None)


def _of_a_load(preset: Preset, case: Case) -> Iterator[Unsupported]:
    if preset.fit:
        yield Unsupported("An estimate is of one step, and not of a load.", "Use inference.")
    if case.model.is_remote and not preset.runs_here:
        yield Unsupported("A server's load needs no job.", "Leave [slurm] out.")
    if (preset.compare or preset.tune) and case.config.rate == HIGHEST:
        yield Unsupported(
            "Latencies at two different rates cannot be compared.",
            "Give one rate, or use `benchtui run` with nothing compared.",
        )


def _of_builder(case: Case) -> Iterator[Unsupported]:
    if (parameters := builder_parameters(case.model)) is not None:
        for name, value in case.config.table.items():
            if AXES[name].has(Role.OF_MODEL) and name not in parameters:
                yield unseen_request(case.model.source["name"], name, value)


def estimate_obstacles(config: Config) -> Iterator[Unsupported]:
    allowed = {
        "framework": ("torch",),
        "mode": ("inference", "train", "generate"),
        "execution": ("eager",),
        "device": ("auto", "cpu", "cuda"),
    }
    for name, values in allowed.items():
        if (value := config.table[name].partition(":")[0]) not in values:
            yield Unsupported(
                f"An estimate follows torch's eager step, and cannot tell the memory with {name} = "
                f"{value}.",
                f"Use {either(values)}, or measure it with `benchtui run`.",
            )
            return
    if config.has(Config.data):
        hint = "Leave data out, and set sequence_length to that of the longest item."
        yield Unsupported("An estimate is for one size of batch, and data has many.", hint)


def _of_device(device: str) -> Iterator[Unsupported]:
    doctor = "`benchtui doctor` lists the devices."
    if device.startswith("cuda") and not _has_gpu_driver():
        yield Unsupported("This machine has no NVIDIA driver, and so no cuda device.", doctor)
    if device == "mps" and sys.platform != "darwin":
        yield Unsupported("mps is the GPU of a Mac with Apple silicon.", doctor)


@cache
def _has_gpu_driver() -> bool:
    # ROCm builds of both frameworks call an AMD card cuda too.
    return cuda_driver.is_installed() or Path("/dev/kfd").exists()
