"""Paired comparisons through the real engine."""

import pytest

from benchtui.cli.exit_codes import Exit
from benchtui.cli.headless import exit_code
from benchtui.cli.plan import Plan
from benchtui.measuring import events

# Each process reads a scripted clock, so that the verdicts do not depend on this machine.
SCRIPTED = """
import sys

def build(step_s, fail=False):
    timing, now = sys.modules["benchtui_worker.timing"], [0.0]
    timing.perf_counter = lambda: now[0]

    def step():
        assert not fail, "broken"
        now[0] += step_s

    return step, ()
"""
NET = """
import torch

def build():
    {before}
    return torch.nn.Sequential(torch.nn.Linear(64, 64), {activation}), torch.randn(4, 64)
"""
QUICK = {"max_time": 0.01}


def test_each_value_is_judged_against_the_baseline(run, write_builder):
    options = [{"step_s": s} for s in (0.013, 0.010, 0.005, 0.0101)]
    compare = {"axis": "options", "baseline": options[1]}
    session = run(model=write_builder(SCRIPTED), options=options, compare=compare, processes=3)
    found = [(c.baseline, c.candidate, round(c.ratio, 3), c.verdict) for c in session.comparisons]
    assert found == [("2", "1", 1.3, "slower"), ("2", "3", 0.5, "faster"), ("2", "4", 1.01, "same")]
    assert all(c.paired and len(c.round_ratios) == 3 for c in session.comparisons)
    assert [len(case.latency.samples_s) for case in session.cases] == [3, 9, 3, 3]


def test_the_sides_take_turns_in_balanced_order(run, write_builder):
    seen = []
    options = [{"step_s": 0.3}, {"step_s": 0.31}]
    keys = {"compare": {"axis": "options", **QUICK}, "iterations": 4, "processes": 2}
    run(model=write_builder(SCRIPTED), options=options, on_event=seen.append, **keys)
    turns = [e.case_id for e in seen if isinstance(e, events.Samples) and e.phase == "timing"]
    assert "".join(turns) == "12211221" + "21122112"


@pytest.mark.parametrize("broken", [0, 1])
def test_after_one_side_fails_the_other_gets_its_number(run, write_builder, broken):
    options = [{"step_s": 0.01, "fail": side == broken} for side in (0, 1)]
    session = run(model=write_builder(SCRIPTED), options=options, compare={"axis": "options"})
    assert [case.status for case in session.cases] == [
        "failed" if s == broken else "ok" for s in (0, 1)
    ]
    assert session.comparisons == []


def test_a_baseline_that_fails_later_keeps_its_number_and_fails_the_gate(
    run, make_preset, write_builder, tmp_path
):
    broken = tmp_path / "broken"
    check = f"assert step_s != 0.02 or not __import__('os').path.exists({str(broken)!r})"
    model = write_builder(SCRIPTED.replace('assert not fail, "broken"', check))

    def break_baseline(event):
        if isinstance(event, events.ComparisonUpdated) and event.final:
            broken.touch()

    keys = {
        "model": model,
        "options": [{"step_s": s} for s in (0.02, 0.01, 0.005)],
        "compare": {"axis": "options", "fail_on_slower": True},
        "processes": 2,
    }
    session = run(break_baseline, **keys)
    assert [case.status for case in session.cases] == ["ok"] * 3
    assert [found.candidate for found in session.comparisons] == ["2"]
    assert exit_code(session, Plan(make_preset(**keys)), strict=False) == Exit.FAILED


def test_sides_that_do_not_fit_together_alternate_whole_processes(run, write_builder):
    source = """
        import torch
        def build(side):
            kept = torch.ones(2**28)
            return (lambda: kept[:side].sum()), ()
    """
    keys = {"options": [{"side": 1}, {"side": 2}], "compare": {"axis": "options", **QUICK}}
    session = run(model=write_builder(source), memory_limit="2.2GiB", **keys)
    assert [case.status for case in session.cases] == ["ok", "ok"]
    assert "took turns" in session.comparisons[0].note


def test_verify_shares_the_weights_and_inputs_between_two_files(run, write_builder):
    models = [
        write_builder(NET.format(before="pass", activation="torch.nn.ReLU()")),
        write_builder(NET.format(before="torch.rand(9)", activation="torch.nn.ReLU()")),
        write_builder(NET.format(before="pass", activation="torch.nn.Tanh()")),
        write_builder(NET.format(before="pass", activation="torch.nn.Linear(64, 2)")),
    ]
    session = run(model=models, compare={"axis": "model", **QUICK}, profile={"verify": True})
    _, reseeded, changed, other = session.cases
    assert reseeded.output_error == 0
    assert changed.warnings[0].code == "output_differs"
    assert (other.status, other.output_error, other.warnings[0].code) == (
        "ok",
        None,
        "not_verified",
    )


def test_verify_expects_the_rounding_of_the_precision(run, write_builder):
    model = write_builder(NET.format(before="pass", activation="torch.nn.ReLU()"))
    keys = {"compare": {"axis": "precision", **QUICK}, "profile": {"verify": True}}
    _, half = run(model=model, mode="train", precision=["fp32", "bf16"], **keys).cases
    assert 1e-4 < half.output_error < 2e-2
    assert "output_differs" not in [warning.code for warning in half.warnings]
