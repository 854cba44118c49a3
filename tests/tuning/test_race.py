"""The search, on scripted workers."""

import json
import random

import pytest
from doubles.scripted import Script
from msgspec.structs import replace

import benchtui
from benchtui.measuring.events import Progress
from benchtui.measuring.plans.entries import Entries
from benchtui.measuring.plans.race import Race, Score
from benchtui.preset.cases import expand
from benchtui.results.comparison.frontier import frontier_of
from benchtui.spec import protocol
from benchtui.view.html.render import session_page
from benchtui.view.html.session_plots import frontiers
from benchtui.view.labels import Labels

MIB = 2**20
FIXED = {"framework": "torch", "execution": "eager", "precision": "fp32", "quantization": "none"}
FIXED |= {"processes": "auto", "iterations": "auto", "warmup": "auto"}


@pytest.fixture
def machine(scripted):
    return scripted


@pytest.fixture
def model(write_builder):
    return write_builder("def build(batch_size, **options): ...")


@pytest.fixture
def tune(run, model):
    def tune(*options, **keys):
        return run(
            model=model, **FIXED | {"options": list(options), "batch_size": 1, "tune": {}} | keys
        )

    return tune


def winner(session):
    return next(case for case in session.cases if case.id == session.tuning.winner)


def test_the_best_of_many_is_found_on_a_drifting_machine_and_measured_afresh(tune, machine):
    chance, steps_s = random.Random(1), [0.02, *(0.005 * 1.05**n for n in range(24))]
    machine.script = lambda config: Script(config.options["step_s"] * chance.gauss(1, 0.02))
    machine.slowness = lambda now_s: 1 + now_s / 200
    session = tune({"step_s": 0.02}, *({"step_s": s} for s in chance.sample(steps_s[1:], 24)))
    (found,), best = session.comparisons, winner(session)
    assert best.config["options"] == {"step_s": 0.005}
    assert found.ci_low < 0.25 < found.ci_high and len(best.latency.samples_s) == 5
    assert machine.built().count(best.id) > 5  # and its laps are in no figure
    slowest = max(session.cases[1:], key=lambda case: case.config["options"]["step_s"])
    assert (slowest.status, machine.built().count(slowest.id)) == ("pruned", 1)
    assert "behind" in slowest.reason


def test_what_is_left_of_the_budget_is_not_told_as_the_time_to_go(tune):
    heard = []
    slow_to_build = ({"step_s": step_s, "build_s": 4} for step_s in (0.02, 0.01))
    tune(*slow_to_build, tune={"budget": "1m"}, on_event=heard.append)
    told = [event for event in heard if isinstance(event, Progress)]
    assert told[-1].run_share > 0.2 and {event.remaining_s for event in told} == {None}


@pytest.mark.parametrize(("goal", "batch"), [("throughput", 32), ("latency", 1), ("memory", 8)])
def test_the_goal_chooses(tune, machine, goal, batch):
    machine.script = lambda c: Script(
        0.01 + 0.001 * c.batch_size, host_bytes=(100 + 20 * abs(c.batch_size - 8)) * MIB
    )
    session = tune({}, batch_size=[4, 1, 8, 32], tune={"goal": goal})
    assert winner(session).config["batch_size"] == batch
    if goal == "throughput":
        assert session.comparisons[0].ratio == pytest.approx((0.042 / 32) / (0.014 / 4))


def test_a_quicker_candidate_that_misses_a_limit_or_the_answers_does_not_win(tune):
    wrong, large = (
        {"step_s": 0.001, "output_error": 0.5},
        {"step_s": 0.002, "host_bytes": 900 * MIB},
    )
    session = tune({"step_s": 0.02}, wrong, large, {"step_s": 0.01}, require={"memory": "500MiB"})
    assert session.tuning.winner == "4" and session.gate.verdict == "passed"
    assert "other answers" in session.cases[1].reason and "memory" in session.cases[2].reason
    assert "2" not in session.tuning.frontier and "3" in session.tuning.frontier


def test_unchecked_answers_do_not_pass_for_exact_on_the_frontier(tune):
    session = tune({"step_s": 0.02}, {"step_s": 0.01}, {"step_s": 0.005}, batch_size=[1, 2])
    errors = {"2": 0.01}
    session.cases = [replace(case, output_error=errors.get(case.id)) for case in session.cases]
    plain, checked, unchecked, resized, *_ = session.cases
    assert frontier_of([plain, checked, unchecked], plain) == [unchecked.id, checked.id, plain.id]
    *_, plot = frontiers(session, Labels([case.config for case in session.cases]))
    plotted = {point.label.split()[0]: error for error, point in plot.points}
    assert plotted == {f"#{plain.id}": 1e-4, f"#{resized.id}": 1e-4, f"#{checked.id}": 0.01}


