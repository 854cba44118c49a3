"""Steps that differ by design, against a machine that merely stalls."""

import random
from statistics import fmean

import pytest
from doubles.scripted import Script

import benchtui
from benchtui.cli.exit_codes import Exit
from benchtui.cli.headless import exit_code
from benchtui.measuring.runner import resume_session
from benchtui.results.statistics.unevenness import find_period
from benchtui.spec.protocol import Time
from benchtui.view.changes import changes_of
from benchtui.view.columns import columns_for
from benchtui.view.labels import Labels
from benchtui.view.sentences import comparison_sentence

DEFAULTS = {"processes": "auto", "iterations": "auto", "warmup": "auto"}
GATE = {"axis": "batch_size", "fail_on_slower": True}


def every(nth, slow_ms, usual_ms):
    return Script(lambda step: (slow_ms if (step + 1) % nth == 0 else usual_ms) / 1000)


def with_two_periods(rarely, added_s):
    return Script(
        lambda step: 0.008 + 0.012 * (step % 4 == 3) + added_s * (step % rarely == rarely - 1)
    )


def stalling(machine, seed, chance=0.01):
    rng = random.Random(seed)
    machine.slowness = lambda _: (
        rng.lognormvariate(0, 0.05) * (rng.uniform(2, 12) if rng.random() < chance else 1)
    )


@pytest.fixture
def sweep(run, model, machine):
    """Runs one case for each script."""

    def sweep(*scripts, **keys):
        machine.script = lambda config: scripts[config.batch_size - 1]
        return run(model=model, batch_size=[*range(1, len(scripts) + 1)], **DEFAULTS | keys)

    return sweep


def sentence(session):
    labels = Labels([case.config for case in session.cases])
    return comparison_sentence(session, session.comparisons[0], labels)


def codes(case):
    return [warning.code for warning in case.warnings]


@pytest.mark.parametrize("neighbours", [0, 2])
@pytest.mark.parametrize(
    ("nth", "slow_ms", "usual_ms"),
    [
        *[(15, 248, 8), (2, 40, 8), (2, 12, 8), (10, 200, 2), (7, 5, 1), (100, 500, 10)],
        *[
            (4, 900, 300),
            (4, 600, 300),
            (15, 3720, 120),
            (2, 60, 30),
            (2, 80, 40),
            (2, 45, 30),
            (10, 100, 0.01),
        ],
    ],
)
def test_throughput_is_the_work_of_whole_periods_over_their_time(
    sweep, nth, slow_ms, usual_ms, neighbours
):
    case = sweep(every(nth, slow_ms, usual_ms), *[Script()] * neighbours).cases[0]
    mean_s = (slow_ms + (nth - 1) * usual_ms) / nth / 1000
    assert case.throughput.samples_per_s == pytest.approx(1 / mean_s)
    assert case.latency.period_steps == nth
    assert [level.time_s * 1000 for level in case.latency.levels] == pytest.approx(
        [usual_ms, slow_ms]
    )
    assert "uneven_steps" in codes(case) and "outliers" not in codes(case)


def test_steps_that_vary_with_no_pattern_spend_the_budget_on_their_mean(sweep):
    rng = random.Random(0)
    (case,) = sweep(Script(lambda _: rng.choice([0.002] * 3 + [0.022]))).cases
    assert case.latency.mean_ci_low_s < 0.007 < case.latency.mean_ci_high_s
    assert (case.latency.period_steps, len(case.latency.levels)) == (None, 2)


def test_the_table_of_uneven_steps_leads_with_the_mean(sweep):
    cases = sweep(every(2, 40, 8), Script(0.012)).cases
    columns = columns_for(cases, Labels([case.config for case in cases]))
    shown = {column.heading: column.cell(cases[1]) for column in columns}
    assert list(shown)[2:5] == ["mean", "95% CI", "median"]
    assert (columns[2].cell(cases[0]), shown["time vs #1"]) == ("24.0 ms", "0.500x ±0.7%")


@pytest.mark.parametrize(
    ("baseline", "candidate", "ratio", "said"),
    [
        (
            Script(),
            every(15, 248, 8),
            2.4,
            "2.40x slower than batch 1 in all (2.38-2.42); median 1.25x faster",
        ),
        (Script(0.15), every(15, 3720, 120), 2.4, "2.40x slower"),
        (Script(0.01), every(150, 1508, 8), 1.8, "1.80x slower"),
        (every(4, 24, 8), with_two_periods(100, 0.5), 16 / 12, "1.33x slower"),
        (Script(0.33), every(4, 600, 300), 375 / 330, "1.14x slower"),
        (Script(0.055), every(2, 80, 40), 60 / 55, "1.09x slower"),
        (every(10, 50, 2), every(10, 200, 2), 218 / 68, "in all (3.17-3.24); median the same"),
        (
            Script(0.1, waits=True),
            Script(0.12, waits=True, prefetches=True),
            1.2,
            "without a break",
        ),
        # It spins while it waits, so only its times give it away.
        (Script(0.1), Script(0.12, prefetches=True), 1.2, "without a break"),
        (
            Script(0.2),
            Script(0.21, waits=0.08, prefetches=True, most_prefetched_s=0.017),
            1.05,
            "a break",
        ),
        (Script(0.002), Script(0.003, waits=True, prefetches=True), 1.5, "without a break"),
    ],
)
def test_a_candidate_that_takes_longer_in_all_fails_the_gate(
    sweep, make_preset, model, baseline, candidate, ratio, said
):
    session = sweep(baseline, candidate, compare=GATE)
    (found,) = session.comparisons
    assert (found.verdict, found.ratio) == ("slower", pytest.approx(ratio, rel=0.01))
    base, new = (case.latency.mean_s for case in session.cases)
    assert new / base == pytest.approx(ratio, rel=0.01)
    assert said in sentence(session)
    preset = make_preset(model=model, batch_size=[1, 2], compare=GATE)
    assert exit_code(session, preset, strict=False) == Exit.SLOWER


