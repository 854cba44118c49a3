"""The steps of a model that runs from a file, the same on every runtime."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

import numpy as np

from benchtui.spec.axes import Config
from benchtui.spec.conversion import FINDINGS_FILE
from benchtui.spec.protocol import Findings
from benchtui.spec.warnings import Warn
from benchtui.spec.wire import decode
from benchtui.worker.conversion.program import Program
from benchtui.worker.conversion.samples import Samples
from benchtui.worker.conversion.subject import Arrays, Subject
from benchtui.worker.drivers.loading import Loading
from benchtui.worker.drivers.training import warn_of_non_finite
from benchtui.worker.inputs.feed import feed_of
from benchtui.worker.job import Job
from benchtui.worker.sources.onnx_inputs import FileInputs
from benchtui.worker.workload import Comparable, Device, WeightForm, Workload

# The original ran with its own values of these.
_OF_THE_RUNTIME = ("device", "precision", "execution", "threads", "mode", "quantization", "workers")
_NOTABLE_SHARE = 0.1  # of the products' time, for a precision to be named


def running(
    job: Job, device: Device, files: list[Path], load: Callable[[], Program]
) -> Callable[[], Workload]:
    """The build, for a backend whose `load` acts on all the axes that are the runtime's."""
    job.apply_if_set(Config.execution)
    job.apply(Config.quantization)
    if job.source["kind"] != "onnx":
        _adopt_original(job)
    if job.apply(Config.mode) == "load":
        return lambda: Loading(job, device, files, load, _record_ran_as)
    return lambda: ProgramWorkload(job, device, load())


def _adopt_original(job: Job) -> None:
    assert job.order.converted is not None
    theirs: Findings = decode(
        Path(job.order.converted.original, FINDINGS_FILE).read_bytes()
    ).findings
    own, runs_model = job.findings, job.config.mode != "load"
    for name, value in theirs.resolved.items():
        if name not in _OF_THE_RUNTIME and (runs_model or name in job.config.table):
            own.resolved[name] = value
    own.applied += [name for name in theirs.applied if name not in _OF_THE_RUNTIME]
    own.warnings = theirs.warnings | own.warnings
    own.versions, own.code_hashes = theirs.versions, theirs.code_hashes
    own.parameters, own.audio_s = theirs.parameters, theirs.audio_s
    own.tokens_per_step = theirs.tokens_per_step


def _record_ran_as(job: Job, program: object) -> None:
    assert isinstance(program, Program)
    job.findings.ran_as = program.ran_as()


class _Planner:
    """A `Compiler`. These runtimes plan their kernels and memory anew for each shape."""

    rehearsals = 1

    def compilations(self) -> int:
        return 0

    def compiling(self) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()


class ProgramWorkload(Workload, Subject):
    execution = _Planner()

    def __init__(self, job: Job, device: Device, program: Program) -> None:
        self.job, self.device, self.program = job, device, program
        self.feeder = feeder = None if job.source["kind"] == "builder" else feed_of(job)
        self._file_inputs = None
        if job.source["kind"] == "onnx":
            self._file_inputs = FileInputs(job, program.signature())
        self.use_batch(feeder.first() if feeder else self._one_batch())
        if feeder:
            feeder.attach(self)

    def use_batch(self, batch: Any) -> None:
        self.use_arrays(self._file_inputs.fitted(batch) if self._file_inputs else batch)

    def use_arrays(self, inputs: Arrays) -> None:
        self._inputs, self._run = inputs, self.program.bind(inputs)

    def batch_shapes(self) -> Hashable:
        return tuple(array.shape for array in self._inputs.values())

    def step(self) -> object:
        return self._run()

    def bare_step(self) -> Callable[[], object]:
        return self._run

    def check_first_output(self, output: object) -> None:
        if self.job.order.confirms_label:
            floats = (one for one in self.outputs().values() if one.dtype.kind == "f")
            if not all(np.isfinite(one).all() for one in floats):
                warn_of_non_finite(self.job)

    def finish(self) -> None:
        ran_as = self.job.findings.ran_as = self.program.ran_as()
        if not self.job.order.confirms_label:
            return
        self._run = lambda: self.program.bind(self._inputs)()  # which holds no session open
        times_s: dict[str, float] = defaultdict(float)
        for product in self.program.products(self._inputs):
            times_s[product.precision] += product.time_s
        notable = [n for n, s in times_s.items() if s >= _NOTABLE_SHARE * sum(times_s.values())]
        ran_as.precision = " and ".join(sorted(notable, key=times_s.__getitem__)[::-1]) or None

    def inputs(self) -> Arrays:
        return self._inputs

    def answers(self, inputs: Arrays, expected: Arrays | None = None) -> Arrays:
        return self.program.answers(inputs)

    def save(self, folder: Path, example: Arrays) -> str:
        return self.program.save(folder)

    def comparable(self) -> Comparable:
        return self

    def weight_form(self) -> WeightForm:
        return "quantised" if self.job.findings.quantized else "other"

    def weights(self) -> Arrays:
        return {}

    def assign_weights(self, arrays: Arrays) -> None:
        raise NotImplementedError  # only plain ones are assigned

    def assign_inputs(self, arrays: Arrays) -> None:
        self.use_batch(arrays)

    def outputs(self) -> Arrays:
        return self.program.answers(self._inputs)

    def _one_batch(self) -> Arrays | None:
        if self._file_inputs or self.job.order.converted is None:
            return None
        samples = Samples.load(self.job.order.converted.original)
        if samples.has_loader:
            self.job.warn(Warn.LOADER_LEFT_OUT)
        return samples.read(samples.timed)
