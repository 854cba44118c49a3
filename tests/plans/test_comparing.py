"""Which cases are compared, in what turns, and what is left when a side fails."""

import random

import pytest
from doubles.scripted import Script, by_batch

from benchtui.cli.exit_codes import Exit
from benchtui.cli.headless import exit_code
from benchtui.measuring import events
from benchtui.measuring.control import Control
from benchtui.spec.protocol import Time

QUICK = {"axis": "options", "max_time": 0.01}


def steps(*times_s):
    return [{"step_s": time_s} for time_s in times_s]


def verdicts(session):
    return [(c.baseline, c.candidate, round(c.ratio, 3), c.verdict) for c in session.comparisons]


def turns(seen):
    return "".join(e.case_id for e in seen if isinstance(e, events.Samples) and e.phase == "timing")


def test_each_value_is_judged_against_the_baseline(run, model):
    options = steps(0.013, 0.010, 0.005, 0.0101)
    compare = {"axis": "options", "baseline": options[1]}
    session = run(model=model, options=options, compare=compare, processes=3)
    assert verdicts(session) == [
        ("2", "1", 1.3, "slower"),
        ("2", "3", 0.5, "faster"),
        ("2", "4", 1.01, "same"),
    ]
    assert all(c.paired and len(c.round_ratios) == 3 for c in session.comparisons)
    assert [len(case.latency.samples_s) for case in session.cases] == [3, 9, 3, 3]


def test_the_sides_take_turns_in_balanced_order(run, model):
    seen = []
    run(
        seen.append, model=model, options=steps(0.3, 0.31), compare=QUICK, iterations=4, processes=2
    )
    assert turns(seen) == "12211221" + "21122112"


def test_a_steady_drift_of_the_machine_falls_on_both_sides_alike(run, model, machine):
    machine.slowness = lambda now_s: 1 + now_s / 10
    keys = {"compare": {"axis": "options"}, "iterations": "auto", "processes": 3}
    session = run(model=model, options=[{"step_s": 0.01, "n": n} for n in (1, 2)], **keys)
    assert verdicts(session) == [("1", "2", 1, "same")]


def test_an_unclear_comparison_spends_its_budget_and_no_more(run, model, machine):
    processes = iter(range(1000))
    machine.script = lambda _: Script(0.01 * (1, 1.2, 1, 1.2)[next(processes) % 4])
    keys = {"compare": {"axis": "batch_size", "max_time": 20}, "iterations": "auto", "processes": 3}
    session = run(model=model, batch_size=[1, 2], **keys)
    assert session.comparisons[0].verdict == "unclear"
    assert 18 < machine.clock_s <= 20


@pytest.mark.parametrize("broken", [0, 1])
def test_after_one_side_fails_the_other_gets_its_number(run, model, machine, broken):
    failing = Script(ends=("crashed", "No."), ends_at=Time)
    machine.script = lambda config: failing if config.batch_size == broken + 1 else Script()
    session = run(model=model, batch_size=[1, 2], compare={"axis": "batch_size"})
    assert [case.status for case in session.cases] == [
        "crashed" if side == broken else "ok" for side in range(2)
    ]
    assert session.comparisons == []


def test_a_failed_baseline_is_not_tried_again_for_its_other_candidates(run, model, machine):
    options = [{"ends": ["failed", "No."]}, *steps(0.01, 0.02)]
    session = run(model=model, options=options, compare=QUICK)
    assert [case.status for case in session.cases] == ["failed", "ok", "ok"]
    assert machine.built() == ["1", "2", "3"]


def test_a_baseline_that_fails_later_keeps_its_number_and_fails_the_gate(
    run, make_preset, model, machine
):
    def break_baseline(event):
        if isinstance(event, events.ComparisonUpdated) and event.final:
            failing = Script(ends=("failed", "No."))
            machine.script = lambda config: failing if config.batch_size == 4 else by_batch(config)

    keys = {"model": model, "batch_size": [4, 2, 1], "processes": 2}
    keys["compare"] = {"axis": "batch_size", "fail_on_slower": True}
    session = run(break_baseline, **keys)
    assert [case.status for case in session.cases] == ["ok"] * 3
    assert [found.candidate for found in session.comparisons] == ["2"]
    assert exit_code(session, make_preset(**keys), strict=False) == Exit.FAILED


def test_a_skipped_baseline_runs_again_for_its_next_candidate(run, model):
    control = Control()

    def skip(event):
        if event == events.CaseStarted("2"):
            control.skip()

    session = run(skip, control=control, model=model, options=steps(0.1, 0.2, 0.3), compare=QUICK)
    assert [case.status for case in session.cases] == ["ok", "cancelled", "ok"]
    assert [found.candidate for found in session.comparisons] == ["3"]


def test_sides_that_do_not_fit_together_alternate_whole_processes(run, model, machine):
    options = [{"step_s": s, "host_bytes": 2**30} for s in (0.01, 0.03)]
    session = run(model=model, options=options, compare=QUICK, memory_limit="1.5GiB", processes=2)
    assert machine.built() == ["1", "2", "2", "2", "1"]
    assert verdicts(session) == [("1", "2", 3, "slower")]
    assert "took turns" in session.comparisons[0].note


def test_each_side_is_checked_in_the_mode_that_stands_for_its_own(run, model, machine):
    keys = {"compare": {"axis": "mode", "max_time": 0.01}, "profile": {"verify": True}}
    session = run(model=model, mode=["train", "inference"], **keys)
    checks = [order for _, order in machine.orders if getattr(order, "check", None)]
    assert [order.config.mode for order in checks] == ["inference", "inference"]
    assert session.cases[1].output_error == 0


def test_a_side_that_has_started_is_not_merged_into_its_twin(run, model, machine):
    control = Control()

    def stop(event):
        if len(machine.built()) == 5:
            control.stop()

    keys = {"compare": {"axis": "device", "threshold": 0}, "processes": 2}
    session = run(stop, control=control, model=model, device=["auto", "cpu"], **keys)
    assert [case.status for case in session.cases] == ["ok", "ok"]
    assert (session.state, session.comparisons) == ("interrupted", [])


def test_a_noisy_machine_does_not_cost_the_sides_their_turns(run, model, machine):
    rng = random.Random(0)
    machine.slowness = lambda _: rng.lognormvariate(0, 0.3) * (4 if rng.random() < 0.02 else 1)
    keys = {"processes": "auto", "iterations": "auto", "compare": {"axis": "options"}}
    sessions = [run(model=model, options=steps(0.01, 0.013), **keys) for _ in range(40)]
    assert sum("pause" in (one.comparisons[0].note or "") for one in sessions) <= 1
