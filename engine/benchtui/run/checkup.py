"""What can run on this machine, and what would make its timings noisy."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from benchtui.limits import available_memory_bytes, usable_cores
from benchtui.preset.axes import EXECUTIONS
from benchtui.preset.support import is_installed
from benchtui.run.output_tail import redact
from benchtui.run.telemetry import nvml
from benchtui.run.templates import START_SCRIPT, worker_environment
from benchtui.worker.backends import INSTALL_HINTS

_PROBE_TIMEOUT_S = 180
_LOAD_WINDOW_S = 0.5
_BUSY_PERCENT = 10
_CPU0 = Path("/sys/devices/system/cpu/cpu0")
_GPU_REMEDIES = {
    "torch": "Install a CUDA build of torch that suits the driver.",
    "tensorflow": "pip install 'tensorflow[and-cuda]', best in an environment of its own, "
    "and name it in the `python` axis.",
}


@dataclass(frozen=True)
class Finding:
    summary: str
    remedy: str | None = None  # None when all is well


@dataclass(frozen=True)
class FrameworkReport:
    name: str
    versions: dict[str, str] = field(default_factory=dict)
    devices: dict[str, str] = field(default_factory=dict)  # names, by `device` value
    problem: Finding | None = None


def probe_frameworks() -> list[FrameworkReport]:
    """Asks each framework what it sees, in a process of its own."""
    with ThreadPoolExecutor() as pool:
        return list(pool.map(_probe, EXECUTIONS))


def framework_findings(reports: list[FrameworkReport]) -> Iterator[Finding]:
    for report in reports:
        if report.problem:
            yield report.problem
        elif nvml.visible_cards() and "cuda:0" not in report.devices:
            yield Finding(f"{report.name} cannot see the GPUs.", _GPU_REMEDIES[report.name])


def noise_findings() -> list[Finding]:
    """Call it before starting anything, or our own work would count as load."""
    return [*_load(), *_memory(), *_power(), *_gpus(), *_variables()]


def _probe(name: str) -> FrameworkReport:
    if not is_installed(name):
        return FrameworkReport(
            name, problem=Finding(f"{name} is not installed.", INSTALL_HINTS[name])
        )
    answer, theirs = os.pipe()
    with os.fdopen(answer) as pipe:
        try:
            done = subprocess.run(
                [sys.executable, START_SCRIPT, "probe", name, str(theirs)],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                pass_fds=[theirs],
                env=worker_environment(),
                timeout=_PROBE_TIMEOUT_S,
            )
        except subprocess.TimeoutExpired:
            hung = Finding(
                f"{name} hung while looking for devices.", "Check the driver: nvidia-smi"
            )
            return FrameworkReport(name, problem=hung)
        finally:
            os.close(theirs)
        if done.returncode == 0:
            return FrameworkReport(name, **json.load(pipe))
    last_words = redact(done.stderr.decode(errors="replace")).strip().rpartition("\n")[2]
    return FrameworkReport(name, problem=Finding(f"{name} fails: {last_words}", "Reinstall it."))


def _load() -> Iterator[Finding]:
    times = psutil.cpu_times_percent(_LOAD_WINDOW_S)
    stolen = getattr(times, "steal", 0.0)
    busy = times.user + times.nice + times.system
    remedy = "Stop that work before measuring. `top` shows what it is."
    yield Finding(f"The CPU is {busy:.0f}% busy.", remedy if busy > _BUSY_PERCENT else None)
    if stolen > _BUSY_PERCENT / 5:
        yield Finding(
            f"Other virtual machines take {stolen:.0f}% of the CPU.",
            "Use [compare], which cancels such drift, or a dedicated machine.",
        )
    if usable_cores() < (physical := psutil.cpu_count(logical=False) or 0):
        yield Finding(f"This process may use {usable_cores()} of the {physical} cores.")


def _memory() -> Iterator[Finding]:
    free_gib = available_memory_bytes() / 2**30
    remedy = "Close other programs, or raise the container's limit."
    yield Finding(f"{free_gib:.1f} GiB of memory is available.", remedy if free_gib < 2 else None)
    if (swapped_gib := psutil.swap_memory().used / 2**30) > 0.5:
        yield Finding(
            f"{swapped_gib:.1f} GiB is swapped out.",
            "Free some memory, and watch the results for the swapping warning.",
        )


def _power() -> Iterator[Finding]:
    governor_file = _CPU0 / "cpufreq/scaling_governor"
    if os.access(governor_file, os.R_OK):
        governor = governor_file.read_text().strip()
        remedy = "The clock will drift. Run: sudo cpupower frequency-set -g performance"
        yield Finding(
            f"The CPU governor is {governor}.", None if governor == "performance" else remedy
        )
    battery = psutil.sensors_battery() if hasattr(psutil, "sensors_battery") else None
    if battery is not None and battery.power_plugged is False:
        yield Finding("The machine is on battery.", "Plug it in.")


def _gpus() -> Iterator[Finding]:
    if problem := nvml.problem():
        # With no library at all there is simply no NVIDIA GPU, which is not a fault.
        remedy = None if "Not Found" in problem else "Check the driver: nvidia-smi"
        yield Finding(f"There is no NVIDIA telemetry: {problem}.", remedy)
    if nvml.all_cards() and not nvml.visible_cards():
        yield Finding("CUDA_VISIBLE_DEVICES hides every GPU.", "Unset it, or list a card in it.")
    for index, card in enumerate(nvml.visible_cards()):
        reading = card.read()
        if reading.other_processes or (reading.utilization_percent or 0) > _BUSY_PERCENT:
            yield Finding(f"cuda:{index} is in use.", "Wait for it, or choose another device.")
        elif not reading.throttling:
            yield Finding(f"cuda:{index} shows no other user and no throttling.")
        if reading.throttling:
            yield Finding(
                f"cuda:{index} is throttled ({', '.join(reading.throttling)}).",
                "Check its cooling and power limit.",
            )


def _variables() -> Iterator[Finding]:
    effects = {
        "CUDA_LAUNCH_BLOCKING": "makes every kernel wait",
        "TORCH_COMPILE_DISABLE": "turns torch.compile off",
        "TORCHDYNAMO_DISABLE": "turns torch.compile off",
    }
    for name, effect in effects.items():
        if os.environ.get(name) == "1":
            yield Finding(f"{name} {effect}.", "Unset it.")
    if "NVIDIA_TF32_OVERRIDE" in os.environ:
        yield Finding("NVIDIA_TF32_OVERRIDE overrules the precision axis.", "Unset it.")
