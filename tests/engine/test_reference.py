"""The fixed work that is timed beside each process."""

import os
import sys

import pytest

from benchtui.machine.telemetry.reference import time_reference

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux picks cores")


def test_a_case_keeps_both_times_from_around_each_process(run):
    matrix = {"model": "bert-tiny", "device": "cpu"}
    latency = run(**matrix).cases[0].latency
    assert len(latency.reference_s) == len(latency.cache_reference_s) == 2 * len(latency.samples_s)
    assert latency.reference_s != latency.cache_reference_s


@on_linux
def test_it_visits_two_cores_and_leaves_the_caller_on_all_of_its_own(monkeypatch):
    allowed, visited, move = os.sched_getaffinity(0), set(), os.sched_setaffinity

    def watched(pid, cores):
        move(pid, cores)
        visited.update(os.sched_getaffinity(0))

    monkeypatch.setattr(os, "sched_setaffinity", watched)
    time_reference()
    assert visited == {min(allowed), max(allowed)}
    assert os.sched_getaffinity(0) == allowed


@on_linux
def test_it_is_timed_where_a_thread_may_not_move(monkeypatch):
    def refuse(pid, cores):
        raise PermissionError

    monkeypatch.setattr(os, "sched_setaffinity", refuse)
    assert min(time_reference()) > 0
