"""Puts a TensorFlow case together: a device, a model source, a precision and a mode."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import cast

import keras
import tensorflow as tf

from ..backends import INSTALL_HINTS, require
from ..device_choice import choose_device, list_devices
from ..refusal import OutOfMemory, Refusal, Unsupported
from ..terms import Source
from ..workload import Job, Workload
from .devices import KINDS
from .execution import check_execution
from .generation import Generation
from .model import ModelSource, Placement
from .modes import Inference, Training, loading
from .precision import choose_precision

# By source kind: the module whose `choose_source` serves it, and the library that it needs.
_SOURCES = {
    "transformers": ("hf_source", "keras_hub"),
    "ebert": ("hf_source", "keras_hub"),
    "timm": ("hf_source", "keras_hub"),
    "keras": ("keras_source", "keras"),
    "builder": ("builder_source", "keras"),
}
_MODES: dict[str, Callable[[Job, ModelSource], Workload]] = {
    "inference": Inference,
    "train": Training,
    "generate": Generation,
    "load": loading,
}
_OUT_OF_MEMORY = ("out of memory", "_status_alloc_failed", "std::bad_alloc")
_NO_KERNEL = ("No OpKernel was registered", "Could not find device for node")


def preload(source: Source, mode: str) -> None:
    _source_chooser(source)
    importlib.import_module(".profiling", __package__)  # every case is counted by default


def prepare(job: Job) -> Callable[[], Workload]:
    # One operation at a time, as in PyTorch. Otherwise a case could use twice its threads.
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.threading.set_intra_op_parallelism_threads(job.config["threads"])
    # The filter would hide the library's frames, and put terminal colours in a case's reason.
    keras.config.disable_traceback_filtering()
    device = choose_device(job, KINDS, f"TensorFlow {tf.__version__}")
    placement = Placement(device, choose_precision(job, device))
    check_execution(job, device)
    device.claim()
    if job.group is not None:
        job.group.join(device)
    device.start()
    _seed(job)
    with job.downloading():
        source = _source_chooser(job.order.source)(job, placement)

    def build() -> Workload:
        _seed(job)
        with device.scope():
            if job.config["mode"] == "train" and job.group is not None:
                from .data_parallel import ParallelTraining

                return ParallelTraining(job, source)
            return _MODES[job.config["mode"]](job, source)

    return build


def diagnose(error: BaseException) -> Refusal | None:
    if isinstance(error, tf.errors.OpError):
        return _diagnose_operation(error)
    # AutoGraph raises a model's error anew, with a traceback in its message.
    if (staged := getattr(error, "ag_error_metadata", None)) is None:
        return None
    kind, _, message = staged.cause_message.partition(": ")
    if kind == "NotImplementedError":
        return Unsupported(
            message or "The model raised NotImplementedError.",
            "Choose other settings, or drop this case with [[exclude]].",
        )
    if kind == "MemoryError":
        return OutOfMemory(f"An allocation was refused. {message}".strip())
    return Refusal(
        staged.cause_message,
        "The case's log has the traceback. A model that cannot be traced needs "
        'execution = "eager".',
    )


def devices() -> dict[str, str]:
    return list_devices(KINDS)


def _diagnose_operation(error: tf.errors.OpError) -> Refusal | None:
    message: str = error.message
    lines = [line.strip() for line in message.splitlines()]
    if isinstance(error, tf.errors.ResourceExhaustedError) or any(
        sign in message.lower() for sign in _OUT_OF_MEMORY
    ):
        telling = (line for line in lines if "OOM" in line or "alloc" in line.lower())
        return OutOfMemory(next(telling, message))
    for line in lines:
        if "Detected unsupported operations" in line:
            return Unsupported(f"XLA cannot compile this model. {line}", 'Use execution = "graph".')
        if any(sign in line for sign in _NO_KERNEL):
            return Unsupported(
                f"TensorFlow has no kernel for part of this model. {line}",
                "Use another precision, execution or device.",
            )
    return None


def _source_chooser(source: Source) -> Callable[[Job, Placement], ModelSource]:
    module, library = _SOURCES[source["kind"]]
    require(library, INSTALL_HINTS["tensorflow"])
    chooser = importlib.import_module(f".{module}", __package__).choose_source
    return cast("Callable[[Job, Placement], ModelSource]", chooser)


def _seed(job: Job) -> None:
    keras.utils.set_random_seed(job.seed % 2**32)
