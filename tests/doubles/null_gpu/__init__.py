"""A stand-in for an NVIDIA GPU, on which torch's real CUDA code runs.

Dispatch, the caching allocator, Inductor, Triton's compiler, CUDA graphs and the profiler are
torch's own. Kernels take a set time and compute nothing. So it checks statuses, waiting, counts
and bytes, and never values or a card's speed.

    PYTHONPATH=tests python -m doubles.null_gpu benchtui run quickstart
"""

import os
from dataclasses import asdict, dataclass
from pathlib import Path

CARD_NAME = "Null GPU"
CONTEXT_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Settings:
    """A process keeps those that held when it started CUDA. NVML's always follow."""

    cards: int = 1
    memory_mib: int = 16 * 1024
    capability: int = 80
    driver_version: int = 13020
    kernel_us: int = 1
    # Faults:
    event_clock_percent: int = 100
    nvml_percent: int = 100  # of the memory that a process has
    sync_is_broken: bool = False  # a wait for the whole device returns at once
    profiler_is_refused: bool = False
    # What NVML meets:
    no_driver: bool = False
    in_container: bool = False  # so its pids are the host's
    hides_sizes: bool = False
    hides_readings: bool = False
    is_mig: bool = False
    is_hot: bool = False


class NullGpu:
    """Controls the processes whose NULL_GPU variable names this folder."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.reset()

    def reset(self):
        self.set()
        for tenant in self.folder.glob("tenant-*"):
            tenant.unlink()
        (self.folder / "log").write_text("")

    def set(self, **changes):
        lines = (f"{name} {int(value)}\n" for name, value in asdict(Settings(**changes)).items())
        (self.folder / "settings.new").write_text("".join(lines))
        (self.folder / "settings.new").replace(self.folder / "settings")

    def add_tenant(self, pid, size_bytes, card=0):
        """Has a live process hold memory on a card."""
        (tenant := self.folder / f"tenant-{card}-{pid}").touch()
        os.truncate(tenant, size_bytes)

    def log(self):
        """Each `capture`, `replay`, `stream sync` and `rank R on card C`, in order."""
        return (self.folder / "log").read_text().splitlines()


def is_loaded():
    return "NULL_GPU" in os.environ
