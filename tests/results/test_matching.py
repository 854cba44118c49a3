"""Comparing two saved sessions."""

import itertools

import pytest
from doubles.sessions import failed_case, imported_session, session_of, timed_case
from msgspec.structs import replace

from benchtui.results.comparison.gates import gated_by
from benchtui.results.comparison.matching import Difference, compare_sessions
from benchtui.results.session.environment import Environment, Node
from benchtui.spec.profile import Flops
from benchtui.view.changes import changes_of

SLOW = (0.0130, 0.0131, 0.0129)


def compare(base, new, **options):
    return compare_sessions(session_of(*base), session_of(*new), **options)


def test_cases_match_by_config_and_never_across_shapes():
    base = [timed_case("1", batch_size=1), timed_case("2", batch_size=2)]
    new = [timed_case("1", SLOW, batch_size=2), timed_case("2", batch_size=4)]
    found = compare(base, new)
    (comparison,) = found.comparisons
    assert (comparison.baseline, comparison.candidate, comparison.verdict) == ("2", "1", "slower")
    assert comparison.ratio == pytest.approx(1.3)
    assert not comparison.paired
    assert (found.only_in_baseline, found.only_in_candidate) == (base[:1], new[1:])


@pytest.mark.parametrize(("reference_s", "verdict"), [(0.001, "slower"), (0.0013, "unclear")])
def test_a_slower_machine_is_not_a_slower_model(reference_s, verdict):
    found = compare([timed_case()], [timed_case("1", SLOW, reference_s)])
    assert found.comparisons[0].verdict == verdict


def test_a_case_that_the_new_session_lacks_is_not_passed_in_silence():
    both = [timed_case("1", batch_size=1), timed_case("2", batch_size=2)]

    def gate(base, new):
        return gated_by(compare(base, new), ["time"], {}, 0.1, is_strict=True).gate

    assert gate(both[:1], both).verdict == "passed"
    lacking = gate(both, both[:1])
    assert lacking.verdict == "unclear" and "lacks 1 of" in lacking.reasons[0]
    assert gate([both[0], failed_case("2", batch_size=2)], both[:1]).verdict == "passed"


def test_the_title_has_no_axis_of_an_unmatched_case_alone():
    kept = timed_case("1")
    found = compare([kept, timed_case("2", mode="train", optimizer="sgd")], [kept])
    title = changes_of(found).preamble[-1]
    assert kept.config["model"] in title and "sgd" not in title


def with_cache(case, *times_s):
    return replace(case, latency=replace(case.latency, cache_reference_s=[*times_s]))


@pytest.mark.parametrize(
    ("device", "before_s", "after_s", "verdict", "note"),
    [
        ("cpu", [1], [2], "unclear", "The machine's shared cache was 100% slower."),
        ("cpu", [1], [1.4], "slower", "The machine's shared cache was 40% slower."),
        ("cpu", [1], [1.15], "slower", "The machine's shared cache was 15% slower."),
        ("cpu", [1], [1.05], "slower", None),
        ("cpu", [2], [1], "slower", "The machine's shared cache was 50% faster."),
        ("cpu", [], [2], "slower", None),  # saved by a release that did not time it
        ("cuda:0", [1], [2], "slower", None),
    ],
)
def test_a_slower_cache_is_not_a_slower_model(device, before_s, after_s, verdict, note):
    base = with_cache(timed_case(device=device), *before_s)
    new = with_cache(timed_case("1", SLOW, device=device), *after_s)
    (comparison,) = compare([base], [new]).comparisons
    assert (comparison.verdict, comparison.note) == (verdict, note)
    assert comparison.ratio == pytest.approx(1.3)


def test_the_moves_of_a_core_and_of_the_cache_add_up():
    base = with_cache(timed_case(device="cpu"), 1)
    new = with_cache(timed_case("1", SLOW, 0.0012, device="cpu"), 1.4)
    assert compare([base], [new]).comparisons[0].verdict == "unclear"


def test_a_reference_that_took_no_time_is_refused():
    with pytest.raises(ValueError, match="a reference that took no time"):
        with_cache(timed_case(), 0)


def test_a_faster_machine_does_not_hide_behind_same():
    assert (
        compare([timed_case()], [timed_case(reference_s=0.0007)]).comparisons[0].verdict
        == "unclear"
    )


def test_one_process_gives_a_ratio_but_no_verdict():
    (comparison,) = compare([timed_case()], [timed_case("1", SLOW[:1])]).comparisons
    assert (comparison.verdict, comparison.ci_low) == ("unclear", None)


