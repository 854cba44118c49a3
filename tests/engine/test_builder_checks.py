"""The parts of a builder's checks that no framework has a hand in."""

import dataclasses
import functools
from types import SimpleNamespace

import pytest
from doubles.orders import order_for

from benchtui.spec.protocol import Findings, Time, Timed
from benchtui.worker.checks.arrays import NUMPY
from benchtui.worker.checks.builder_checks import BuilderChecks
from benchtui.worker.checks.settings import Settings
from benchtui.worker.drivers.timing import time_block
from benchtui.worker.job import Job
from benchtui.worker.sources.builder import Builder
from benchtui.worker.workload import Device, Workload


class Logged(Workload):
    device = Device()

    def __init__(self):
        self.log = []

    def step(self):
        self.log.append("step")


def test_steps_that_share_a_sample_each_get_the_batch_back():
    workload = Logged()
    workload.restore_inputs = lambda: workload.log.append("restore")
    timed = time_block(workload, Time(samples=2, steps_per_sample=3))
    assert (len(timed.samples_s), workload.log) == (2, ["restore", "step"] * 6)


@pytest.mark.parametrize(("cores", "codes"), [(2.2, []), (3.0, ["threads_exceeded"])])
def test_steps_that_use_more_cores_than_their_threads_are_a_warning(cores, codes):
    order = order_for("bert-tiny", device="cpu", threads=2)
    job = Job(dataclasses.replace(order, confirms_label=False), Findings(), print)
    probe = SimpleNamespace(inputs=((), {}), arrays=NUMPY, settings=Settings(job, []))
    checks = BuilderChecks(job, Logged(), probe)
    checks.after_block(Timed([1.0], process_share=cores), 1)
    checks.after_timing()
    assert list(job.findings.warnings) == codes


def _passed_on(function):
    return functools.wraps(function)(lambda **given: function(**given))


@pytest.mark.parametrize(
    ("function", "unread"),
    [
        (lambda size: 1, {"size"}),
        (lambda *, size: [1 for size_ in ()], {"size"}),
        (lambda size: size, set()),
        (lambda size: lambda: size, set()),
        (lambda size: dict(**locals()), set()),
        (lambda **options: 1, set()),
        (_passed_on(lambda size: size), set()),
        (functools.partial(lambda size: size), set()),
    ],
)
def test_an_argument_is_called_unread_only_when_that_is_sure(function, unread):
    assert Builder(function, {"size": 1}, "build").unread == unread
