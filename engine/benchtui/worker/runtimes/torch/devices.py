"""Each kind of device, with its own synchronisation, clock and memory figures."""

from __future__ import annotations

import importlib
import importlib.util
import re
from typing import Any

import torch

from benchtui.spec.records import AllocatorReading
from benchtui.spec.refusal import Unsupported
from benchtui.system import cuda_driver
from benchtui.system.torch_builds import install_advice
from benchtui.worker.runtimes.device_choice import NamedDevice


class TorchDevice(NamedDevice):
    """The CPU, and the base of the accelerators."""

    def __init__(self, index: int = 0) -> None:
        super().__init__(index)
        self.torch = torch.device("cpu")

    def end_step(self, output: object) -> None:
        """Launch the step's work, on a device that defers it."""

    def adopt_other_cards(self) -> dict[str, float]:
        """Waits for and counts, from now on, those that hold tensors. Gives each one's share."""
        return {}


class _StreamDevice(TorchDevice):
    """CUDA and XPU, whose torch modules mirror each other."""

    def __init__(self, index: int = 0) -> None:
        super().__init__(index)
        self.torch = torch.device(self.kind, index)
        self._api = getattr(torch, self.kind)
        self._api.set_device(index)
        self._cards = [index]
        self._start = self._api.Event(enable_timing=True)
        self._end = self._api.Event(enable_timing=True)
        # Start the context now, or it would be charged to the model's time and memory.
        torch.empty(1, device=self.torch)

    @classmethod
    def names(cls) -> list[str]:
        api = getattr(torch, cls.kind)
        count = api.device_count() if api.is_available() else 0
        return [api.get_device_name(index) for index in range(count)]

    def synchronize(self) -> None:
        for card in self._cards:
            self._api.synchronize(card)

    def adopt_other_cards(self) -> dict[str, float]:
        peaks = list(map(self._api.max_memory_allocated, range(self._api.device_count())))
        others = [card for card, peak in enumerate(peaks) if peak and card != self.index]
        self._cards = [self.index, *others]
        self.synchronize()
        return {f"{self.kind}:{card}": peaks[card] / sum(peaks) for card in others}

    def start_timer(self) -> None:
        self._start.record()

    def stop_timer(self) -> None:
        self._end.record()

    def timer_s(self) -> float | None:
        return float(self._start.elapsed_time(self._end)) / 1000

    def memory_now(self) -> AllocatorReading:
        return AllocatorReading(
            allocated_bytes=sum(map(self._api.memory_allocated, self._cards)),
            reserved_bytes=sum(map(self._api.memory_reserved, self._cards)),
        )

    def memory_peaks(self) -> AllocatorReading:
        return AllocatorReading(
            allocated_bytes=sum(map(self._api.max_memory_allocated, self._cards)),
            reserved_bytes=sum(map(self._api.max_memory_reserved, self._cards)),
        )

    def reset_peaks(self) -> None:
        # The cache would carry the build's leftovers into the reserved figure.
        self._api.empty_cache()
        for card in self._cards:
            self._api.reset_peak_memory_stats(card)


class Cuda(_StreamDevice):
    kind = "cuda"
    missing_hint = "Check the driver, CUDA_VISIBLE_DEVICES, and that torch is a CUDA build."

    @classmethod
    def names(cls) -> list[str]:
        """torch also lists a card that is older than all its kernels."""
        names = super().names()
        built = re.findall(r"sm_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
        oldest = min(((int(major), int(minor)) for major, minor in built), default=(0, 0))
        cards = map(torch.cuda.get_device_capability, range(len(names)))
        return names if any(card >= oldest for card in cards) else []

    @classmethod
    def obstacle(cls) -> Unsupported | None:
        driver, card = cuda_driver.version(), cuda_driver.capability()
        if not (driver and card):
            return None
        name, built_for = f"torch {torch.__version__}", torch.version.cuda
        advice = install_advice(driver, card)
        if built_for is None:
            return Unsupported(f"{name} was built without CUDA.", advice)
        if int(built_for.partition(".")[0]) > driver[0]:
            return Unsupported(
                f"{name} was built for CUDA {built_for}, "
                f"and the driver runs only up to {driver[0]}.{driver[1]}.",
                advice,
            )
        if torch.cuda.is_available():
            return Unsupported(f"{name} has no kernels for a card of this age.", advice)
        return Unsupported(f"{name} cannot start CUDA.", "Check the driver: nvidia-smi")

    def uuid(self) -> str | None:
        return str(torch.cuda.get_device_properties(self.index).uuid)


class Xpu(_StreamDevice):
    kind = "xpu"
    missing_hint = "It needs an Intel GPU, its driver, and the XPU build of torch."


class Mps(TorchDevice):
    kind = "mps"
    missing_hint = "It needs a Mac with Apple silicon."

    def __init__(self, index: int = 0) -> None:
        super().__init__(index)
        self.torch = torch.device("mps")
        self._reserved_peak = 0

    @classmethod
    def names(cls) -> list[str]:
        return ["Apple GPU"] if torch.backends.mps.is_available() else []

    def synchronize(self) -> None:
        torch.mps.synchronize()

    def memory_now(self) -> AllocatorReading:
        reserved = torch.mps.driver_allocated_memory()
        self._reserved_peak = max(self._reserved_peak, reserved)
        return AllocatorReading(
            allocated_bytes=torch.mps.current_allocated_memory(), reserved_bytes=reserved
        )

    def memory_peaks(self) -> AllocatorReading:
        # MPS keeps no peak. Its pool holds on to what a step used, so that figure can be polled.
        self.memory_now()
        return AllocatorReading(reserved_bytes=self._reserved_peak)

    def reset_peaks(self) -> None:
        torch.mps.empty_cache()
        self._reserved_peak = 0


class Tpu(TorchDevice):
    kind = "tpu"
    missing_hint = (
        "It needs a TPU host with torch_xla, whose releases need an older torch than benchtui "
        "installs. Put the two in an environment of their own, and name it in the `python` axis."
    )

    def __init__(self, index: int = 0) -> None:
        super().__init__(index)
        self._xla = importlib.import_module("torch_xla")
        self._xm = importlib.import_module("torch_xla.core.xla_model")
        self.torch = self._xla.device()

    @classmethod
    def names(cls) -> list[str]:
        if importlib.util.find_spec("torch_xla") is None:
            return []
        # Without a TPU, torch_xla quietly offers the CPU under the same device name.
        runtime = importlib.import_module("torch_xla.runtime")
        return ["TPU"] if runtime.device_type() == "TPU" else []

    def end_step(self, output: object) -> None:
        # Only tensors that are still alive get computed, and `output` is.
        self._xla.sync()

    def synchronize(self) -> None:
        self._xla.sync(wait=True)
        self._xm.wait_device_ops()

    def memory_now(self) -> AllocatorReading:
        return self._memory("bytes_used")

    def memory_peaks(self) -> AllocatorReading:
        return self._memory("peak_bytes_used")

    def _memory(self, key: str) -> AllocatorReading:
        info: dict[str, Any] = self._xm.get_memory_info(self.torch)
        return AllocatorReading(allocated_bytes=int(info[key]) if key in info else None)


# In the order that `auto` prefers them.
KINDS = (Cuda, Mps, Xpu, Tpu, TorchDevice)