def test_a_requirement_on_the_answers_takes_the_place_of_the_tolerance(tune):
    rough = {"step_s": 0.001, "output_error": 0.05}
    assert tune({}, rough).tuning.outcome == "plain"
    assert tune({}, rough, require={"output_error": 0.1}).tuning.winner == "2"


def test_a_leader_whose_tail_shows_only_in_the_final_gives_way(tune, machine):
    def script(config):
        step_s = config.options["step_s"]
        return Script(lambda n: 0.2 if step_s == 0.005 and n > 115 and n % 9 == 0 else step_s)

    machine.script = script
    session = tune({"step_s": 0.02}, {"step_s": 0.005}, {"step_s": 0.01}, require={"p99": "50ms"})
    assert session.tuning.winner == "3" and "Measured again" in session.cases[1].reason


def test_two_stalls_in_the_final_do_not_cost_the_best_its_place(tune, machine):
    def script(config):
        step_s, is_due = config.options["step_s"], machine.built().count("2") == 4
        return Script(lambda n: 0.08 if step_s == 0.005 and is_due and n in (150, 170) else step_s)

    machine.script = script
    session = tune({"step_s": 0.02}, {"step_s": 0.005}, {"step_s": 0.01}, require={"p99": "50ms"})
    assert (session.tuning.winner, session.gate.verdict) == ("2", "passed")
    assert sum(map(len, winner(session).latency.samples_s)) >= 1600


def test_a_better_candidate_that_stays_in_doubt_is_named(tune, machine):
    def script(config):
        step_s = config.options["step_s"]
        return Script(lambda n: 0.08 if step_s == 0.005 and n % 140 == 139 else step_s)

    machine.script = script
    session = tune({"step_s": 0.02}, {"step_s": 0.005}, {"step_s": 0.01}, require={"p99": "50ms"})
    assert (session.tuning.winner, session.tuning.unproven) == ("3", ["2"])
    assert "#2 did better, but could not be shown" in session_page(session)


def test_a_slow_lap_of_the_plain_model_sends_no_beaten_candidate_to_the_final(tune, machine):
    def script(config):
        step_s = config.options["step_s"]
        return Script(0.2 if step_s == 0.04 and machine.built().count("1") <= 1 else step_s)

    machine.script = script
    session = tune(*({"step_s": s} for s in (0.04, 0.005, 0.01, 0.012)))
    assert session.tuning.winner == "2"
    assert not any("Measured again" in (case.reason or "") for case in session.cases)


def test_the_gate_of_a_stopped_search_blames_no_case(tune, machine, tmp_path):
    options, limits = ({"step_s": s} for s in (0.04, 0.005)), {"median": "50ms"}
    stopped = stopped_in_the_final(tune, machine, tmp_path / "s.json", *options, require=limits)
    assert (stopped.gate.verdict, stopped.gate.reasons) == (
        "unjudged",
        ["The search did not finish"],
    )


def test_equals_tie_and_nothing_beats_an_equal_plain_model(tune):
    session = tune({"step_s": 0.02}, {"step_s": 0.01}, {"step_s": 0.01, "build_s": 0.2})
    assert {session.tuning.winner, *session.tuning.ties} == {"2", "3"}
    assert tune({}, {"build_s": 0.2}).tuning.outcome == "plain"


def test_a_candidate_that_crashes_or_hangs_costs_only_itself(tune, machine):
    options = [
        {"step_s": 0.02},
        {"ends": ["crashed", "SIGSEGV"]},
        {"build_s": 40},
        {"step_s": 0.01},
    ]
    session = tune(*options, tune={"budget": "2m"})
    assert [case.status for case in session.cases] == ["ok", "crashed", "timeout", "ok"]
    assert session.tuning.winner == "4"


def test_it_keeps_its_budget(tune, machine):
    session = tune(
        *({"step_s": 0.02 - n / 10_000, "build_s": 1} for n in range(100)), tune={"budget": "60s"}
    )
    assert machine.now_s() < 62 and session.tuning.outcome == "better"
    assert "budget" in session.cases[-1].reason


