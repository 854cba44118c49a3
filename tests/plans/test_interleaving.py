"""A sweep whose rows can be read against each other."""

import math
import random

import pytest
from doubles.scripted import Script

from benchtui.measuring import events
from benchtui.measuring.control import Control
from benchtui.results.session import store
from benchtui.spec.protocol import Build, Time

DEFAULTS = {"processes": "auto", "iterations": "auto", "warmup": "auto"}


@pytest.fixture
def sweep(run, model):
    def sweep(count, *arguments, **keys):
        options = [{"n": number} for number in range(count)]
        return run(*arguments, model=model, options=options, **DEFAULTS | keys)

    return sweep


def wandering(seed):
    """As a shared machine does: by 20% over some seconds, and by 5% from step to step."""
    rng = random.Random(seed)
    waves = [(period_s, rng.uniform(0, 7)) for period_s in (1.3, 7, 31)]
    return lambda now_s: math.exp(
        sum(0.1 * math.sin(6.28 * now_s / period_s + at) for period_s, at in waves)
        + rng.gauss(0, 0.05)
    )


def spread(session):
    times = [case.time_s for case in session.cases]
    return max(times) / min(times) - 1


def statuses(session):
    return [case.status for case in session.cases]


def test_equal_cases_read_alike_on_a_drifting_machine_only_if_they_take_turns(sweep, machine):
    machine.slowness = wandering(0)
    assert spread(sweep(6)) < 0.03 < 0.1 < spread(sweep(6, order="sequential"))


def test_a_ratio_is_known_better_than_either_time_and_agrees_with_the_table(sweep, machine):
    machine.slowness = wandering(1)
    machine.script = lambda config: Script(0.01 * 1.1 ** config.options["n"])
    first, *others = sweep(4).cases
    assert (first.relative.reference, first.relative.ratio, first.relative.ci_low) == ("1", 1, None)
    for number, case in enumerate(others, 1):
        relative, latency = case.relative, case.latency
        assert relative.ratio == case.time_s / first.time_s
        assert relative.ci_low < 1.1**number < relative.ci_high
        assert relative.ci_high / relative.ci_low < (latency.ci_high_s / latency.ci_low_s) ** 0.5
        assert not case.warnings


@pytest.mark.parametrize(
    ("cases", "build_s", "processes"), [(5, 0.1, 8), (5, 0.4, 4), (2, 0.4, 7), (2, 30, 3)]
)
def test_cheap_processes_are_many_and_costly_ones_few(sweep, machine, cases, build_s, processes):
    machine.slowness, machine.script = wandering(2), lambda _: Script(build_s=build_s)
    assert {len(case.latency.samples_s) for case in sweep(cases).cases} == {processes}


def test_a_quiet_machine_needs_only_three(sweep):
    assert [(len(c.latency.samples_s), c.latency.stop_reason) for c in sweep(2).cases] == [
        (3, "tolerance")
    ] * 2


def test_only_rows_that_are_close_or_few_spend_their_whole_budget(sweep, machine):
    rng = random.Random(0)
    machine.slowness = lambda _: rng.lognormvariate(0, 0.15)
    machine.script = lambda config: Script(0.05 if config.options["n"] == 2 else 0.02)
    assert {case.latency.stop_reason for case in sweep(4).cases} == {"max_time"}
    times = [case.latency for case in sweep(5).cases]
    assert [one.stop_reason for one in times[:3]] == ["max_time", "max_time", "told_apart"]
    assert sum(map(sum, times[2].samples_s)) < 2.6 < sum(map(sum, times[0].samples_s)) <= 5.1


def test_a_long_sweep_is_saved_group_by_group(sweep, tmp_path):
    path, saved = tmp_path / "s.json", []

    def look(event):
        if isinstance(event, events.CaseStarted):
            saved.append(statuses(store.load(path)).count("ok"))

    session = sweep(10, look, path)
    assert saved == [0] * 5 + [5] * 5
    assert [case.relative.reference for case in session.cases] == ["1"] * 5 + ["6"] * 5


def test_slow_cases_go_in_smaller_groups(sweep, machine):
    machine.script = lambda _: Script(build_s=35)
    assert [case.relative.reference for case in sweep(4).cases] == ["1", "1", "3", "3"]


def test_a_given_number_of_steps_runs_back_to_back_in_processes_that_alternate(sweep, machine):
    session = sweep(2, processes=3, iterations=7, warmup=1)
    assert machine.built() == ["1", "2", "2", "1", "1", "2"]
    assert sum(order.samples for _, order in machine.orders if isinstance(order, Time)) == 6 * 9
    assert session.cases[1].relative.ratio == pytest.approx(1)


def test_a_full_memory_gets_no_second_worker(sweep, machine):
    crowds = []
    machine.script = lambda _: crowds.append(len(machine.alive)) or Script(host_bytes=2**29)
    assert statuses(sweep(3, memory_limit="1GiB")) == ["ok"] * 3
    assert set(crowds) == {0}


@pytest.mark.parametrize("ending", ["out_of_memory", "failed"])
def test_a_case_that_cannot_start_beside_another_runs_by_itself(sweep, machine, ending):
    def script(config):
        is_refused = config.options["n"] == 1 and machine.alive
        return Script(ends=(ending, "It is taken.") if is_refused else None)

    machine.script = script
    session = sweep(3)
    assert (statuses(session), machine.built().count("2")) == (["ok"] * 3, 1 + 3)


def test_a_crash_in_a_later_process_is_not_tried_again(sweep, machine):
    machine.script = lambda config: Script(
        ends=("crashed", "No.")
        if (config.options["n"], machine.built().count("1")) == (0, 2)
        else None
    )
    session = sweep(3)
    assert statuses(session) == ["crashed", "ok", "ok"]
    assert session.cases[2].relative.reference == "2"


def test_a_skip_ends_the_case_that_it_names(sweep):
    control = Control()

    def skip(event):
        if event == events.CaseStarted("3"):
            control.skip("2")

    assert statuses(sweep(3, skip, None, control)) == ["ok", "cancelled", "ok"]


@pytest.mark.parametrize(
    ("builds", "left"), [(1, ["cancelled", "pending"]), (4, ["cancelled"] * 2), (7, ["ok"] * 2)]
)
def test_a_stop_keeps_the_cases_that_have_three_processes(sweep, machine, builds, left):
    machine.slowness, control = wandering(3), Control()

    def stop(event):
        if sum(isinstance(order, Build) for _, order in machine.orders) == builds:
            control.stop()

    assert statuses(sweep(2, stop, None, control)) == left


def test_a_step_that_a_cold_cache_slows_is_dropped_and_no_other(sweep, machine):
    def script(config):
        case_id = str(config.options["n"] + 1)

        def step_s(_):
            is_cold, last[0] = last[0] != case_id, case_id
            return 0.024 if is_cold and case_id == "1" else 0.02

        return Script(step_s)

    last, machine.script = [None], script
    cold, indifferent = (case.latency for case in sweep(2, tolerance=0).cases)
    assert (cold.max_s, indifferent.max_s) == (0.02, 0.02)
    assert sum(map(len, indifferent.samples_s)) > 1.2 * sum(map(len, cold.samples_s))
