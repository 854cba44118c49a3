"""When each check runs in a worker's life."""

from __future__ import annotations

import math
import traceback

from benchtui.spec.protocol import Timed
from benchtui.spec.refusal import Refusal
from benchtui.spec.warnings import Warn
from benchtui.worker.checks import arithmetic
from benchtui.worker.checks.arrays import parts_of
from benchtui.worker.checks.batch import KeptBatch
from benchtui.worker.checks.probe import Probe
from benchtui.worker.checks.sizes import Sizes
from benchtui.worker.checks.stored_answers import check_work
from benchtui.worker.checks.unfinished import refuse_unfinished
from benchtui.worker.job import Job
from benchtui.worker.workload import Workload

_SLOWEST_REPEAT_S = 0.1
_SHORTEST_WINDOW_S = 0.1  # for CPU time to mean something
_SPARE_CORES = 0.5


class BuilderChecks:
    def __init__(self, job: Job, workload: Workload, probe: Probe) -> None:
        self._job = job
        self._workload = workload
        self._probe = probe
        self._timed_s = self._cpu_s = 0.0
        self._quickest_s = math.inf
        with job.footprint.apart():
            self._batch = KeptBatch(probe.inputs, probe.arrays, job.order.copies_batch)

    def after_first_step(self, output: object) -> None:
        probe = self._probe
        refuse_unfinished(output, probe.arrays, parts_of(probe.inputs, probe.arrays))
        probe.settings.restore()  # a late import may change them once
        with self._job.footprint.apart():
            if self._batch.find_changes():
                self._workload.restore_inputs = self._batch.restore
                self._job.findings.restores_batch = True

    def after_block(self, timed: Timed, steps_per_sample: int) -> None:
        self._probe.settings.check()
        timed_s = sum(timed.samples_s) * steps_per_sample
        self._quickest_s = min([self._quickest_s, *timed.samples_s])
        self._timed_s += timed_s
        self._cpu_s += timed_s * timed.process_share

    def after_timing(self) -> None:
        """The peaks have been read, so nothing here is in a figure."""
        if not self._batch.is_intact():
            self._job.warn(Warn.INPUTS_CHANGED)
        self._check_cores()
        if not (self._job.order.confirms_label and self._timed_s):
            return
        try:
            self._confirm_label()
        except Refusal:
            raise
        except Exception as error:
            traceback.print_exc()
            problem = f"{type(error).__name__}: {error}".splitlines()[0]
            self._job.warn(Warn.LABEL_UNCHECKED, problem=problem)

    def _check_cores(self) -> None:
        """`threads` does not reach NumPy, another runtime or the model's own threads."""
        config = self._job.config
        # A GPU's driver and the ranks' exchange have threads of their own.
        if config.device != "cpu" or self._job.group or self._timed_s < _SHORTEST_WINDOW_S:
            return
        if (cores := self._cpu_s / self._timed_s) > config.threads + _SPARE_CORES:
            self._job.warn(Warn.THREADS_EXCEEDED, cores=cores, threads=config.threads)

    def _confirm_label(self) -> None:
        job, probe, builder = self._job, self._probe, self._probe.builder
        inputs = parts_of(probe.inputs, probe.arrays)
        step, output = probe.watch()
        probe.check_finite(output)  # a model's own state may have overflowed since the first step
        self._batch.restore()
        check_work(job, probe, step, output, may_repeat=self._quickest_s < _SLOWEST_REPEAT_S)
        probe.check_execution(step)
        arithmetic.check_precision(job, builder, step, probe.dtype)
        arithmetic.check_threads(job, builder, step)
        arithmetic.check_device(job, builder, step)
        Sizes(job, builder, inputs, step).check(has_loader=self._workload.feeder is not None)