def test_a_case_that_failed_before_resolving_its_axes_still_matches():
    base = timed_case(device="cpu", attention="sdpa")
    (match,) = compare(
        [base], [failed_case(device="auto", attention="auto", image_size="auto")]
    ).matches
    assert match.now_fails


def test_what_differs_around_the_cases_is_listed():
    base = session_of(timed_case(threads=2), libraries={"torch": "2.13", "timm": "1"})
    new = session_of(timed_case(threads=4), libraries={"torch": "2.16", "timm": "1"})
    expected = [Difference("torch", "2.13", "2.16"), Difference("threads", "2", "4")]
    assert compare_sessions(base, new).differences == expected


def test_a_gate_does_not_blame_the_code_for_other_hardware():
    sessions = session_of(timed_case()), session_of(timed_case("1", SLOW), cpu="Another")
    verdicts = [compare_sessions(*sessions, gated=g).comparisons[0].verdict for g in (False, True)]
    assert verdicts == ["slower", "unclear"]


def test_a_gate_looks_at_the_node_on_which_a_case_ran():
    base, new = (
        replace(case, node=Node(name=cpu, environment=Environment(cpu=cpu)))
        for case, cpu in ((timed_case(), "One"), (timed_case("1", SLOW), "Another"))
    )
    assert compare([base], [new], gated=True).comparisons[0].verdict == "unclear"


def test_a_gate_shares_its_error_rate_between_the_cases():
    cases = [timed_case(str(n), batch_size=n) for n in range(1, 11)]
    assert compare(cases, cases, gated=True).comparisons[0].confidence == pytest.approx(0.995)


@pytest.mark.parametrize(
    ("theirs", "ours", "matches"),
    [
        ({"model": "hf:bert-base-uncased"}, {"model": "bert-base"}, True),
        ({"model": "hf:gpt2"}, {"model": "hf:openai-community/gpt2"}, True),
        ({"model": "timm:mobilenetv3_large_100"}, {"model": "mobilenet-v3"}, True),
        ({"device": "cuda"}, {"device": "cuda:1", "precision": "bf16"}, True),
        ({"weights": "pretrained"}, {"weights": "random"}, True),
        ({"model": "hf:bert-base-uncased"}, {"model": "hf:someone/bert-base-uncased"}, False),
        ({"model": "hf:bert-base-uncased"}, {"model": "ebert"}, False),
        ({"batch_size": 2}, {}, False),
        ({}, {"sequence_length": 128}, False),
        ({"image_size": 224}, {}, False),
        ({}, {"options": {"num_hidden_layers": 1}}, False),
        ({}, {"workers": 2}, False),
        ({"precision": "fp16"}, {"precision": "fp32"}, False),
        ({"head": "none"}, {"head": "auto"}, False),
    ],
)
def test_an_import_matches_on_what_both_know_and_never_on_an_unknown_shape(theirs, ours, matches):
    base = imported_session({"model": "bert-tiny", "batch_size": 1, **theirs})
    for sides in itertools.permutations((base, session_of(timed_case(**ours)))):
        assert bool(compare_sessions(*sides).matches) == matches


def test_an_imported_mean_is_set_against_our_mean_with_no_verdict():
    ours = session_of(timed_case(medians=(0.01, 0.01, 0.04), precision="bf16"))
    found = compare_sessions(imported_session({"model": "bert-tiny", "batch_size": 1}), ours)
    (comparison,) = found.comparisons
    assert comparison.ratio == pytest.approx(1)
    assert (comparison.verdict, comparison.ci_low) == ("unclear", None)
    assert found.unchecked == ["framework", "precision"]
    assert found.differences == [Difference("source", "timm", "benchtui")]


def test_an_import_that_fits_two_cases_is_matched_with_neither():
    ours = session_of(timed_case("1", precision="fp32"), timed_case("2", precision="bf16"))
    found = compare_sessions(imported_session({"model": "bert-tiny", "batch_size": 1}), ours)
    assert (found.matches, "more than one" in found.advice) == ([], True)


def test_it_says_why_nothing_matched():
    assert "differ in batch_size" in compare([timed_case()], [timed_case(batch_size=2)]).advice


@pytest.mark.parametrize(("steps", "ratio"), [(None, 1.1), (20, None)])
def test_an_estimated_count_is_not_reported_as_a_change_in_flops(steps, ratio):
    base = replace(timed_case("1"), flops=Flops(total=100))
    new = replace(timed_case("1"), flops=Flops(total=110, mean_of_steps=steps))
    assert compare([base], [new]).matches[0].flops_ratio == ratio
