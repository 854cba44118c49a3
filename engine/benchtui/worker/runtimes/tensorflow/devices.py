"""Each kind of device, with its own synchronisation and memory figures."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from benchtui.spec.records import AllocatorReading
from benchtui.spec.refusal import Unsupported
from benchtui.system import cuda_driver
from benchtui.worker.runtimes.device_choice import NamedDevice


class TensorFlowDevice(NamedDevice):
    """The CPU, and the base of the accelerators."""

    device_type = "CPU"  # TensorFlow's name for it

    def __init__(self, index: int = 0) -> None:
        super().__init__(index)
        # The chosen device is the only visible one of its type.
        self.name = f"{self.device_type}:0"

    @classmethod
    def physical(cls) -> list[Any]:
        return list(tf.config.list_physical_devices(cls.device_type))

    @classmethod
    def names(cls) -> list[str]:
        details = map(tf.config.experimental.get_device_details, cls.physical())
        return [detail.get("device_name", cls.device_type) for detail in details]

    def compute_capability(self) -> tuple[int, int] | None:
        """None for anything but an NVIDIA GPU."""
        return None

    def start(self) -> None:
        """Start the runtime now, or it would be charged to the model's time and memory."""
        with self.scope():
            tf.add(1.0, 1.0).numpy()

    def scope(self) -> contextlib.AbstractContextManager[Any]:
        """Where variables and inputs are made."""
        scope: contextlib.AbstractContextManager[Any] = tf.device(self.name)
        return scope

    def trace(self, function: Callable[..., Any], *, xla: bool, relaxes: bool = False) -> Any:
        return tf.function(function, autograph=False, jit_compile=xla, reduce_retracing=relaxes)

    def holds(self, tensor: Any) -> bool:
        return bool(tf.DeviceSpec.from_string(tensor.device).device_type == self.device_type)

    def claim(self) -> None:
        # TensorFlow sends each operation to an accelerator if it can see one.
        tf.config.set_visible_devices(tf.config.list_physical_devices("CPU"))


class _Accelerator(TensorFlowDevice):
    def start(self) -> None:
        super().start()
        with self.scope():
            self._probe = tf.identity(1.0)

    def synchronize(self) -> None:
        # Work runs in order, so this value arrives after everything queued before it.
        with tf.device(self.name):
            tf.negative(self._probe).numpy()

    def memory_now(self) -> AllocatorReading | None:
        return self._memory("current")

    def memory_peaks(self) -> AllocatorReading | None:
        return self._memory("peak")

    def reset_peaks(self) -> None:
        with contextlib.suppress(ValueError):
            tf.config.experimental.reset_memory_stats(self.name)

    def _memory(self, key: str) -> AllocatorReading | None:
        """An allocator that keeps no statistics raises, or answers 0."""
        try:
            size = int(tf.config.experimental.get_memory_info(self.name)[key])
        except ValueError:
            return None
        return AllocatorReading(allocated_bytes=size) if size else None

    def claim(self) -> None:
        chosen = self.physical()[self.index]
        tf.config.set_visible_devices([*tf.config.list_physical_devices("CPU"), chosen])


class Cuda(_Accelerator):
    kind = "cuda"
    device_type = "GPU"
    missing_hint = (
        "Check the driver, CUDA_VISIBLE_DEVICES, and that tensorflow[and-cuda] is installed."
    )

    @classmethod
    def physical(cls) -> list[Any]:
        # Apple's plug-in calls its device a GPU too.
        return [] if sys.platform == "darwin" else super().physical()

    @classmethod
    def obstacle(cls) -> Unsupported | None:
        if cuda_driver.device_uuid(0) is None:
            return None
        return Unsupported(
            f"TensorFlow {tf.__version__} cannot use the GPU. It may lack its CUDA libraries.",
            "pip install 'tensorflow[and-cuda]', best in an environment of its own, "
            "and name it in the `python` axis.",
        )

    def uuid(self) -> str | None:
        return cuda_driver.device_uuid(self.index)

    def compute_capability(self) -> tuple[int, int] | None:
        details = tf.config.experimental.get_device_details(self.physical()[self.index])
        capability: tuple[int, int] | None = details.get("compute_capability")
        return capability

    def synchronize(self) -> None:
        # What tf.test.experimental.sync_devices() does, without listing the devices each time.
        with tf.device(self.name):
            tf.raw_ops.SyncDevice()

    def claim(self) -> None:
        super().claim()
        # Without this TensorFlow takes nearly the whole card, whatever the model needs.
        tf.config.experimental.set_memory_growth(self.physical()[self.index], True)


class Mps(_Accelerator):
    kind = "mps"
    device_type = "GPU"
    missing_hint = (
        "It needs a Mac with Apple silicon and tensorflow-metal, which needs an older TensorFlow "
        "than benchtui installs. Put the two in an environment of their own, and name it in the "
        "`python` axis. Or use torch."
    )

    @classmethod
    def physical(cls) -> list[Any]:
        return super().physical() if sys.platform == "darwin" else []


class Xpu(_Accelerator):
    kind = "xpu"
    device_type = "XPU"
    missing_hint = (
        "It needs intel-extension-for-tensorflow, which needs TensorFlow 2.15 and its Keras 2. "
        "benchtui needs Keras 3, so use torch on an Intel GPU."
    )


class Tpu(_Accelerator):
    kind = "tpu"
    device_type = "TPU"
    missing_hint = "It needs a TPU host, and the TPU build of TensorFlow."

    @classmethod
    def names(cls) -> list[str]:
        return ["TPU"] if cls.physical() else []

    def scope(self) -> contextlib.AbstractContextManager[Any]:
        scope: contextlib.AbstractContextManager[Any] = self._strategy.scope()
        return scope

    def trace(self, function: Callable[..., Any], *, xla: bool, relaxes: bool = False) -> Any:
        def on_core(*tensors: Any) -> Any:
            # The strategy compiles the function with XLA by itself.
            results = self._strategy.run(
                tf.autograph.experimental.do_not_convert(function), tensors
            )
            return self._strategy.experimental_local_results(results)[0]

        return tf.function(on_core, autograph=False)

    def holds(self, tensor: Any) -> bool:
        return True  # a TPU program has no soft placement: it compiles, or fails

    def claim(self) -> None:
        resolver = tf.distribute.cluster_resolver.TPUClusterResolver(tpu="local")
        tf.config.experimental_connect_to_cluster(resolver)
        topology = tf.tpu.experimental.initialize_tpu_system(resolver)
        # On all the cores, each would repeat the batch.
        one_core = tf.tpu.experimental.DeviceAssignment.build(topology, num_replicas=1)
        self._strategy = tf.distribute.TPUStrategy(resolver, one_core)


# In the order that `auto` prefers them.
KINDS = (Cuda, Mps, Xpu, Tpu, TensorFlowDevice)
