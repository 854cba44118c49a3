"""A plan by itself, and what the scheduler makes of its actions."""

import random

import pytest
from doubles.scripted import Script
from doubles.sessions import failed_case, timed_case

from benchtui.measuring import events
from benchtui.measuring.plans.actions import Compare, Measure
from benchtui.measuring.plans.compare import compare
from benchtui.measuring.plans.standing import Standing
from benchtui.measuring.plans.sweep import sweep
from benchtui.preset.pairs import Pair
from benchtui.results.session import store


def test_a_sweep_refuses_what_cannot_run_and_then_takes_the_rest_in_order(make_preset):
    standing = Standing.at_start(
        make_preset(model=["bert-tiny", "gpt2"], mode=["train", "generate"])
    )
    plan = sweep(standing)
    assert list(next(plan).reasons) == ["2"]
    standing.record(failed_case("2", "unsupported"))
    assert list(plan) == [Measure(["1"], later=2), Measure(["3"], later=1), Measure(["4"])]


def test_a_plan_depends_on_nothing_but_the_standing(make_preset, model):
    preset = make_preset(model=model, batch_size=[1, 2, 3, 4], compare={"axis": "batch_size"})
    standing = Standing.at_start(preset)
    assert list(compare(standing)) == [Compare("1", str(n), 0.05, 4 - n) for n in (2, 3, 4)]
    standing.keep(timed_case("1"))
    standing.keep(timed_case("2"))
    standing.compared[Pair("1", "2")] = None
    standing.record(failed_case("3"))
    assert list(compare(standing)) == list(compare(standing)) == [Compare("1", "4", 0.05, 0)]


def test_the_events_of_a_run_rebuild_its_session(run, model, tmp_path):
    seen, path = [], tmp_path / "s.json"
    session = run(seen.append, path, model=model, batch_size=[1, 3])
    started, *later = (events.decode(events.encode(event)) for event in seen)
    for event in later:
        events.apply(started.session, event)
    assert started.session == session == store.load(path)


def test_cases_that_turn_out_the_same_are_measured_once(run, machine):
    machine.script = lambda _: Script(resolved={"sequence_length": None})
    session = run(model="hf:org/name", device=["auto", "cpu"], sequence_length=[8, 16])
    assert (machine.built(), [case.id for case in session.cases]) == (["1"], ["1"])


def test_progress_never_falls_and_its_estimate_comes_true(run, model, machine):
    seen = []

    def note(event):
        if isinstance(event, events.Progress):
            seen.append((event.run_share, event.remaining_s, machine.clock_s))

    run(note, model=model, options=[{"n": n} for n in range(4)], iterations=100)
    shares = [share for share, _, _ in seen]
    assert (shares == sorted(shares), shares[-1]) == (True, 1)
    _, remaining_s, at_s = next(one for one in seen if one[0] == 0.5)
    assert remaining_s == pytest.approx(machine.clock_s - at_s, rel=0.01)


def test_a_bug_of_ours_fails_one_case_and_spares_the_rest(run, model, machine):
    machine.script = lambda config: Script(1 / (config.batch_size - 1))
    first, faulty, last = run(model=model, batch_size=[2, 1, 3], processes="auto").cases
    assert (first.status, faulty.status, last.status) == ("ok", "failed", "ok")
    assert "ZeroDivisionError" in faulty.reason and "Traceback" in faulty.log


def test_a_steady_case_stops_early_and_a_noisy_one_at_its_budget(run, model, machine):
    rng = random.Random(0)
    noisy = Script(lambda _: rng.uniform(0.01, 0.025))
    machine.script = lambda config: Script() if config.batch_size == 1 else noisy
    keys = {"iterations": "auto", "warmup": "auto", "processes": 3, "order": "sequential"}
    steady, unsteady = (c.latency for c in run(model=model, batch_size=[1, 2], **keys).cases)
    assert (steady.stop_reason, unsteady.stop_reason) == ("tolerance", "max_time")
    assert sum(map(sum, steady.samples_s)) == pytest.approx(1.6, abs=0.1)
    assert sum(map(sum, unsteady.samples_s)) == pytest.approx(5, rel=0.05)


def test_the_largest_batch_is_probed_in_fresh_workers(measure, model, machine):
    machine.script = lambda config: Script(host_bytes=(100 + 10 * config.batch_size) * 2**20)
    found = measure(model=model, memory_limit="1000MiB", profile={"max_batch": True}).max_batch
    assert (found.predicted, found.confirmed, found.is_largest) == (90, 90, True)