def test_a_stopped_search_has_a_best_so_far_and_resumes(tune, cli, tmp_path):
    control = benchtui.Control()

    def stop_after_a_round(event):
        if type(event).__name__ == "TuningChanged":
            control.stop()

    options = [{"step_s": 0.02 / n} for n in range(1, 13)]
    path = tmp_path / "s.json"
    tune(*options, on_event=stop_after_a_round, control=control, output=path)
    assert "Best so far" in cli("show", path).out
    done = cli("tune", "--resume", path)
    assert (
        done.code == 0 and "Ship step_s=0.0016" in done.out and "12.00x the throughput" in done.out
    )
    assert "The frontier" in session_page(benchtui.load(path))


def test_if_nothing_qualifies_the_nearest_miss_is_named(cli, model):
    flags = [f"--{name}={value}" for name, value in FIXED.items() if value != "auto"]
    done = cli(
        "tune",
        "--model",
        model,
        "--batch-size=4,2,8",
        "--threads=1",
        "--require=median=5ms",
        *flags,
    )
    assert done.code == 3 and "nearest miss is batch 2" in done.out


def test_an_axis_that_is_set_is_the_whole_space_for_it(cli, tmp_path):
    (tmp_path / "p.toml").write_text('[matrix]\nmodel = "distilbert"\nquantization = "none"\n')
    plan = cli("tune", "p.toml", "--batch-size=2,4", "--dry-run").out
    assert "onnxruntime" in plan and "compile" in plan and "pretrained" in plan
    assert "int8" not in plan and " 32 " not in plan and "unsupported" not in plan
    training = cli("tune", "--model=resnet18", "--mode=train", "--dry-run").out
    assert "channels_last" in training and "checkpointing" in training and "onnx" not in training
    assert "replicas" in cli("tune", "--model=bert-tiny", "--mode=serve", "--dry-run").out


def test_a_conversion_is_tried_at_one_size_and_no_further_if_it_is_far_behind(make_preset):
    matrix = {"framework": ["torch", "onnxruntime"], "batch_size": [1, 8, 32]}
    cases = {case.id: case for case in expand(make_preset(model="bert-tiny", **matrix))}
    entries = Entries(cases, race := Race())
    assert entries.next_heat([*cases], None) == ["1", "2", "3"]
    race.add({"1": Score(1.0), "2": Score(0.0), "3": Score(0.5)})
    assert entries.next_heat(["4", "5", "6"], "2") == ["5"]
    race.add({"2": Score(3.0), "5": Score(3.7)})
    assert [case_id for case_id, _ in entries.hopeless(["4", "6"], "2", on_a_cpu=True)] == [
        "4",
        "6",
    ]


def test_the_final_has_processes_of_its_own(tune, machine):
    tune({"step_s": 0.02}, {"step_s": 0.01})
    builds = [
        i for i, order in machine.orders if isinstance(order, protocol.Build) and not order.check
    ]
    assert builds == ["1", "2", *"1221122112"]


def stopped_in_the_final(tune, machine, path, *options, **keys):
    control, told = benchtui.Control(), []

    def stop(event):
        if type(event).__name__ == "TuningChanged":
            told.append(len(machine.built()))
        elif told and len(machine.built()) > told[-1] + 4:
            control.stop()

    return tune(*options, on_event=stop, control=control, output=path, **keys)


def test_a_stop_in_the_final_loses_neither_the_best_nor_its_reserves(tune, machine, cli, tmp_path):
    path, options = tmp_path / "s.json", ({"step_s": s} for s in (0.04, 0.005, 0.01))
    stopped = stopped_in_the_final(tune, machine, path, *options)
    assert stopped.tuning.outcome == "racing"
    saved = json.loads(path.read_text())
    saved["tuning"]["spent_s"] = 599
    (late := tmp_path / "late.json").write_text(json.dumps(saved))
    assert "Ship step_s=0.005" in cli("tune", "--resume", late).out
    machine.script = lambda c: Script(
        s := c.options["step_s"], ends=("crashed", "SIGSEGV") if s == 0.005 else None
    )
    assert "Ship step_s=0.01" in cli("tune", "--resume", path).out
    assert cli("tune", "--resume", path, "--retry").code == 0
    assert all(case.status != "pending" for case in benchtui.load(path).cases)