def test_a_worse_tail_is_slower_even_when_the_total_is_the_same(sweep):
    session = sweep(every(20, 6, 2), every(20, 12, 2 - 6 / 19), compare=GATE)
    (found,) = session.comparisons
    assert (found.verdict, found.basis, found.figures["mean"].verdict) == ("slower", "p99", "same")
    assert "at p99" in sentence(session) and "12.0 ms against 6.00 ms" in sentence(session)


def test_saved_sessions_are_judged_in_all_too(sweep):
    found = benchtui.compare(sweep(Script()), sweep(every(15, 248, 8)))
    assert changes_of(found).rows[0][1:4] == ["10.0 ms", "24.0 ms", "+140.0%"]
    assert found.comparisons[0].verdict == "slower"
    assert any("! In new: The steps are uneven" in line for line in changes_of(found).closing)


def test_one_quick_step_does_not_make_a_block_of_thousands(sweep, machine):
    once_quick = Script(lambda step: 20e-6 if step == 9 else 0.15)
    sweep(once_quick, Script(0.15), compare={"axis": "batch_size"})
    assert machine.clock_s < 45


def test_steps_that_turn_slow_for_good_end_their_block(sweep, machine):
    sweep(Script(lambda step: 50e-6 if step < 5000 else 0.15))
    assert machine.clock_s < 30


def test_a_machines_stalls_make_no_case_uneven_and_raise_no_alarm(sweep, machine):
    verdicts, uneven = [], 0
    for seed in range(20):
        stalling(machine, seed)
        session = sweep(Script(0.02), Script(0.02), compare=GATE)
        verdicts.append(session.comparisons[0].verdict)
        uneven += any(case.latency.levels for case in session.cases)
    assert not {"faster", "slower"} & set(verdicts) and uneven <= 1


@pytest.mark.parametrize(("nth", "slowness"), [(2, 1.4), (5, 4)])
def test_a_noisy_spell_that_passes_for_a_rhythm_is_not_reported(sweep, machine, nth, slowness):
    """It lasts for the first process, and the machine scatters the later ones a little."""
    rng = random.Random(0)

    def step_s(step):
        if len(machine.built()) > 1:
            return 0.04 * rng.lognormvariate(0, 0.15)
        is_slow = step % nth == 0 if nth == 2 else rng.random() < 1 / nth
        return 0.04 * (slowness if is_slow else 1)

    (case,) = sweep(Script(step_s)).cases
    assert (case.latency.levels, case.latency.period_steps) == ([], None)
    assert not {"uneven_steps", "tail_unknown"} & set(codes(case))


def test_noise_has_no_period_and_does_not_hide_one():
    rng = random.Random(1)

    def noise(count):
        return [rng.lognormvariate(0, 0.1) for _ in range(count)]

    assert sum(bool(find_period(noise(rng.randrange(9, 300)))) for _ in range(500)) <= 5
    drifting = [t * (1 + n / 100) * (4 if n % 12 == 5 else 1) for n, t in enumerate(noise(120))]
    assert find_period(drifting) == 12


def test_a_candidate_with_another_answer_gets_no_speed_claim(sweep, make_preset, model):
    keys = {"compare": GATE, "profile": {"verify": True}}
    session = sweep(Script(), Script(0.001, output_error=1.0), **keys)
    assert (session.comparisons[0].verdict, session.comparisons[0].output_differs) == (
        "unclear",
        True,
    )
    assert "faster" not in sentence(session) and "another output" in sentence(session)
    preset = make_preset(model=model, batch_size=[1, 2], **keys)
    assert exit_code(session, preset, strict=False) == Exit.SLOWER


def test_a_sentence_explains_a_table_that_holds_other_moments(run, model, machine):
    """The machine is slower during the second comparison, which is in the baseline's row too."""
    machine.script = lambda config: Script(0.0105 if config.batch_size == 2 else 0.01)
    machine.slowness = lambda _: 2 if "3" in machine.built() else 1
    session = run(model=model, batch_size=[1, 2, 3], compare={"axis": "batch_size"}, processes=3)
    assert session.cases[0].time_s > session.cases[1].time_s
    assert "slower" in sentence(session) and "10.5 ms against 10.0 ms" in sentence(session)


