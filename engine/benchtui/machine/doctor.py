"""What can run on this machine, and what would make its timings noisy."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import psutil

from benchtui.machine.telemetry import nvml
from benchtui.preset.libraries import is_installed
from benchtui.preset.plugins import plugins
from benchtui.preset.secrets import redact
from benchtui.spec.runtimes import RUNTIMES
from benchtui.system.interpreters import worker_command, worker_environment
from benchtui.system.limits import available_memory_bytes, usable_cores

_PROBE_TIMEOUT_S = 180
_LOAD_WINDOW_S = 0.5
_GLANCE_S = 0.2
_BUSY_PERCENT = 10
_CPU0 = Path("/sys/devices/system/cpu/cpu0")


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


@dataclass(frozen=True)
class Device:
    id: str  # its value of the `device` axis
    name: str | None = None
    used_bytes: int | None = None
    total_bytes: int | None = None
    busy_percent: float | None = None
    temperature_c: int | None = None
    power_w: float | None = None
    other_processes: int | None = None


def read_devices() -> list[Device]:
    """The CPU and each NVIDIA card as they are now. The first call may wait for the driver."""
    total = psutil.virtual_memory().total
    busy = psutil.cpu_percent(_GLANCE_S)
    cores = "1 core" if usable_cores() == 1 else f"{usable_cores()} cores"
    devices = [Device("cpu", cores, total - available_memory_bytes(), total, busy)]
    for index, card in enumerate(nvml.visible_cards()):
        now = card.read()
        load = now.utilization_percent, now.temperature_c, now.power_w, now.other_processes
        devices.append(Device(f"cuda:{index}", card.name, now.used_bytes, now.total_bytes, *load))
    return devices


def probe_frameworks(give_up: threading.Event | None = None) -> list[FrameworkReport]:
    """Asks each framework what it sees, in a process of its own. `give_up` kills those."""
    with ThreadPoolExecutor() as pool:
        return list(
            pool.map(partial(probe_framework, give_up=give_up or threading.Event()), RUNTIMES)
        )


def framework_findings(reports: list[FrameworkReport]) -> Iterator[Finding]:
    for report in reports:
        if report.problem:
            yield report.problem
        elif _should_see_gpus(report.name) and "cuda:0" not in report.devices:
            yield Finding(f"{report.name} cannot see the GPUs.", "Check the driver: nvidia-smi")
    for plugin in plugins().values():
        said = f"{plugin.package} adds {plugin.prefix}: models. {plugin.problem or ''}".strip()
        yield Finding(said, plugin.problem and "Upgrade or uninstall it.")


def noise_findings() -> list[Finding]:
    """Call it before starting anything, or our own work would count as load."""
    return [*_load(), *_memory(), *_power(), *_gpus(), *_variables()]


def probe_framework(name: str, give_up: threading.Event) -> FrameworkReport:
    if not is_installed(RUNTIMES[name].needs):
        return FrameworkReport(
            name, problem=Finding(f"{name} is not installed.", RUNTIMES[name].install_hint)
        )
    with tempfile.TemporaryFile() as answer, tempfile.TemporaryFile() as errors:
        probe = subprocess.Popen(
            worker_command(sys.executable, "probe", name, answer.fileno()),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            pass_fds=[answer.fileno()],
            env=worker_environment(),
        )
        deadline = time.monotonic() + _PROBE_TIMEOUT_S
        while probe.poll() is None:
            if give_up.wait(0.1) or time.monotonic() > deadline:
                probe.kill()
                with contextlib.suppress(subprocess.TimeoutExpired):  # stuck in the driver
                    probe.wait(1)
                hung = f"{name} hung while looking for devices."
                return FrameworkReport(name, problem=Finding(hung, "Check the driver: nvidia-smi"))
        answer.seek(0)
        errors.seek(0)
        if probe.returncode == 0:
            said = json.load(answer)
            problem = said["problem"] and Finding(*said["problem"])
            return FrameworkReport(name, said["versions"], said["devices"], problem)
        last_words = redact(errors.read().decode(errors="replace")).strip().rpartition("\n")[2]
    return FrameworkReport(name, problem=Finding(f"{name} fails: {last_words}", "Reinstall it."))


def _should_see_gpus(framework: str) -> bool:
    return "cuda" in RUNTIMES[framework].values("device") and bool(nvml.visible_cards())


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