@pytest.mark.parametrize(("crashes", "answer"), [(1, "2"), (99, None)])
def test_a_plain_model_that_crashes_in_the_final_crowns_no_runner_up(
    tune, machine, crashes, answer
):
    def script(config):
        is_due = config.options["step_s"] == 0.04 and 1 < machine.built().count("1") <= 1 + crashes
        return Script(config.options["step_s"], ends=("crashed", "SIGSEGV") if is_due else None)

    machine.script = script
    assert tune({"step_s": 0.04}, {"step_s": 0.005}, {"step_s": 0.01}).tuning.winner == answer


def test_the_plain_model_is_the_answer_if_the_leader_fails_with_no_time_left(tune, machine):
    def script(config):
        is_final = config.options["step_s"] == 0.005 and machine.built().count("2") > 3
        return Script(0.2 if is_final else config.options["step_s"], build_s=1)

    machine.script = script
    keys = {"require": {"median": "50ms"}, "tune": {"budget": "15s"}}
    assert tune({"step_s": 0.02}, {"step_s": 0.005}, **keys).tuning.outcome == "plain"


def test_a_check_that_crashes_is_not_called_other_answers(tune):
    session = tune({}, {"step_s": 0.001, "check_ends": ["crashed", "SIGSEGV"]})
    assert session.tuning.outcome == "plain" and "SIGSEGV" in session.cases[1].reason


def test_an_added_candidate_has_the_weights_of_the_rest(make_preset):
    preset = make_preset(model="distilbert", tune={}, include=[{"batch_size": 3}])
    assert {case.config.weights for case in expand(preset)} == {"pretrained"}


def test_a_leader_whose_slow_steps_show_only_in_the_final_does_not_hide_the_best(tune, machine):
    def script(config):
        step_s = config.options["step_s"]
        return Script(lambda n: 0.3 if step_s == 0.005 and n > 85 and n % 5 == 0 else step_s)

    machine.script = script
    session = tune({"step_s": 0.02}, {"step_s": 0.005}, {"step_s": 0.01})
    assert (session.tuning.winner, session.tuning.ties) == ("3", [])
    assert "Measured again" in session.cases[1].reason


def test_of_those_that_need_the_least_memory_the_quickest_wins(tune):
    session = tune({"host_bytes": 900 * MIB}, {"step_s": 0.04}, {}, tune={"goal": "memory"})
    assert session.tuning.winner == "3" and "in 1.00x its time" in session_page(session)


def test_the_answer_says_what_the_budget_cut_off(tune):
    options = [{"step_s": 0.02 + n / 1000, "build_s": 1} for n in range(30)]
    assert "ran out of time, so a larger" in session_page(tune(*options, tune={"budget": "20s"}))


def test_a_plain_model_far_past_a_percentile_is_a_miss_from_few_steps(tune):
    session = tune({"step_s": 0.1}, {"step_s": 0.2}, require={"p99": "2ms"})
    assert "missed, at 100 ms or more" in session_page(session)


def test_a_second_stop_before_any_lap_forgets_nobody(tune, machine, tmp_path):
    path, options = tmp_path / "s.json", ({"step_s": s} for s in (0.04, 0.005, 0.01))
    before, control = stopped_in_the_final(tune, machine, path, *options).tuning, benchtui.Control()

    def stop(event):
        if type(event).__name__ == "CaseStarted":
            control.stop()

    after = benchtui.resume(path, on_event=stop, control=control).tuning
    assert before.contenders and before.beaten
    assert (after.contenders, after.beaten, after.out) == (
        before.contenders,
        before.beaten,
        before.out,
    )


def test_with_time_for_one_final_it_goes_to_the_best_that_looks_within_the_limits(tune, machine):
    machine.script = lambda c: Script({1: 0.05, 2: 0.01, 32: 0.033}[c.batch_size], build_s=1)
    session = tune({}, batch_size=[1, 2, 32], require={"median": "30ms"}, tune={"budget": "20s"})
    assert session.tuning.winner == "2" and "budget ended" in session.cases[2].reason


def test_an_answer_of_nothing_names_the_hope_that_there_was_no_time_for(tune, machine):
    def script(config):
        is_final = config.options["step_s"] == 0.005 and machine.built().count("2") > 3
        return Script(0.2 if is_final else config.options["step_s"], build_s=1)

    machine.script, options = script, ({"step_s": s} for s in (0.1, 0.005, 0.01))
    session = tune(*options, require={"median": "50ms"}, tune={"budget": "15s"})
    assert (session.tuning.outcome, session.tuning.untried) == ("none", "3")
    assert "#3 looked within the limits" in session_page(session)
