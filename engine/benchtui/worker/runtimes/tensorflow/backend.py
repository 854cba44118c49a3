"""Puts a TensorFlow case together: a device, a model source, a precision and a mode."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import cast

import keras
import tensorflow as tf

from benchtui.spec.axes import Config
from benchtui.spec.data import Items
from benchtui.spec.models import Source
from benchtui.spec.modes import ModeName
from benchtui.spec.refusal import OutOfMemory, Refusal, Unsupported, unhandled
from benchtui.spec.runtimes import RUNTIMES
from benchtui.worker.checks.probe import Probe
from benchtui.worker.conversion.subject import Subject
from benchtui.worker.inputs.encoding import Encoder
from benchtui.worker.job import Job
from benchtui.worker.profiling.profiler import Profiler
from benchtui.worker.ranks.group import Ranks
from benchtui.worker.runtimes.backend import Backend
from benchtui.worker.runtimes.device_choice import choose_device
from benchtui.worker.runtimes.loader import require
from benchtui.worker.runtimes.python_errors import allocation_refused, not_implemented
from benchtui.worker.runtimes.tensorflow.devices import KINDS
from benchtui.worker.runtimes.tensorflow.generation import Generation, OwnGeneration
from benchtui.worker.runtimes.tensorflow.model import ModelSource, Placement
from benchtui.worker.runtimes.tensorflow.modes import Inference, ModelWorkload, loading
from benchtui.worker.runtimes.tensorflow.own_step import OwnStep
from benchtui.worker.runtimes.tensorflow.probe import TensorFlowProbe
from benchtui.worker.runtimes.tensorflow.profiling.kernels import Kernels
from benchtui.worker.runtimes.tensorflow.profiling.passes import TensorFlowProfiler
from benchtui.worker.runtimes.tensorflow.sources.builder import BuilderSource
from benchtui.worker.runtimes.tensorflow.training import Training
from benchtui.worker.runtimes.tensorflow.transforms.execution import check_execution
from benchtui.worker.runtimes.tensorflow.transforms.precision import choose_precision
from benchtui.worker.workload import Workload

# By source kind: the module whose `choose_source` serves it, and the library that it needs.
_SOURCES = {
    "transformers": ("hf", "keras_hub"),
    "ebert": ("deformer", "keras_hub"),
    "timm": ("hf", "keras_hub"),
    "keras": ("applications", "keras"),
    "builder": ("builder", "keras"),
}
_OUT_OF_MEMORY = ("out of memory", "_status_alloc_failed", "std::bad_alloc")
_NO_KERNEL = ("No OpKernel was registered", "Could not find device for node")


class TensorFlowBackend(Backend):
    kinds = KINDS

    def preload(self, source: Source, mode: ModeName) -> None:
        _source_chooser(source)

    def prepare(self, job: Job) -> Callable[[], Workload]:
        # One operation at a time, as in PyTorch. Otherwise a case could use twice its threads.
        tf.config.threading.set_inter_op_parallelism_threads(1)
        tf.config.threading.set_intra_op_parallelism_threads(job.apply(Config.threads))
        # The filter would hide the library's frames, and put terminal colours in a case's reason.
        keras.config.disable_traceback_filtering()
        device = choose_device(job, KINDS, f"TensorFlow {tf.__version__}")
        placement = Placement(device, choose_precision(job, device))
        check_execution(job)
        device.claim()
        if job.group is not None:
            job.group.join(device)
        device.start()
        _seed(job)
        with job.downloading():
            source = _source_chooser(job.source)(job, placement)

        def build() -> Workload:
            _seed(job)
            with device.scope():
                return _workload(job, source)

        return build

    def encoder(self, job: Job, items: Items) -> Encoder:
        device = choose_device(job, KINDS, f"TensorFlow {tf.__version__}")
        device.claim()
        placement = Placement(device, choose_precision(job, device))
        return _source_chooser(job.source)(job, placement).encoder(items)

    def diagnose(self, error: BaseException) -> Refusal | None:
        if isinstance(error, tf.errors.OpError):
            return _diagnose_operation(error)
        # AutoGraph raises a model's error anew, with a traceback in its message.
        if (staged := getattr(error, "ag_error_metadata", None)) is None:
            return None
        kind, _, message = staged.cause_message.partition(": ")
        if kind == "NotImplementedError":
            return not_implemented(message)
        if kind == "MemoryError":
            return allocation_refused(message)
        return Refusal(
            staged.cause_message,
            "The case's log has the traceback. A model that cannot be traced needs "
            'execution = "eager".',
        )

    def probe(self, workload: Workload) -> Probe | None:
        if isinstance(workload, ModelWorkload) and isinstance(workload.source, BuilderSource):
            return TensorFlowProbe(workload, workload.source)
        return None

    def profiler(self, job: Job, workload: Workload) -> Profiler:
        assert isinstance(workload, ModelWorkload)
        return TensorFlowProfiler(job, workload)

    def subject(self, workload: Workload) -> Subject:
        from benchtui.worker.runtimes.tensorflow.subject import TensorFlowSubject

        assert isinstance(workload, ModelWorkload)
        return TensorFlowSubject(workload)

    def kernels(self, workload: Workload) -> Kernels:
        assert isinstance(workload, ModelWorkload)
        return Kernels(workload)

    def ranks(self) -> Ranks:
        from benchtui.worker.runtimes.tensorflow import ranks

        return ranks


def _workload(job: Job, source: ModelSource) -> Workload:
    match mode := job.apply(Config.mode):
        case "inference" | "serve":
            return Inference(job, source)
        case "train":
            model = source.model()
            if source.own_step:
                return OwnStep(job, source, model)
            if job.group is None:
                return Training(job, source, model)
            from benchtui.worker.runtimes.tensorflow.data_parallel import ParallelTraining

            return ParallelTraining(job, source, model)
        case "generate":
            is_own = isinstance(source, BuilderSource)
            return OwnGeneration(job, source) if is_own else Generation(job, source)
        case "load":
            return loading(job, source)
        case _:
            raise unhandled(mode)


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
    require(library, RUNTIMES["tensorflow"].install_hint)
    chooser = importlib.import_module(f".sources.{module}", __package__).choose_source
    return cast("Callable[[Job, Placement], ModelSource]", chooser)


def _seed(job: Job) -> None:
    keras.utils.set_random_seed(job.seed % 2**32)


BACKEND = TensorFlowBackend()