def test_a_cost_that_each_process_pays_once_is_named_and_no_pattern(sweep):
    (case,) = sweep(Script(lambda step: 1.0 if step == 40 else 0.01)).cases
    assert (case.latency.median_s, case.latency.levels, codes(case)) == (0.01, [], ["stalls"])


@pytest.mark.parametrize("neighbour_s", [0.01, 0.3])
@pytest.mark.parametrize("loaders", [2, 4, 6])
def test_a_queue_that_several_loaders_fill_gains_nothing_from_the_turns(
    sweep, loaders, neighbour_s
):
    case = sweep(Script(neighbour_s), Script(0.2, loaders=loaders, waits=True)).cases[1]
    assert case.throughput.samples_per_s == pytest.approx(2 * loaders / 0.2, rel=0.05)


def test_periodic_work_that_never_waits_goes_on_taking_turns(sweep):
    assert sweep(Script(0.03), every(2, 45, 30), compare=GATE).comparisons[0].note is None


def test_a_builder_whose_steps_are_too_slow_to_show_a_pattern_says_so(sweep):
    slow, quick = sweep(Script(1.0), Script(0.1)).cases
    assert "few_steps_in_a_row" in codes(slow) and codes(quick) == []


def test_the_time_to_restore_a_batch_comes_out_of_the_budget(sweep, machine):
    sweep(Script(50e-6, reset_s=0.01))
    assert machine.clock_s < 10


def test_jitter_among_short_steps_is_not_scouted_for_long(sweep, machine):
    stalling(machine, 0)
    sweep(Script(100e-6))
    scouted = [o for _, o in machine.orders if isinstance(o, Time) and o.warmup and o.limit_s]
    assert sum(order.samples for order in scouted) * 100e-6 < 4.5


def test_a_gate_does_not_pass_when_the_check_of_the_outputs_crashes(sweep, make_preset, model):
    keys = {"compare": GATE, "profile": {"verify": True}}
    preset = make_preset(model=model, batch_size=[1, 2], **keys)
    for status, code in (("crashed", Exit.FAILED), ("unsupported", Exit.OK)):
        session = sweep(Script(), Script(0.001, check_ends=(status, "No.")), **keys)
        assert exit_code(session, preset, strict=False) == code


def test_a_stop_during_the_check_of_the_outputs_leaves_it_to_the_resume(sweep, machine, tmp_path):
    control, path = benchtui.Control(), tmp_path / "s.json"

    def stop_at_the_check(event):
        if getattr(event, "phase", None) == "verify":
            control.stop()

    keys = {"compare": GATE, "profile": {"verify": True}, "output": path, "control": control}
    stopped = sweep(Script(), Script(0.001, output_error=1.0), **keys, on_event=stop_at_the_check)
    assert not stopped.comparisons
    assert resume_session(path, machine=machine).comparisons[0].output_differs


def test_a_stop_keeps_the_processes_so_far_of_the_many_that_were_asked_for(sweep, machine):
    control = benchtui.Control()

    def stop_late(_):
        if len(machine.built()) > 10:
            control.stop()

    cases = sweep(Script(), Script(), processes=10, control=control, on_event=stop_late).cases
    assert [len(case.latency.samples_s) for case in cases] == [5, 5]


@pytest.mark.parametrize("neighbours", [0, 3])
def test_a_short_period_does_not_hide_a_long_one(sweep, neighbours):
    case = sweep(with_two_periods(50, 0.4), *[Script()] * neighbours).cases[0]
    assert case.latency.mean_s == pytest.approx(0.019, rel=0.02)
    assert "2% took" in case.warnings[0].message


@pytest.mark.parametrize("neighbours", [0, 3])
def test_work_on_a_timer_comes_no_more_often_for_the_turns(sweep, machine, neighbours):
    due_s = None

    def step_s(step):
        nonlocal due_s
        if step and machine.clock_s < due_s:
            return 0.008
        due_s = machine.clock_s + 0.8
        return 0.208 if step else 0.008

    case = sweep(Script(step_s), *[Script()] * neighbours).cases[0]
    assert case.latency.mean_s == pytest.approx(0.808 / 76, rel=0.05)


def test_rare_slow_steps_at_random_count_for_their_share(sweep):
    rng, means_s, doubts = random.Random(0), [], []
    for _ in range(30):
        session = sweep(Script(), Script(lambda _: 0.408 if rng.random() < 0.02 else 0.008))
        latency = session.cases[1].latency
        assert latency.median_s == pytest.approx(latency.ci_high_s) == 0.008
        means_s.append(latency.mean_s)
        doubts.append(
            any("raise max_time for more" in w.message for w in session.cases[1].warnings)
        )
    assert any(doubts) and not all(doubts)
    assert fmean(means_s) == pytest.approx(0.016, rel=0.15)


def test_more_processes_do_not_multiply_the_samples_that_p99_needs(sweep, machine):
    rng = random.Random(0)
    machine.slowness = lambda _: rng.lognormvariate(0, 0.1)
    (case,) = sweep(every(5, 800, 150)).cases
    assert case.latency.p99_s
    assert sum(map(sum, case.latency.samples_s)) < 15 * 5
