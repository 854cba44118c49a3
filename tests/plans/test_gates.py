"""`[require]` and `fail_on`, on scripted times."""

import json
import random

import pytest
from cli.conftest import cli  # noqa: F401
from doubles.scripted import Script

import benchtui
from benchtui.results.statistics.percentiles import order_bounds
from benchtui.view.gates import requirement_notes

MIB = 2**20
AUTO = {"processes": "auto", "iterations": "auto"}


def verdicts(case):
    return {one.name: one.verdict for one in case.requirements}


def test_a_requirement_is_judged_by_its_interval(run, model, machine):
    times = iter([0.009, 0.010, 0.011])
    machine.script = lambda _: Script(next(times), host_bytes=100 * MIB)
    limits = {"median": "50ms", "mean": "10.5ms", "samples_per_s": 500, "memory": "50MiB"}
    session = run(model=model, processes=3, require=limits | {"first_token": "1s"})
    assert verdicts(session.cases[0]) == {
        "median": "met",
        "mean": "unclear",  # though the mean itself is below
        "samples_per_s": "missed",
        "memory": "missed",
        "first_token": "unclear",
    }
    assert session.gate.verdict == "failed"
    assert "raise measure.iterations" in [*requirement_notes(session.cases)][-1]


@pytest.mark.parametrize("lengths", [(), (1, 2, 3)])
@pytest.mark.parametrize("compared", [{}, {"threads": [1, 2], "compare": {"axis": "threads"}}])
def test_the_run_takes_the_samples_that_a_percentile_needs(run, model, machine, lengths, compared):
    machine.script = lambda _: Script(0.2, lengths=lengths)
    case = run(model=model, require={"p99": "1s"}, **AUTO, **compared).cases[-1]
    assert 400 <= sum(map(len, case.latency.samples_s)) < 600
    assert verdicts(case) == {"p99": "met"}


def test_too_few_samples_for_a_percentile_are_no_pass(run, model):
    session = run(model=model, processes=3, iterations=80, require={"p99": "1s"})
    assert "400 samples" in session.cases[0].requirements[0].note
    assert session.gate.verdict == "unjudged"


@pytest.mark.parametrize(("share", "count"), [(0.9, 60), (0.99, 400), (0.99, 3000)])
def test_a_percentiles_bounds_hold_it(share, count):
    chance = random.Random(0)
    draws = ([[chance.random() for _ in range(count)]] for _ in range(300))
    held = sum(low <= share <= high for low, high in (order_bounds(one, share) for one in draws))
    assert 0.94 <= held / 300 <= 1


@pytest.mark.parametrize(
    ("figure", "worse"),
    [
        ("time", {"step_s": 0.02}),
        ("memory", {"host_bytes": 200 * MIB}),
        ("flops", {"flops": 2000}),
        ("output", {"output_error": 0.5}),
    ],
)
def test_each_figure_fails_its_own_gate_and_no_other(run, model, figure, worse):
    def gate(fail_on):
        compare = {"axis": "options", "fail_on": fail_on}
        keys = {"processes": 3, "profile": {"flops": True}, "compare": compare}
        return run(model=model, options=[{}, worse], **keys).gate.verdict

    assert gate([figure]) == "failed"
    assert gate(list({"time", "memory", "flops", "output"} - {figure})) == "passed"


def test_a_gate_with_nothing_to_judge_by_does_not_pass(run, model):
    keys = {"model": model, "processes": 3, "options": [{}, {"check_ends": ["unsupported", "No."]}]}
    for figure in ("flops", "output"):
        assert (
            run(compare={"axis": "options", "fail_on": figure}, **keys).gate.verdict == "unjudged"
        )
    assert run(model=model, require={"agreement": "99%"}).gate.verdict == "unjudged"


def test_saved_sessions_are_gated_from_the_command_line_and_python(cli, model, machine):  # noqa: F811
    for name, host_bytes in (("old", 100 * MIB), ("new", 200 * MIB)):
        machine.script = lambda _, size=host_bytes: Script(host_bytes=size)
        done = cli("run", "--model", model, "-o", f"{name}.toml", "--require", "memory=150MiB")
        assert done.code == (3 if name == "new" else 0)
    assert "#1 memory at most 150 MiB: missed, at 200 MiB" in done.out
    assert cli("show", "new.toml").code == 0
    assert cli("show", "new.toml", "--require", "memory=1GiB,median=1s").code == 0
    assert cli("show", "old.toml", "--require", "median=1ms").code == 3
    assert cli("compare", "old.toml", "new.toml", "--fail-on", "time,flops").code == 0
    assert cli("compare", "old.toml", "new.toml", "--fail-on", "output").code == 1
    done = cli("compare", "old.toml", "new.toml", "--fail-on=memory", "--format=json")
    assert (done.code, json.loads(done.out)["gate"]["verdict"]) == (3, "failed")
    assert "2.00x the host memory" in done.err
    assert benchtui.compare("new.toml", "old.toml", fail_on=["memory"]).gate.verdict == "passed"
    assert benchtui.check("old.toml", require={"memory": "1MiB"}).gate.verdict == "failed"
    assert benchtui.load("new.toml").gate.verdict == "failed"


@pytest.mark.parametrize(
    ("flag", "said"),
    [
        ("--require=p99=50", "with its unit"),
        ("--require=p99", "key=limit"),
        ("--require=p95=1s", "Unknown key"),
        ("--require=agreement=99", "99%"),
        ("--fail-on=speed", "time, memory"),
    ],
)
def test_a_bad_gate_is_refused(cli, model, flag, said):  # noqa: F811
    outcome = cli("run", "--model", model, "--batch-size=1,2", "--compare=batch_size", flag)
    assert outcome.code == 2 and said in outcome.err
