"""Times from OpenVINO's counters, on scripted runs whose truth is known."""

from itertools import chain, islice, repeat

import pytest

from benchtui.worker.runtimes.openvino.counters import spells


class Counter:
    """Keeps one operation's mean as OpenVINO does."""

    def __init__(self, first_us, later_us, steps_s):
        self._times_us, self._steps_s = chain([first_us], repeat(later_us)), steps_s
        self.runs = self.total_us = self.now_s = 0

    def run(self):
        self.runs += 1
        self.total_us += next(self._times_us)
        self.now_s += next(self._steps_s)

    def spells(self):
        found = spells(self.run, lambda: {"op": self.total_us // self.runs}, lambda: self.now_s)
        return list(islice(found, 1, 6))


@pytest.mark.parametrize("true_us", [1, 2, 5, 300])
@pytest.mark.parametrize("stall_s", [40e-6, 3.0])
def test_a_short_operation_keeps_its_time_whatever_the_first_run_took(true_us, stall_s):
    for first_us in range(100, 200):
        steps_s = chain(repeat(40e-6, 8), [stall_s], repeat(40e-6))
        found_us = [
            1e6 * one.operations_s["op"] for one in Counter(first_us, true_us, steps_s).spells()
        ]
        assert min(found_us[:4]) > 0
        assert found_us[:4] == pytest.approx([true_us] * 4, abs=1.5)
        assert found_us[4] == pytest.approx(true_us, abs=2.5)


def test_a_long_step_runs_once_for_each_spell():
    counter = Counter(9000, 7003, repeat(1.0))
    found = counter.spells()
    assert (counter.runs, [one.step_s for one in found]) == (6, [1.0] * 5)
    assert [one.operations_s["op"] for one in found] == pytest.approx([7003e-6] * 5, abs=5e-6)
